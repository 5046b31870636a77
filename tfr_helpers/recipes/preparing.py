"""From a list of files to records that are ready for training: splits, bad files, sizes and names."""

import io
import json
import random
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image


# Recipe, ready to copy: keep the given split folders, or make a split
def keep_splits(
    items: Iterable[tuple], root: str | Path, val_fraction: float = 0.2, seed: int = 0
) -> dict[str, list]:
    """Return {"train": items, "val": items}, shuffled. Each item starts with a path inside root.

    Assumes that a folder such as train, val, valid or test on that path is the item's split. Without
    a val folder, val is drawn from train. Beside a train folder, test is kept out of both.
    """
    splits: dict[str, list] = {"train": [], "val": [], "test": []}
    for item in items:
        folders = Path(item[0]).parent.relative_to(root).as_posix().lower()
        found = re.search(r"(^|/)(val|test)(id|idation|ing|\d*)($|/)", folders)
        splits[found[2] if found else "train"].append(item)
    train, val, test = splits.values()
    if not train:
        train, val, test = val + test, [], []
    if test:
        print(f"The {len(test)} images in test are left for a final score")
    for split in (train, val):
        random.Random(seed).shuffle(split)
    cut = 0 if val else round(len(train) * val_fraction)
    return {"train": train[cut:], "val": val or train[:cut]}


# Recipe, ready to copy: make records, and name the files that cannot be used
def usable_records(items: list[tuple], to_record: Callable) -> Iterator[bytes]:
    """Yield to_record(*item) for each item. One that fails is named, and skipped.

    Assumes that each item starts with a path, and that most items are good. If not, it raises.
    """
    skipped = 0
    for item in items:
        try:
            yield to_record(*item)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            print(f"Skipped {item[0]}: {error}. Repair or remove it")
            skipped += 1
        if skipped > len(items) / 2:
            raise ValueError(f"{skipped} of {len(items)} files cannot be used")


# Recipe, ready to copy: take the records that tfr.write has made
def stored_splits(folder: str | Path, task: str) -> dict[str, Iterator[bytes]]:
    """Return {"train": records, "val": records}, of a folder that has a manifest.json.

    Assumes records for the task. Without a val split, every fifth record of train is taken for one.
    Without a train split, all the labelled splits are joined first.
    """
    manifest = json.loads(Path(folder, "manifest.json").read_bytes())
    if manifest["task"] != task:
        raise ValueError(f"{folder} holds records for {manifest['task']}, and not for {task}")
    shards = {name: split["shards"] for name, split in manifest["splits"].items() if split["parts"]}

    def records(splits: list[str]) -> Iterator[bytes]:
        for shard in (shard for split in splits for shard in shards[split]):
            file, compression = Path(folder, shard["file"]), manifest["compression"] or ""
            if file.stat().st_size != shard["bytes"]:
                raise ValueError(f"{file} has not the size that it was written with. Copy it again")
            yield from tf.data.TFRecordDataset(str(file), compression.upper()).as_numpy_iterator()

    train = ["train"] if "train" in shards else list(shards)
    val = [name for name in shards if name.startswith(("val", "dev", "eval")) and name not in train]
    if val:
        return {"train": records(train), "val": records(val)}
    print(f"Every fifth record of {' and '.join(train)} is taken for validation")
    return {
        "train": (record for number, record in enumerate(records(train)) if number % 5 != 0),
        "val": (record for number, record in enumerate(records(train)) if number % 5 == 0),
    }


# Recipe, ready to copy: shrink a record's image once, so that no epoch has to
def shrunk(record: bytes, max_side: int) -> bytes:
    """Return the record with its height and width, and as a JPEG if it was raw or larger than max_side.

    Assumes TF-Slim's keys and 8 bits. A mask shrinks with its image, and normalized boxes stay true.
    """
    example = tf.train.Example.FromString(record)
    feature = example.features.feature
    data, kind = (feature[f"image/{key}"].bytes_list.value for key in ("encoded", "format"))
    height, width = (feature[f"image/{side}"].int64_list.value for side in ("height", "width"))
    if kind == [b"raw"]:
        pixels = np.frombuffer(data[0], np.uint8).reshape(height[0], width[0], -1)
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., :3])
    else:
        image = Image.open(io.BytesIO(data[0]))
    is_deep = "image/dtype" in feature and feature["image/dtype"].bytes_list.value != [b"uint8"]
    if is_deep or image.mode.startswith("I"):
        raise ValueError("The images have more than 8 bits. Scale them to 0..255 first")
    if kind == [b"raw"] or max(image.size) > max_side:
        image.draft("RGB", (max_side, max_side))  # decodes a large JPEG at a smaller scale
        image = image.convert("RGB")
        image.thumbnail((max_side, max_side))
        data[:], kind[:] = [tf.io.encode_jpeg(np.asarray(image)).numpy()], [b"jpeg"]
        if "image/segmentation/class/encoded" in feature:
            png = feature["image/segmentation/class/encoded"].bytes_list.value
            mask = tf.image.resize(tf.io.decode_png(png[0]), image.size[::-1], "nearest")
            png[:] = [tf.io.encode_png(mask).numpy()]
    height[:], width[:] = [image.height], [image.width]
    return example.SerializeToString(deterministic=True)


# Recipe, ready to copy: choose the model's input size from the data
def input_size(
    files: Iterable[str | Path], smallest: int, largest: int, box_sides: np.ndarray | None = None
) -> tuple[int, int]:
    """Return a (height, width) in the images' usual proportions, in multiples of 32.

    Assumes records with a height and a width. The limits are the sides of squares of the same area.
    Between them it takes the images' own size; or, given the boxes' sides, one that suits those.
    """
    shapes = []
    for record in tf.data.TFRecordDataset([str(file) for file in files]).take(500):
        feature = tf.train.Example.FromString(record.numpy()).features.feature
        shapes.append([feature[f"image/{key}"].int64_list.value[0] for key in ("height", "width")])
    shape = np.median(shapes, axis=0)
    own_side = np.sqrt(shape.prod())
    side = np.clip(own_side, smallest, largest)
    if box_sides is not None:
        # A smallish object is to be 48 pixels across. To give it even 16, the limit yields by half.
        small = np.percentile(box_sides, 25)
        side = np.clip(48 / small, smallest, np.clip(16 / small, largest, 1.5 * largest))
    height, width = np.maximum(np.round(shape / own_side * side / 32), 1) * 32
    return int(height), int(width)


# Recipe, ready to copy: read the class names back
def read_class_names(file: str | Path) -> list[str]:
    """Return the names in a file such as labels.txt or classes.txt, in the order of their ids.

    Assumes UTF-8 text with a line for each class: its name alone, or id:name with the ids from 0.
    """
    lines = Path(file).read_text("utf-8-sig").rstrip().splitlines()
    numbered = [re.fullmatch(r"(\d+):(.*)", line) for line in lines]
    names = {int(found[1]): found[2] for found in numbered if found}
    if len(names) < len(lines):
        return [line.strip() for line in lines]
    if sorted(names) != list(range(len(names))):
        raise ValueError(f"{file}: the ids must count from 0, with no gap")
    return [names[number] for number in range(len(names))]
