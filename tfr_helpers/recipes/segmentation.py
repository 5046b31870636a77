"""Segmentation: masks from files, polygons or run lengths, their records, and their score."""

import glob
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf
from PIL import Image


# Recipe, ready to copy: pair images and masks by name
def pair_by_name(
    images: str | Path, masks: str | Path, ending: str = ""
) -> list[tuple[Path, Path]]:
    """Return (image path, mask path) for the files of two folders, and of the folders in them.

    Assumes one mask for each image. That of 1.jpg is 1.png, or with ending="_mask" also 1_mask.png.
    """

    def by_stem(folder: str | Path) -> dict[str, Path]:
        hidden = (".", "Thumbs.db", "desktop.ini")
        names = [path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file()]
        names = [name for name in names if not any(part.startswith(hidden) for part in name.parts)]
        found = {name.with_suffix("").as_posix(): folder / name for name in sorted(names)}
        if not names or len(found) < len(names):
            raise ValueError(f"{folder} has no files, or two that differ only in their suffix")
        return found

    images, masks = by_stem(images), by_stem(masks)
    if images.keys() != masks.keys():
        masks = {stem.removesuffix(ending): path for stem, path in masks.items()}
    if alone := [str((images | masks)[stem]) for stem in sorted(images.keys() ^ masks.keys())]:
        raise ValueError(f"{len(alone)} files have no partner, as {alone[:3]}. Add or remove them")
    return [(images[stem], masks[stem]) for stem in images]


# Recipe, ready to copy: find the classes of a set of masks
def mask_classes(masks: Iterable[str | Path], names: Sequence[str] = ()) -> tuple[list[str], bool]:
    """Return (the class names, whether white is class 1), from the values in all the masks.

    Assumes masks of class ids, in which 255 means "ignore", unless all are black and white. Without
    names, a class is called by its id. A file that is no such mask is left for mask_record to refuse.
    """
    seen: dict[int, str | Path] = {}  # each value, and a file that has it
    for path in masks:
        with suppress(OSError), Image.open(path) as mask:
            values = np.unique(np.asarray(mask)).tolist()
            if mask.format != "JPEG" and (len(mask.getbands()) == 1 or {*values} <= {0, 255}):
                seen |= {int(value): path for value in values if 0 <= value <= 255}
    if len(seen) < 2:
        raise ValueError("The masks must be PNGs of two or more class ids, and not of colours")
    is_black_and_white = seen.keys() == {0, 255}
    highest = 1 if is_black_and_white else max(seen.keys() - {255})
    if names and highest >= len(names):
        raise ValueError(f"{seen.get(highest, path)} has the id {highest}. Add a name for it")
    numbered = [f"class {number}" for number in range(1, highest + 1)]
    return list(names) or ["background", *numbered], is_black_and_white


# Recipe, ready to copy: paint COCO's polygons into a class mask
def paint(segmentations: list, ids: list[int], size: tuple[int, int]) -> np.ndarray:
    """Return a uint8 mask of size (height, width), in which 0 is what no object covers.

    Assumes each object's "segmentation" from a COCO file, as polygons or run lengths, and its id
    from 0 to 255. Where objects overlap, the smaller one wins.
    """
    from pycocotools import mask as coco

    def encoded(segmentation: list | dict) -> dict:
        if isinstance(segmentation, dict):  # run lengths, as a list or as text
            is_list = isinstance(segmentation["counts"], list)
            return coco.frPyObjects(segmentation, *size) if is_list else segmentation
        if not segmentation or min(map(len, segmentation)) < 6:
            raise ValueError(f"An object has no outline of three corners or more: {segmentation}")
        return coco.merge(coco.frPyObjects(segmentation, *size))

    if not set(ids) <= set(range(256)):
        raise ValueError(f"A mask holds ids from 0 to 255, and these go up to {max(ids)}")
    objects = list(zip(map(encoded, segmentations), ids, strict=True))
    mask = np.zeros(size, np.uint8)
    for region, number in sorted(objects, key=lambda found: -int(coco.area(found[0]))):
        mask[coco.decode(region) > 0] = number
    return mask


