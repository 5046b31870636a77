"""Random changes that move an image, its mask and its boxes together."""

from collections.abc import Collection, Mapping

import tensorflow as tf

from tfr_helpers._support.problems import check_choice
from tfr_helpers.reading.parse import Tensors
from tfr_helpers.records.forms import Image

NAMES = ("flip", "vertical_flip", "brightness", "contrast")
_DEFAULT = ("flip", "brightness", "contrast")


def chosen(augment: bool | str | Collection[str] | None) -> tuple[str, ...]:
    if augment is True:
        return _DEFAULT
    names = (augment,) if isinstance(augment, str) else tuple(augment or ())
    for name in names:
        check_choice("augment", name, NAMES)
    return names


def apply(example: Tensors, seed: tf.Tensor, names: Collection[str], images: Mapping[str, Image]) -> Tensors:
    """`images` tells each image's stored type, whose range its pixels are kept in."""
    example = dict(example)
    mirror, flip, brightness, contrast = tf.unstack(tf.random.stateless_uniform([4], tf.stack([seed, 0])))
    if "flip" in names:
        _reverse(example, 1, mirror < 0.5)
    if "vertical_flip" in names:
        _reverse(example, 0, flip < 0.5)
    if "brightness" in names or "contrast" in names:
        for part, form in images.items():
            image = tf.cast(example[part], tf.float32)
            if "contrast" in names:
                mean = tf.reduce_mean(image)
                image = (image - mean) * (0.8 + 0.4 * contrast) + mean
            if "brightness" in names:  # a factor, not an offset, so that it suits pixels of any range
                image *= 0.8 + 0.4 * brightness
            example[part] = _within(image, tf.as_dtype(form.dtype))
    return example


def _within(image: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    if dtype in (tf.float32, tf.float64):
        return image
    return tf.clip_by_value(image, float(dtype.min), float(dtype.max))


def _reverse(example: Tensors, axis: int, wanted: tf.Tensor) -> None:
    def maybe(value: tf.Tensor, along: int) -> tf.Tensor:
        return tf.cond(wanted, lambda: tf.reverse(value, [along]), lambda: value)

    for part in sorted({"image", "target", "mask", "box_masks"} & example.keys()):
        example[part] = maybe(example[part], axis + (part == "box_masks"))
    if "boxes" in example:
        sides = tf.unstack(example["boxes"], axis=1)
        sides[axis], sides[axis + 2] = 1 - sides[axis + 2], 1 - sides[axis]
        example["boxes"] = tf.where(wanted, tf.stack(sides, axis=1), example["boxes"])
