"""Input pipelines with tf.data, on one machine or on several."""

import glob
from collections.abc import Iterable
from pathlib import Path

import tensorflow as tf


# Recipe, ready to copy: a complete tf.data training pipeline
def training_pipeline(
    files: str | Path | Iterable,
    count: int,
    size: tuple[int, int],
    batch_size: int = 32,
    seed: int | None = None,
) -> tf.data.Dataset:
    """Return shuffled batches of (RGB images in 0..1, labels) that know their length.

    Assumes a file, a pattern or a list: exactly count uncompressed records, shuffled when written,
    each with JPEG or PNG bytes and a label under TF-Slim's keys. size is (height, width).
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

    names = tf.data.Dataset.from_tensor_slices(files)
    return (
        names.shuffle(len(names), seed)
        .interleave(tf.data.TFRecordDataset, cycle_length=8, num_parallel_calls=tf.data.AUTOTUNE)
        .apply(tf.data.experimental.assert_cardinality(count))
        .shuffle(min(count, 2000), seed)
        .map(parse, num_parallel_calls=tf.data.AUTOTUNE)
        .batch(batch_size)
        .prefetch(tf.data.AUTOTUNE)
    )


# Recipe, ready to copy: give each worker its own records
def worker_records(
    files: str | Path | Iterable, worker: int, workers: int, seed: int | None = None
) -> tf.data.Dataset:
    """Return this worker's share of the serialized records, shuffled. Parse and batch it afterwards.

    Assumes uncompressed files of about equal length, and the same list on every worker. If they do
    not divide evenly, each worker reads all the files and keeps every n-th record.
    """
    if isinstance(files, str | Path):
        files = [files] if Path(files).is_file() else sorted(glob.glob(str(files)))
    if not (files := [str(file) for file in files]):
        raise FileNotFoundError("No record file was given, or none matches the pattern")
    names = tf.data.Dataset.from_tensor_slices(sorted(files))
    if len(names) % workers == 0:
        own = names.shard(workers, worker).shuffle(len(names), seed)
        records = own.interleave(tf.data.TFRecordDataset, 4, num_parallel_calls=tf.data.AUTOTUNE)
    else:
        records = names.flat_map(tf.data.TFRecordDataset).shard(workers, worker)
    return records.shuffle(2000, seed)
