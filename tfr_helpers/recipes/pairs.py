"""Tracking pairs: a target, a search image, and the box of the one in the other."""

import csv
import glob
from collections.abc import Iterable, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps


# Recipe, ready to copy: read a table of tracking pairs
def read_pair_table(path: str | Path) -> tuple[list[tuple], dict[int, list[str]]]:
    """Return ([(target path, search path, box)], {line number: row} for the rows with no box).

    Assumes target,search,x1,y1,x2,y2 rows, with paths that start in the table's folder.
    """
    pairs, invalid, folder = [], {}, Path(path).parent
    with open(path, newline="", encoding="utf-8-sig") as file:
        for number, row in enumerate(csv.reader(file), start=1):
            try:
                x1, y1, x2, y2 = map(float, row[2:])
            except ValueError:
                x1 = y1 = x2 = y2 = 0
            if x1 < x2 and y1 < y2:  # a comparison with NaN is false
                pairs.append((folder / row[0].strip(), folder / row[1].strip(), (x1, y1, x2, y2)))
            elif row:
                invalid[number] = row
    if len(invalid) >= len(pairs):
        raise ValueError(f"{path}: most rows are not target,search,x1,y1,x2,y2, with commas")
    return pairs, invalid


# Recipe, ready to copy: store a tracking pair
def pair_record(target_path: str | Path, search_path: str | Path, box: Sequence[float]) -> bytes:
    """Return a serialized Example with both files' bytes and paths, and the normalized box.

    Assumes JPEG or PNG files with no EXIF rotation; box is x1, y1, x2, y2 in search pixels.
    """
    example = tf.train.Example()
    feature = example.features.feature
    for prefix, path in (("image/target/", target_path), ("image/", search_path)):
        with Image.open(path) as image:
            if image.format not in ("JPEG", "MPO", "PNG") or image.getexif().get(0x0112, 1) > 1:
                raise ValueError(
                    f"{path} is no JPEG or PNG, or has EXIF rotation. Convert it first"
                )
            image.load()  # a file that is cut short fails here, and not in training
        feature[prefix + "encoded"].bytes_list.value.append(Path(path).read_bytes())
        feature[prefix + "filename"].bytes_list.value.append(str(path).encode())
    (x1, y1, x2, y2), (width, height) = box, image.size  # of the search image, which came last
    if not (0 <= x1 < x2 <= width and 0 <= y1 < y2 <= height) or max(box) <= 1:
        raise ValueError(f"{search_path}: the box {box} is empty, outside, or not in pixels")
    sides = {"xmin": x1 / width, "ymin": y1 / height, "xmax": x2 / width, "ymax": y2 / height}
    for side, value in sides.items():
        feature[f"image/object/bbox/{side}"].float_list.value.append(value)
    return example.SerializeToString()


# Recipe, ready to copy: read tracking pairs in batches
def pair_batches(
    files: str | Path | Iterable,
    target_size: tuple[int, int],
    search_size: tuple[int, int],
    batch_size: int = 32,
    shuffle: bool = False,
) -> tf.data.Dataset:
    """Return batches of ({"target": ..., "search": ...}, boxes). Images are RGB in 0..1.

    Assumes a file, a pattern or a list, with encoded images, the target under image/target/, and
    one box. Sizes are (height, width), and boxes are normalized ymin, xmin, ymax, xmax.
    """
    if isinstance(files, str | Path):
        files = [files] if Path(files).is_file() else sorted(glob.glob(str(files)))
    if not (files := [str(file) for file in files]):
        raise FileNotFoundError("No record file was given, or none matches the pattern")
    keys = {"target": "image/target/encoded", "search": "image/encoded"}
    sides = [f"image/object/bbox/{side}" for side in ("ymin", "xmin", "ymax", "xmax")]
    feature_description = {key: tf.io.FixedLenFeature([], tf.string) for key in keys.values()}
    feature_description |= {key: tf.io.FixedLenFeature([], tf.float32) for key in sides}

    def parse(record: tf.Tensor) -> tuple:
        example, inputs = tf.io.parse_single_example(record, feature_description), {}
        for name, size in (("target", target_size), ("search", search_size)):
            image = tf.io.decode_image(example[keys[name]], channels=3, expand_animations=False)
            inputs[name] = tf.image.resize(image, size, antialias=True) / 255
        return inputs, tf.stack([example[key] for key in sides])

    records = tf.data.TFRecordDataset(files)
    count = records.reduce(0, lambda count, _: count + 1)  # Keras needs the length
    records = records.apply(tf.data.experimental.assert_cardinality(int(count)))
    if shuffle:
        records = records.shuffle(2000)
    return records.map(parse, tf.data.AUTOTUNE).batch(batch_size).prefetch(tf.data.AUTOTUNE)


# Recipe, ready to copy: a small Siamese tracker
def tracker(target_size: tuple[int, int], search_size: tuple[int, int]) -> keras.Model:
    """Return an untrained network that gives the target's box in the search image.

    Assumes batches as pair_batches gives them. Train it with the loss "mae".
    """
    layers = keras.layers
    target = keras.Input((*target_size, 3), name="target")
    search = keras.Input((*search_size, 3), name="search")

    # 1. Describe both images with one network.
    describe = keras.Sequential([keras.Input((None, None, 3))])
    describe.add(layers.Conv2D(16, 3, 2, padding="same", activation="relu"))
    describe.add(layers.Conv2D(24, 3, 2, padding="same", activation="relu"))
    describe.add(layers.Conv2D(24, 3, padding="same"))
    wanted, places = layers.GlobalAveragePooling2D()(describe(target)), describe(search)

    # 2. Match. The letters are batch, y, x and channel.
    similarity = keras.ops.einsum("byxc,bc->byx", places, wanted)
    weights = layers.Softmax(axis=(1, 2), name="matches")(similarity)

    # 3. Propose a box at each place. Small moves keep the first steps steady.
    rows, columns = places.shape[1:3]
    y, x = np.indices((rows, columns), dtype=np.float32)
    y, x = (y + 0.5) / rows, (x + 0.5) / columns  # the centres, normalized
    own_centres = np.stack([y, x, y, x], axis=-1)[None]
    proposals = 0.1 * layers.Conv2D(4, 3, padding="same")(places) + own_centres

    # 4. Average the proposals. The letter s is the four sides.
    box = keras.ops.einsum("byx,byxs->bs", weights, proposals)
    return keras.Model({"target": target, "search": search}, box)


# Recipe, ready to copy: find a target in a search image
def find_target(model: keras.Model, target_path: str | Path, search_path: str | Path) -> tuple:
    """Return the target's box as x1, y1, x2, y2, in pixels of the upright search image.

    Assumes 8-bit images, and a model with the inputs "target" and "search" of fixed sizes, which
    takes RGB in 0..1 and gives a normalized ymin, xmin, ymax, xmax.
    """
    inputs = {}
    for name, path in (("target", target_path), ("search", search_path)):
        with Image.open(path) as image:
            if image.mode.startswith(("I", "F")):
                raise ValueError(f"{path} has more than 8 bits. Scale it as you did for training")
            pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
        size = model.input[name].shape[1:3]
        inputs[name] = tf.image.resize(pixels[None], size, antialias=True) / 255
    ymin, xmin, ymax, xmax = model.predict_on_batch(inputs)[0].tolist()
    height, width = pixels.shape[:2]  # of the search image, which came last
    return xmin * width, ymin * height, xmax * width, ymax * height