# Recipe, ready to copy: a mask from run lengths
def decode_runs(text: str, size: tuple[int, int], order: Literal["F", "C"] = "F") -> np.ndarray:
    """Return a uint8 mask of size (height, width), with 1 in each run.

    Assumes pairs of a start, counted from 1, and a length; an empty cell or NaN is an empty mask. With
    order="F" the pixels are counted down the columns, and with "C" along the rows.
    """
    numbers = [] if text != text else [int(number) for number in text.split()]  # NaN != NaN
    if len(numbers) % 2:
        raise ValueError(f"Run lengths come in pairs, and these are {len(numbers)} numbers")
    mask = np.zeros(size[0] * size[1], np.uint8)
    for start, length in zip(numbers[::2], numbers[1::2], strict=True):
        if start < 1 or length < 0 or start - 1 + length > mask.size:
            raise ValueError(f"The run of {length} from {start} does not fit a mask of {size}")
        mask[start - 1 : start - 1 + length] = 1
    return mask.reshape(size, order=order)


# Recipe, ready to copy: store an image with its mask
def mask_record(
    image_path: str | Path, mask_path: str | Path, white_is_class_1: bool | None = None
) -> bytes:
    """Return a serialized Example with the image as JPEG or PNG, and the mask as a PNG of class ids.

    Assumes an 8-bit image with no EXIF rotation, and a grey or palette mask of ids up to 255. For
    black and white masks, say whether white is class 1 (True) or "ignore" (False).
    """
    with Image.open(image_path) as image, Image.open(mask_path) as mask:
        if max(file.getexif().get(0x0112, 1) for file in (image, mask)) > 1:
            raise ValueError(f"{image_path} or its mask has EXIF rotation. Turn both upright first")
        if image.mode.startswith(("I", "F")) or mask.format == "JPEG" or image.size != mask.size:
            raise ValueError(f"{image_path} needs 8 bits, and a lossless mask of size {image.size}")
        pixels, data = np.asarray(image.convert("RGB")), Path(image_path).read_bytes()
        if image.format not in ("JPEG", "MPO", "PNG"):
            data = tf.io.encode_png(pixels).numpy()
        as_grey = white_is_class_1 and mask.mode in ("RGB", "P")
        ids = np.asarray(mask.convert("L") if as_grey else mask)
    values = set(np.unique(ids).tolist())
    if ids.ndim != 2 or not values <= set(range(256)):
        raise ValueError(f"{mask_path} has colours, or values outside 0..255. Map them to ids")
    if white_is_class_1 and not (values <= {0, 255} or values <= {0, 1}):
        raise ValueError(f"{mask_path} is not black and white: it has {sorted(values)[:9]}")
    if white_is_class_1 is None and values == {0, 255}:
        raise ValueError(f"{mask_path} is black and white. Pass white_is_class_1=True or False")
    ids = ids > 0 if white_is_class_1 else ids
    png = tf.io.encode_png(ids[..., None].astype(np.uint8)).numpy()
    texts = {"encoded": data, "filename": Path(image_path).name.encode()}
    texts |= {"segmentation/class/encoded": png, "segmentation/class/format": b"png"}
    example = tf.train.Example()
    for key, text in texts.items():
        example.features.feature[f"image/{key}"].bytes_list.value.append(text)
    return example.SerializeToString()


# Recipe, ready to copy: read images and masks, resized and flipped together
def mask_batches(
    files: str | Path | Iterable,
    size: tuple[int, int],
    batch_size: int = 8,
    flip: bool = False,
    shuffle: bool = False,
) -> tf.data.Dataset:
    """Return batches of (RGB images in 0..1, uint8 masks [b, h, w, 1]). size is (height, width).

    Assumes a file, a pattern or a list, with encoded images and grey PNGs under DeepLab's keys.
    """
    if isinstance(files, str | Path):
        files = [files] if Path(files).is_file() else sorted(glob.glob(str(files)))
    if not (files := [str(file) for file in files]):
        raise FileNotFoundError("No record file was given, or none matches the pattern")
    keys = ("image/encoded", "image/segmentation/class/encoded")
    feature_description = {key: tf.io.FixedLenFeature([], tf.string) for key in keys}

    def parse(record: tf.Tensor) -> tuple:
        example = tf.io.parse_single_example(record, feature_description)
        image = tf.io.decode_image(example[keys[0]], channels=3, expand_animations=False)
        image = tf.image.resize(image, size, antialias=True) / 255
        mask = tf.image.resize(tf.io.decode_png(example[keys[1]], channels=1), size, "nearest")
        if flip:
            toss = tf.random.uniform([]) < 0.5
            image, mask = tf.where(toss, image[:, ::-1], image), tf.where(toss, mask[:, ::-1], mask)
        return image, mask

    records = tf.data.TFRecordDataset(files)
    count = records.reduce(0, lambda count, _: count + 1)  # Keras needs the length
    records = records.apply(tf.data.experimental.assert_cardinality(int(count)))
    if shuffle:
        records = records.shuffle(2000)
    return records.map(parse, tf.data.AUTOTUNE).batch(batch_size).prefetch(tf.data.AUTOTUNE)


