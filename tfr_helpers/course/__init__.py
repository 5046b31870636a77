"""What the lessons share: a clean start, pictures, a pretrained network, a bucket, and the way to your own data.

`__init__.pyi` lists the names. Each is imported when it is first used, since the set-up cell comes here before the
libraries are installed.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
