"""From one serialised record to a dict of tensors, as its layout describes it."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import tensorflow as tf

from tfr_helpers.images import masks, pixels
from tfr_helpers.records.layout import EXTRA, OURS, ImageKeys, Layout
from tfr_helpers.sample import Array

Tensors: TypeAlias = dict[str, Any]
Size: TypeAlias = tuple[int, int]

_TYPES = {"bytes": tf.string, "int64": tf.int64, "float": tf.float32}


def feature_spec(layout: Layout) -> dict[str, Any]:
    def one(dtype: tf.DType) -> Any:
        return tf.io.FixedLenFeature([], dtype)

    def many(dtype: tf.DType) -> Any:  # dense at once, where VarLenFeature would need converting
        return tf.io.FixedLenSequenceFeature([], dtype, allow_missing=True)

    spec = {key: many(_TYPES[extra.kind]) for key, extra in layout.extras.items()}
    for image in filter(None, (layout.image, layout.target, layout.mask)):
        spec[image.key] = one(tf.string)
        if image.name:
            spec[image.name] = tf.io.FixedLenFeature([], tf.string, "")
        if image.dtype_key:
            spec[image.dtype_key] = one(tf.string)
        if image.raw:
            spec |= {key: one(tf.int64) for key in _sides(image) if isinstance(key, str)}
    spec |= {key: many(tf.float32) for key in layout.boxes}
    for key, feature in (
        (layout.label, one(tf.int64)),
        (layout.box_labels, many(tf.int64)),
        (layout.box_masks, many(tf.string)),
    ):
        if key:
            spec[key] = feature
    return spec


def _sides(keys: ImageKeys) -> list[int | str]:
    """A raw image's height, width and channels: each a number, the key that holds it, or -1 for "the rest"."""
    height, width, channels = keys.shape
    rest = -1 if height and width else keys.channels or -1
    return [height or keys.height or -1, width or keys.width or -1, channels or rest]


def parse(record: tf.Tensor, layout: Layout, channels: int, sizes: Mapping[str, Size | None] | None = None) -> Tensors:
    """`sizes` tells what each image will be shrunk to, so that a large JPEG need not be decoded in full."""
    stored = tf.io.parse_single_example(record, feature_spec(layout))
    example: Tensors = {}
    sizes = None if layout.box_order == "xyxy" else sizes  # a box in pixels needs its image at full size
    for part, keys, name in (("image", layout.image, "name"), ("target", layout.target, "target_name")):
        if keys:
            example[part] = _image(stored, keys, channels, (sizes or {}).get(part))
            example[name] = stored[keys.name] if keys.name else tf.constant("")
    if layout.label:
        example["label"] = stored[layout.label]
    if layout.mask:
        example["mask"] = tf.ensure_shape(_mask(stored, layout.mask, layout), (*layout.mask.shape[:2], 1))
    if layout.boxes:
        example["boxes"] = _boxes(stored, layout, example["image"])
    if layout.box_labels:
        example["box_labels"] = stored[layout.box_labels]
    if layout.box_masks:
        example["box_masks"] = _instance_masks(stored[layout.box_masks], example["image"])
    for key, extra in layout.extras.items():
        value = tf.reshape(stored[key], [-1 if side is None else side for side in extra.shape])
        example[key.removeprefix(EXTRA)] = value if extra.kind == "bytes" else tf.cast(value, extra.dtype)
    return example


def _image(stored: Tensors, keys: ImageKeys, channels: int, size: Size | None) -> tf.Tensor:
    height, width, stored_channels = keys.shape
    if keys.raw:
        shape = [stored[side] if isinstance(side, str) else side for side in _sides(keys)]
        image = tf.reshape(_raw_values(stored, keys), shape)
    elif not set(keys.formats) <= {"jpeg", "png"}:
        # TensorFlow refuses some BMP and all TIFF files, and gives a palette BMP's indices as if they were grey.
        image = _with_pillow(
            lambda data: _as_type(pixels.decode(data).pixels, keys.dtype), stored[keys.key], keys.dtype
        )
    else:
        wanted = 1 if stored_channels == channels == 1 else 3
        if size and (height, width) != size and "jpeg" in keys.formats:
            height = width = None
        else:
            size = None
        image = _decode(stored[keys.key], keys, wanted, size)
        image.set_shape((height, width, wanted))
    return tf.ensure_shape(with_channels(image, channels), (height, width, channels))


def _with_pillow(decode: Callable[[bytes], Array], data: tf.Tensor, dtype: str) -> tf.Tensor:
    return tf.ensure_shape(tf.numpy_function(decode, [data], tf.as_dtype(dtype), stateful=False), (None, None, None))


