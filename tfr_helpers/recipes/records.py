"""Writing, parsing and checking any record file."""

import glob
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image


# Recipe, ready to copy: turn a dict into a record
def to_record(values: dict[str, Any], types: dict[str, tf.DType]) -> bytes:
    """Serialize {key: value} as a tf.train.Example. types has tf.string, tf.int64 or tf.float32 by key.

    Assumes values, lists, arrays or tensors. The types are stated, and not read off the values, so
    that a weight of 2 and one of 2.5 are stored alike. Arrays are flattened: store their shapes too.
    """
    if values.keys() != types.keys():
        raise ValueError(
            f"These keys lack a value or a type: {sorted(values.keys() ^ types.keys())}"
        )
    example = tf.train.Example()
    for key, value in values.items():
        value = value.numpy() if tf.is_tensor(value) else value
        items = np.ravel(np.asarray(value, object if types[key] == tf.string else None))
        feature = example.features.feature[key]
        if types[key] == tf.string and all(isinstance(item, bytes | str) for item in items):
            feature.bytes_list.value.extend(map(tf.compat.as_bytes, items))
        elif types[key] == tf.float32 and items.dtype.kind in "biuf":
            feature.float_list.value.extend(items.astype(np.float32).tolist())
        elif types[key] == tf.int64 and (items.dtype.kind in "biu" or not len(items)):
            feature.int64_list.value.extend(map(int, items))
        else:
            raise TypeError(f"{key!r} cannot be stored as {types[key]!r}: {items[:3]}")
    return example.SerializeToString(deterministic=True)


# Recipe, ready to copy: read records as dicts, with no feature description
def records_as_dicts(path: str | Path, compression: str = "") -> Iterator[dict[str, list]]:
    """Yield each record as {key: list of values}. Use it to look at a file, not to train.

    Assumes a file of tf.train.Example records. compression is "", "GZIP" or "ZLIB".
    """
    for record in tf.data.TFRecordDataset(str(path), compression).as_numpy_iterator():
        values = {}
        for key, feature in sorted(tf.train.Example.FromString(record).features.feature.items()):
            kind = feature.WhichOneof("kind")
            values[key] = list(getattr(feature, kind).value) if kind else []
        yield values


# Recipe, ready to copy: store an image encoded or raw
def image_record(path: str | Path, raw: bool = False) -> bytes:
    """Return a serialized Example with the file's bytes, or with its RGB pixels if raw.

    Assumes an 8-bit JPEG or PNG file that needs no EXIF rotation.
    """
    with Image.open(path) as image:
        # MPO is a kind of JPEG that many phones save.
        kind = {"JPEG": "jpeg", "MPO": "jpeg", "PNG": "png"}.get(str(image.format))
        if not kind or image.mode.startswith("I") or image.getexif().get(0x0112, 1) > 1:
            raise ValueError(
                f"{path} is no 8-bit JPEG or PNG, or has EXIF rotation. Convert it first"
            )
        pixels = np.asarray(image.convert("RGB"))  # decoding also finds a file that is cut short
    texts = {
        "image/encoded": pixels.tobytes() if raw else Path(path).read_bytes(),
        "image/format": b"raw" if raw else kind.encode(),
        "image/filename": Path(path).name.encode(),
    }
    sides = zip(("image/height", "image/width", "image/channels"), pixels.shape, strict=True)
    example = tf.train.Example()
    for key, text in texts.items():
        example.features.feature[key].bytes_list.value.append(text)
    for key, side in sides:
        example.features.feature[key].int64_list.value.append(side)
    return example.SerializeToString()


