"""Classification: from class folders to labelled records, and from those to batches."""

import glob
import random
from collections.abc import Iterable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps


# Recipe, ready to copy: list class folders and split them
def split_class_folders(
    root: str | Path, val_fraction: float = 0.2, seed: int = 0
) -> tuple[list[str], list, list]:
    """Return (class names, train items, val items). Items are (path, class id), shuffled.

    Assumes root/class/image, or root/train/class/image. A val folder beside train is kept as it is;
    without one, each class is split on its own. A file that is not hidden must be an image.
    """

    def visible(folder: Path) -> list[Path]:
        hidden = (".", "__MACOSX", "Thumbs.db", "desktop.ini")
        return sorted(path for path in folder.iterdir() if not path.name.startswith(hidden))

    # A folder "train" is a split if it holds folders. If it holds images, it is a class.
    given_train = {path.parent for path in Path(root).glob("[Tt]rain*/[!.]*/")}
    given_val = {path.parent for path in Path(root).glob("[Vv]al*/[!.]*/") if given_train}
    tops = sorted(given_train | given_val) or [Path(root)]
    folders = [path for top in tops for path in visible(top) if path.is_dir()]
    classes = sorted({folder.name for folder in folders})
    if len(classes) < 2:
        raise ValueError(f"{root} needs a folder for each class, and has {classes or 'none'}")
    rng, train, val = random.Random(seed), [], []
    for folder in folders:
        paths, suffixes = visible(folder), Image.registered_extensions()
        if others := [path.name for path in paths if path.suffix.lower() not in suffixes]:
            raise ValueError(f"If {folder} is a class, move out non-images like {others[0]}")
        items = [(path, classes.index(folder.name)) for path in paths]
        rng.shuffle(items)
        fraction = (folder.parent in given_val) if given_val else val_fraction
        cut = round(len(items) * fraction)
        val += items[:cut]
        train += items[cut:]
    if unseen := sorted(set(classes) - {classes[label] for _, label in train}):
        raise ValueError(f"{root} has no training image of {unseen}. Is a folder's name misspelt?")
    return classes, rng.sample(train, len(train)), rng.sample(val, len(val))


# Recipe, ready to copy: store an image with its label
def labelled_record(path: str | Path, label: int) -> bytes:
    """Return a serialized Example with TF-Slim's keys.

    Assumes one picture of 8 bits. An upright JPEG or PNG keeps its bytes. Any other is turned
    upright, and stored as RGB: a JPEG as a JPEG of quality 95, and the rest as PNG.
    """
    with Image.open(path) as image:
        kind = "jpeg" if image.format in ("JPEG", "MPO") else "png"  # phones save JPEG as MPO
        if image.mode.startswith(("I", "F")) or (
            kind == "png" and getattr(image, "n_frames", 1) > 1
        ):
            raise ValueError(f"{path} has more than 8 bits, or several frames. Convert it first")
        is_kept = image.format in ("JPEG", "MPO", "PNG") and image.getexif().get(0x0112, 1) < 2
        pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))  # a cut file fails here
    encode = tf.io.encode_jpeg if kind == "jpeg" else tf.io.encode_png
    data = Path(path).read_bytes() if is_kept else encode(pixels).numpy()
    example = tf.train.Example()
    feature = example.features.feature
    feature["image/encoded"].bytes_list.value.append(data)
    feature["image/format"].bytes_list.value.append(kind.encode())
    feature["image/filename"].bytes_list.value.append(Path(path).name.encode())
    feature["image/height"].int64_list.value.append(pixels.shape[0])
    feature["image/width"].int64_list.value.append(pixels.shape[1])
    feature["image/class/label"].int64_list.value.append(label)
    return example.SerializeToString()


