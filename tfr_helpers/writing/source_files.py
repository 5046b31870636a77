"""Reading the files that samples name."""

import os
import stat

import numpy as np

from tfr_helpers._support.limits import MAX_RECORD_BYTES
from tfr_helpers._support.problems import Fault
from tfr_helpers.sample import Array, ImageInput

TOO_LARGE = f"over the limit of {MAX_RECORD_BYTES:,} bytes a record. Shrink it, or cut it into tiles."


class Missing(Fault):
    """A file that is not there, as opposed to one that is there and bad."""


def load(image: ImageInput, base: str = "") -> bytes | Array:
    """The content behind an image argument. Relative paths start at `base`."""
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if not isinstance(image, str | os.PathLike):
        return np.asarray(image)
    try:
        status = os.stat(path := os.path.join(base, os.path.expanduser(image)))
        if not stat.S_ISREG(status.st_mode):
            raise Fault("this is a folder or a device, not a file. Correct the path.")
        if status.st_size > MAX_RECORD_BYTES:
            raise Fault(f"the file is {TOO_LARGE}")
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise Missing("no such file. Correct the path, or say where the images are with images= (--images).") from None
    except OSError as error:
        raise Fault(f"the file cannot be read ({error.strerror}). Check its rights.") from None
