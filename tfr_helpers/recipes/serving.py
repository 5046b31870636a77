"""Using a trained model: from image files to its answers."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps


# Recipe, ready to copy: predict for image files, by name
def predict_files(
    model: keras.Model, paths: Iterable[str | Path], size: tuple[int, int], batch_size: int = 32
) -> Iterator[tuple]:
    """Yield (path, the model's output) for each image file. size is (height, width).

    Assumes a list of 8-bit images, and a model that takes RGB in 0..1. Photos are turned upright,
    and stretched to size as the recipes for batches do. A model that was trained on padded or
    cropped photos needs those here too.
    """

    def load(path: str | Path) -> tf.Tensor:
        with Image.open(path) as image:
            if image.mode.startswith(("I", "F")):
                raise ValueError(f"{path} has more than 8 bits. Scale it as you did for training")
            pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
        return tf.image.resize(pixels, size, antialias=True) / 255

    if isinstance(paths, str) or not (paths := list(paths)):
        raise ValueError("Pass a list of one or more image files")
    for start in range(0, len(paths), batch_size):
        batch = paths[start : start + batch_size]
        outputs = model.predict_on_batch(tf.stack([load(path) for path in batch]))
        yield from zip(batch, outputs, strict=True)