# Recipe, ready to copy: augment a batch of images and their masks
def augment_masks(images: tf.Tensor, masks: tf.Tensor) -> tuple:
    """Crop and brighten each image at random, and crop its mask alike. Use it with batches.map.

    Assumes images in 0..1, and uint8 masks [b, h, w, 1].
    """
    count, size = tf.shape(images)[0], images.shape[1:3]
    sides = tf.random.uniform([count, 1], 0.7, 1.0)
    top_left = tf.random.uniform([count, 2]) * (1 - sides)
    windows = tf.concat([top_left, top_left + sides], axis=1)
    images = tf.image.crop_and_resize(images, windows, tf.range(count), size)
    masks = tf.image.crop_and_resize(masks, windows, tf.range(count), size, "nearest", 255)
    images *= tf.random.uniform([count, 1, 1, 1], 0.8, 1.2)
    return tf.clip_by_value(images, 0, 1), tf.cast(masks, tf.uint8)


# Recipe, ready to copy: a small U-Net
def unet(class_count: int) -> keras.Model:
    """Return an untrained network that gives a logit for each class at each pixel.

    Assumes RGB images in 0..1, whose sides are multiples of 8.
    """
    layers = keras.layers

    def conv(x: Any, filters: int) -> Any:
        return layers.Conv2D(filters, 3, padding="same", activation="relu")(x)

    images = keras.Input((None, None, 3))
    x, skipped = conv(layers.Rescaling(2, offset=-1)(images), 8), []
    for filters in (16, 24, 32):
        skipped.append(x)
        x = conv(layers.MaxPooling2D()(x), filters)
    for filters in (24, 16, 8):
        x = conv(layers.concatenate([layers.UpSampling2D()(x), skipped.pop()]), filters)
    return keras.Model(images, layers.Conv2D(class_count, 1)(x))


# Recipe, ready to copy: put a head for masks on a pretrained network
def with_mask_head(network: keras.Model, class_count: int, size: tuple[int, int]) -> tuple:
    """Return (the model, its backbone, its head). The model gives each pixel a logit for each class.

    Assumes a network with the layers stride4 to stride32, and a size in multiples of 32.
    """
    layers = keras.layers
    ends = [network.get_layer(f"stride{stride}").output for stride in (4, 8, 16, 32)]
    stages = [keras.Input(end.shape[1:]) for end in ends]
    x = layers.Conv2D(32, 1)(stages[-1])
    for finer in reversed(stages[:-1]):
        x = layers.UpSampling2D(interpolation="bilinear")(x) + layers.Conv2D(32, 1)(finer)
    x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    x = layers.Conv2D(32, 3, padding="same")(x)
    x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    # The last layers stay in float32, also under mixed precision.
    x = layers.Conv2D(class_count, 1, dtype="float32")(x)
    logits = layers.UpSampling2D(4, interpolation="bilinear", dtype="float32")(x)

    backbone, head = keras.Model(network.input, ends), keras.Model(stages, logits)
    images = keras.Input((*size, 3))
    return keras.Model(images, head(backbone(images))), backbone, head


# Recipe, ready to copy: the IoU of each class
def class_ious(model: keras.Model, batches: Iterable, class_count: int) -> np.ndarray:
    """Return each class's IoU over all the pixels. A class that is nowhere gets NaN.

    Assumes batches of (images, masks of ids), in which 255 is ignored, and a model that gives a score
    for each class at each pixel.
    """
    counts = np.zeros((class_count, class_count), np.int64)  # the confusion matrix
    for images, masks in batches:
        predicted = model.predict_on_batch(images).argmax(axis=-1).ravel()
        truth = np.ravel(masks)
        counted = truth != 255
        pairs = truth[counted].astype(np.int64) * class_count + predicted[counted]
        counts += np.bincount(pairs, minlength=counts.size).reshape(counts.shape)
    both = np.diag(counts)
    either = counts.sum(axis=0) + counts.sum(axis=1) - both
    return np.where(either > 0, both / np.maximum(either, 1), np.nan)