def _as_type(image: Array, dtype: str) -> Array:
    if image.dtype.name == "uint16" and dtype == "uint8":
        image = (image >> 8).astype(dtype)
    return image.astype(dtype, casting="safe", copy=False)


def _mask(stored: Tensors, keys: ImageKeys, layout: Layout) -> tf.Tensor:
    if keys.raw:
        return _image(stored, keys, 1, None)
    if layout.name == OURS:
        return tf.io.decode_png(stored[keys.key], channels=1)
    # Other writers' masks may have a palette, whose indices TensorFlow turns into brightness.
    return _with_pillow(
        lambda data: masks.decode(data, strict=False).ids(layout.white_is_foreground)[..., None],
        stored[keys.key],
        "uint8",
    )


def _boxes(stored: Tensors, layout: Layout, image: tf.Tensor) -> tf.Tensor:
    if len(layout.boxes) == 4:
        return tf.stack([stored[key] for key in layout.boxes], axis=1)
    boxes = tf.reshape(stored[layout.boxes[0]], [-1, 4])
    if layout.box_order == "yxyx":
        return boxes
    return tf.gather(boxes, [1, 0, 3, 2], axis=1) / tf.cast(tf.tile(tf.shape(image)[:2], [2]), tf.float32)


def _raw_values(stored: Tensors, keys: ImageKeys) -> tf.Tensor:
    data = stored[keys.key]
    if keys.dtype_key is None:
        return tf.io.decode_raw(data, keys.dtype)
    values = tf.io.decode_raw(data, tf.uint8)  # of a little-endian 16-bit value, the second byte is the top one
    return tf.cond(stored[keys.dtype_key] == "uint16", lambda: values[1::2], lambda: values)


def _decode(data: tf.Tensor, keys: ImageKeys, channels: int, size: Size | None) -> tf.Tensor:
    def jpeg(ratio: int = 1) -> tf.Tensor:
        # The accurate method gives the pixels that Pillow and OpenCV give; the default is up to 19 levels off.
        return tf.io.decode_jpeg(data, channels, ratio=ratio, dct_method="INTEGER_ACCURATE")

    def smallest_jpeg() -> tf.Tensor:
        if size is None:
            return jpeg()
        room = tf.reduce_min(tf.io.extract_jpeg_shape(data)[:2] // size)
        halvings = tf.gather([0, 0, 1, 1, 2, 2, 2, 2, 3], tf.minimum(room, 8))
        return tf.switch_case(halvings, [lambda ratio=ratio: jpeg(ratio) for ratio in (1, 2, 4, 8)])

    def png() -> tf.Tensor:
        return tf.io.decode_png(data, channels, keys.dtype)

    if "jpeg" not in keys.formats:
        return png()
    if keys.formats == ("jpeg",) or size is None:
        return smallest_jpeg()  # decode_jpeg reads a PNG too
    return tf.cond(tf.io.is_jpeg(data), smallest_jpeg, png)


def with_channels(images: tf.Tensor, channels: int) -> tf.Tensor:
    """Grey or RGB from one to four channels, for an image or a batch. Alpha is dropped."""
    have = images.shape[-1]
    if have == channels:
        return images
    if have is None:

        def from_first(count: int) -> tf.Tensor:
            return with_channels(tf.ensure_shape(images[..., :count], (*images.shape[:-1], count)), channels)

        def converted() -> tf.Tensor:
            return tf.cond(tf.shape(images)[-1] < 3, lambda: from_first(1), lambda: from_first(3))

        return tf.cond(tf.shape(images)[-1] == channels, lambda: images, converted)
    if have < 3:
        return tf.concat([images[..., :1]] * channels, axis=-1)
    if channels == 3:
        return images[..., :3]
    grey = tf.reduce_sum(tf.cast(images[..., :3], tf.float32) * [0.299, 0.587, 0.114], axis=-1, keepdims=True)
    return tf.cast(grey if images.dtype.is_floating else tf.round(grey), images.dtype)


def _instance_masks(encoded: tf.Tensor, image: tf.Tensor) -> tf.Tensor:
    def decode() -> tf.Tensor:
        return tf.map_fn(lambda data: tf.io.decode_png(data, 1)[..., 0], encoded, fn_output_signature=tf.uint8)

    none = tf.zeros(tf.concat([[0], tf.shape(image)[:2]], axis=0), tf.uint8)
    return tf.ensure_shape(tf.cond(tf.size(encoded) > 0, decode, lambda: none), (None, None, None))
