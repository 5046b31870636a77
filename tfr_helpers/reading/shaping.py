"""What `batches` and `queue_batches` both do to each example and to each batch."""

from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfr_helpers._support.problems import UsageError, check_choice, check_size
from tfr_helpers.images.masks import IGNORE
from tfr_helpers.reading import augment as augmentation
from tfr_helpers.reading.decoding import Size
from tfr_helpers.reading.parse import Tensors, parse
from tfr_helpers.records.layout import LABEL_TASKS, Layout
from tfr_helpers.records.opening import Records
from tfr_helpers.records.parts import PARTS


@dataclass(frozen=True)
class Shaping:
    layout: Layout
    sizes: dict[str, Size]
    channels: int
    scale: str | None
    one_hot: bool
    class_count: int  # 0 where it is not needed
    augment: tuple[str, ...]
    as_dict: bool

    @classmethod
    def checked(
        cls,
        records: Records,
        size: Size | None,
        target_size: Size | None,
        channels: int,
        scale: str | None,
        one_hot: bool,
        augment: Any,
        as_dict: bool,
    ) -> "Shaping":
        check_choice("scale", scale, (None, "float", "unit", "centered"))
        check_choice("channels", channels, (1, 3))
        layout, sizes = records.layout, {}
        arguments = {"image": ("size", size), "target": ("target_size", size if target_size is None else target_size)}
        for part, image in layout.images.items():
            argument, given = arguments[part]
            height, width = check_size(argument, given) or image.shape[:2]
            if height is None or width is None:
                raise UsageError(
                    f"{records.where}: the {part}s may differ in size, and a batch needs one size. "
                    f"Pass {argument}=(height, width)."
                )
            sizes[part] = height, width
        classes = records.classes if one_hot or "tags" in layout.parts else []
        if "tags" in layout.parts and not classes:
            raise UsageError(f"{records.where}: multi-hot tags need a class list. Put a labels.txt beside the records.")
        if one_hot and not (classes and layout.has_classes):
            raise UsageError(f"{records.where}: one_hot needs labels and a class list. Leave it out.")
        return cls(layout, sizes, channels, scale, bool(one_hot), len(classes), augmentation.chosen(augment), as_dict)

    @tf.autograph.experimental.do_not_convert
    def example(self, record: tf.Tensor, seed: tf.Tensor | None = None) -> Tensors:
        """Parse, resize, augment and scale one record."""
        example = parse(record, self.layout, self.channels, self.sizes)
        if not self.as_dict:
            example.pop("name")
            example.pop("target_name", None)
        if not self.as_dict and self.layout.task == "detection" and "is_crowd" in self.layout.parts:
            # A crowd's box is around many objects, so a model that learnt it as one would be wrong.
            example = with_boxes(example, ~example[self.layout.output_name("is_crowd")], self.layout)
        if "tags" in self.layout.parts:
            example["label"] = _multi_hot(example["label"], self.class_count)
        for part, size in self.sizes.items():
            example[part] = _resized(example[part], size)
        size = self.sizes["image"]
        if "mask" in example and example["mask"].shape[:2] != size:
            example["mask"] = tf.image.resize(example["mask"], size, "nearest")
        if "box_masks" in example:
            example["box_masks"] = tf.image.resize(example["box_masks"][..., None], size, "nearest")[..., 0]
        if self.augment:
            if self.as_dict:
                example["original"] = example["image"]
            example = augmentation.apply(example, seed, self.augment, self.layout.images)
        # Here, and not for the batch, because one image is still in the processor's cache.
        for part, image in {**self.layout.images, "original": self.layout.image}.items():
            if part in example:
                example[part] = _scaled(example[part], tf.as_dtype(image.dtype), self.scale)
        return example

    def padding(self, name: str, dtype: tf.DType) -> tf.Tensor:
        """What fills the short rows of a batch."""
        for part in self.layout.parts:
            if self.layout.output_name(part) == name and PARTS[part].padding:
                return tf.constant(PARTS[part].padding, dtype)
        return tf.zeros([], dtype)  # the empty string, for text

    @tf.autograph.experimental.do_not_convert
    def batch(self, batch: Tensors) -> Any:
        """Arrange a batch as Keras takes it."""
        batch, layout = dict(batch), self.layout
        if self.one_hot:
            for part in sorted({"label", "box_labels"} & layout.parts.keys()):
                batch[part] = tf.one_hot(batch[part], self.class_count)
            if "mask" in batch:  # a pixel to ignore becomes all zeros
                ids = tf.cast(batch["mask"][..., 0], tf.int32)
                batch["mask"] = tf.one_hot(tf.where(ids == IGNORE, -1, ids), self.class_count)
        if self.as_dict:
            return batch
        if layout.task == "pairs":
            inputs = {"target": batch["target"], "search": batch["image"]}
            if "boxes" not in batch:
                return inputs
            return inputs, tf.reshape(_dense(batch["boxes"]), [-1, 4])
        if layout.task == "detection":
            targets = {part.per_box: batch[name] for name, part in layout.per_box.items() if not part.is_flag}
            return batch["image"], targets
        if layout.task == "segmentation":
            return batch["image"], batch["mask"]
        if layout.task in LABEL_TASKS:
            return batch["image"], batch["label"]
        return batch["image"]


def with_boxes(example: Tensors, kept: tf.Tensor, layout: Layout) -> Tensors:
    """Keep some of the boxes, each with its label, mask and flags."""
    return example | {name: tf.boolean_mask(example[name], kept) for name in layout.per_box}


def _multi_hot(ids: tf.Tensor, class_count: int) -> tf.Tensor:
    """Unlike `tf.one_hot`, scattering raises at an id that is outside the class list."""
    return tf.minimum(tf.scatter_nd(ids[:, None], tf.ones_like(ids, tf.float32), [class_count]), 1.0)


def _dense(value: Any) -> tf.Tensor:
    return value.to_tensor() if isinstance(value, tf.RaggedTensor) else value


def _resized(image: tf.Tensor, size: Size) -> tf.Tensor:
    """Resize without aliasing. Where both sides shrink, averaging areas does that in a quarter of the time."""
    if image.shape[:2] == size:
        return image
    shrinks = tf.reduce_all(tf.shape(image)[:2] >= size)
    return tf.cond(
        shrinks, lambda: tf.image.resize(image, size, "area"), lambda: tf.image.resize(image, size, antialias=True)
    )


def _scaled(image: tf.Tensor, stored: tf.DType, scale: str | None) -> tf.Tensor:
    if scale is None:
        return _as_stored(image, stored)
    if stored.is_floating:
        return tf.cast(image, tf.float32)
    top, shift = {"float": (255.0, 0.0), "unit": (1.0, 0.0), "centered": (1.0, 0.5)}[scale]
    low, high = float(stored.min), float(stored.max)
    if image.dtype != stored:  # averaging can overshoot the range by a rounding error
        image = tf.clip_by_value(image, low, high)
    image = tf.cast(image, tf.float32)
    if low:
        image -= low
    if high - low != top:  # TensorFlow sometimes turns a plain division into a product, which rounds differently
        image = tf.math.divide_no_nan(image, (high - low) / top)
    if shift:
        image -= shift
    return image


def _as_stored(image: tf.Tensor, stored: tf.DType) -> tf.Tensor:
    if image.dtype == stored or stored.is_floating:
        return tf.cast(image, stored)
    return tf.saturate_cast(tf.round(image), stored)