# Recipe, ready to copy: read labelled images in batches
def labelled_batches(
    files: str | Path | Iterable, size: tuple[int, int], batch_size: int = 32, shuffle: bool = False
) -> tf.data.Dataset:
    """Return batches of (RGB images in 0..1, class ids). size is (height, width).

    Assumes a file, a pattern or a list: uncompressed records with JPEG or PNG bytes and a label.
    """
    if isinstance(files, str | Path):
        files = [files] if Path(files).is_file() else sorted(glob.glob(str(files)))
    if not (files := [str(file) for file in files]):
        raise FileNotFoundError("No record file was given, or none matches the pattern")
    feature_description = {
        "image/encoded": tf.io.FixedLenFeature([], tf.string),
        "image/class/label": tf.io.FixedLenFeature([], tf.int64),
    }

    def parse(record: tf.Tensor) -> tuple:
        example = tf.io.parse_single_example(record, feature_description)
        image = tf.io.decode_image(example["image/encoded"], channels=3, expand_animations=False)
        return tf.image.resize(image, size, antialias=True) / 255, example["image/class/label"]

    records = tf.data.TFRecordDataset(files)
    count = records.reduce(0, lambda count, _: count + 1)  # Keras needs the length
    records = records.apply(tf.data.experimental.assert_cardinality(int(count)))
    if shuffle:
        records = records.shuffle(2000)
    return records.map(parse, tf.data.AUTOTUNE).batch(batch_size).prefetch(tf.data.AUTOTUNE)


# Recipe, ready to copy: augment a batch of images
def augment(images: tf.Tensor, labels: tf.Tensor, flip: bool = True) -> tuple:
    """Crop, flip and brighten each image at random. Use it as batches.map(augment).

    Assumes images in 0..1, and with flip, labels that stay true in a mirror.
    """
    count, size = tf.shape(images)[0], images.shape[1:3]
    top_left = tf.random.uniform([count, 2], 0.0, 0.15)
    bottom_right = tf.random.uniform([count, 2], 0.85, 1.0)
    windows = tf.concat([top_left, bottom_right], axis=1)
    images = tf.image.crop_and_resize(images, windows, tf.range(count), size)
    if flip:
        images = tf.image.random_flip_left_right(images)
    images += tf.random.uniform([count, 1, 1, 1], -0.1, 0.1)
    return tf.clip_by_value(images, 0, 1), labels


# Recipe, ready to copy: the last layer, the loss and the metric for each kind of label
def compiled(features: list[keras.Layer], task: str, outputs: int) -> keras.Model:
    """Return a model that ends the layers `features` as the task needs.

    Assumes labels that are integer ids ("classification"), multi-hot floats ("multi-label") or floats
    ("regression"), and `outputs` classes, tags or numbers.
    """
    activation, loss, metric = {
        "classification": ("softmax", "sparse_categorical_crossentropy", "accuracy"),
        "multi-label": (
            "sigmoid",
            "binary_crossentropy",
            keras.metrics.AUC(multi_label=True, name="auc"),
        ),
        "regression": (None, "mean_squared_error", keras.metrics.R2Score(name="r2")),
    }[task]
    model = keras.Sequential([*features, keras.layers.Dense(outputs, activation)])
    model.compile(keras.optimizers.Adam(3e-3), loss, metrics=[metric])
    return model


# Recipe, ready to copy: a small network that classifies
def small_classifier(class_count: int) -> keras.Model:
    """Return an untrained network that gives a probability for each class.

    Assumes RGB images in 0..1, of any size. Train it with "sparse_categorical_crossentropy".
    """
    images = keras.Input((None, None, 3))
    x = keras.layers.Rescaling(2, offset=-1)(images)
    for filters in (16, 32, 48):
        x = keras.layers.Conv2D(filters, 3, strides=2, padding="same", activation="relu")(x)
    x = keras.layers.GlobalAveragePooling2D()(x)
    return keras.Model(images, keras.layers.Dense(class_count, activation="softmax")(x))


# Recipe, ready to copy: put a head for classes on a pretrained network
def with_class_head(network: keras.Model, class_count: int, size: tuple[int, int]) -> tuple:
    """Return (the model, its backbone, its head). The model gives a probability for each class.

    Assumes a network that turns images into a grid of features. size is (height, width).
    """
    layers = keras.layers
    backbone = keras.Model(network.input, layers.GlobalAveragePooling2D()(network.output))
    # The last layer stays in float32, also under mixed precision.
    last = layers.Dense(class_count, activation="softmax", dtype="float32")
    head = keras.Sequential([layers.Dropout(0.2), last])
    images = keras.Input((*size, 3))
    return keras.Model(images, head(backbone(images))), backbone, head