# Recipe, ready to copy: decode an image from either storage
def parse_image(record: tf.Tensor) -> tf.Tensor:
    """Return a record's image as uint8 [height, width, 3]. Use it as dataset.map(parse_image).

    Assumes TF-Slim's keys. Raw pixels must be uint8, grey or RGB, and have a height and a width.
    """
    feature_description = {
        "image/encoded": tf.io.FixedLenFeature([], tf.string),
        "image/format": tf.io.FixedLenFeature([], tf.string, default_value=""),
        # These may be missing beside an encoded file, which states its own size.
        "image/height": tf.io.FixedLenFeature([], tf.int64, default_value=-1),
        "image/width": tf.io.FixedLenFeature([], tf.int64, default_value=-1),
    }
    example = tf.io.parse_single_example(record, feature_description)
    data, height, width = (example[f"image/{key}"] for key in ("encoded", "height", "width"))

    def from_raw() -> tf.Tensor:
        pixels = tf.reshape(tf.io.decode_raw(data, tf.uint8), (height, width, -1))
        return tf.broadcast_to(pixels, tf.stack([height, width, 3]))

    def from_file() -> tf.Tensor:
        return tf.io.decode_image(data, channels=3, expand_animations=False)

    is_raw = tf.strings.lower(example["image/format"]) == "raw"
    image = tf.cond(is_raw, from_raw, from_file)  # a pipeline's if and else
    return tf.ensure_shape(image, (None, None, 3))


# Recipe, ready to copy: write records into shards
def write_shards(
    records: Iterable[bytes],
    out: str | Path,
    split: str,
    shards: int = 1,
    classes: Sequence[str] = (),
) -> list[Path]:
    """Write serialized records to the files out/split-*.tfrecord in turn, and return the files.

    Assumes that the records come shuffled. The split's older shards are replaced once all the new
    ones are whole. Any class names go to out/labels.txt.
    """
    Path(out).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as unfinished:
        with ExitStack() as open_files:
            writers = []
            for number, record in enumerate(records):
                if number < shards:  # opened only now, so that no shard is empty
                    writer = tf.io.TFRecordWriter(f"{unfinished}/{number}")
                    writers.append(open_files.enter_context(writer))
                writers[number % shards].write(record)
        if not writers:
            raise ValueError(f"There are no records to write for {split}")
        for old in Path(out).glob(f"{glob.escape(split)}-?????-of-?????.tfrecord"):
            old.unlink()
        names = [f"{split}-{n:05d}-of-{len(writers):05d}.tfrecord" for n in range(len(writers))]
        files = [Path(unfinished, str(n)).rename(Path(out, name)) for n, name in enumerate(names)]
    if classes:
        names = [" ".join(name.splitlines()) for name in classes]  # one line for each name
        lines = "".join(f"{n}:{name}\n" for n, name in enumerate(names))
        Path(out, "labels.txt").write_text(lines, encoding="utf-8")
    return files


# Recipe, ready to copy: list the keys of an unknown file
def key_summary(path: str | Path, compression: str = "", limit: int = 1000) -> dict[tuple, int]:
    """Return {(key, type, number of values): in how many of the first records}.

    Assumes tf.train.Example records. compression is "", "GZIP" or "ZLIB".
    """
    counts: Counter = Counter()
    for record in tf.data.TFRecordDataset(str(path), compression).take(limit).as_numpy_iterator():
        for key, feature in tf.train.Example.FromString(record).features.feature.items():
            kind = feature.WhichOneof("kind")
            counts[key, kind or "none", len(getattr(feature, kind).value) if kind else 0] += 1
    return dict(sorted(counts.items()))


# Recipe, ready to copy: find which shard is corrupt
def corrupt_files(files: str | Path | Iterable, compression: str = "") -> dict[str, int]:
    """Return {file: the number of records before its first fault}, for the corrupt files.

    Assumes a file, a pattern or a list, all with the given compression. It cannot notice a cut
    between two records.
    """
    if isinstance(files, str | Path):
        files = [files] if Path(files).is_file() else sorted(glob.glob(str(files)))
    if not (files := [str(file) for file in files]):
        raise FileNotFoundError("No record file was given, or none matches the pattern")
    corrupt = {}
    for file in files:
        count = 0
        try:
            for _ in tf.data.TFRecordDataset(file, compression):
                count += 1
        except tf.errors.DataLossError:
            corrupt[file] = count
    return corrupt
