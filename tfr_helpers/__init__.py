"""Images into TFRecord files, and back out into TensorFlow training.

    import tfr_helpers as tfr

    tfr.write("pets/", "out/", split={"train": 0.8, "val": 0.2})
    model.fit(tfr.batches("out/", "train", size=(224, 224), shuffle=True), shuffle=False)

`__init__.pyi` lists the public names. Each is imported when it is first used, so that only reading pays for importing
TensorFlow.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
