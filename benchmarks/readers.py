"""The usual ways of reading 224x224 float batches of 32. Each is the quickest form of its way that is known."""

from collections.abc import Callable, Iterable
from pathlib import Path

import keras
import tensorflow as tf

from tfr_helpers.toolkit.records.schema import BOX_KEYS, BOX_LABELS, MASK
from tfr_helpers.toolkit.support.threads import cores

SIZE, BATCH = (224, 224), 32
BYTES = tf.io.FixedLenFeature([], tf.string)
SPEC = {"image/encoded": BYTES, "image/class/label": tf.io.FixedLenFeature([], tf.int64)}
Epoch = Callable[[], object]


def drain(dataset: Iterable[object]) -> Epoch:
    """A job that reads one epoch. It returns the spent iterator, so that closing that is not timed.

    Closing one sometimes waits until tf.data's tuning thread next wakes, which can take as long as the epoch did.
    """

    def epoch() -> object:
        iterator = iter(dataset)
        for _ in iterator:
            pass
        return iterator

    return epoch


def _files(records: Path) -> list[str]:
    return sorted(str(path) for path in records.glob("*.tfrecord"))


def _decode(example: dict[str, tf.Tensor]) -> tf.Tensor:
    """The accurate method is no slower than the default, with libjpeg-turbo."""
    return tf.io.decode_jpeg(example["image/encoded"], channels=3, dct_method="INTEGER_ACCURATE")


def _resized(image: tf.Tensor, antialias: bool) -> tf.Tensor:
    return tf.image.resize(image, SIZE, "area" if antialias else "bilinear")


def _parse(record: tf.Tensor, antialias: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
    example = tf.io.parse_single_example(record, SPEC)
    return _resized(_decode(example), antialias), example["image/class/label"]


def _examples(records: Path, parse: Callable[[tf.Tensor], object]) -> tf.data.Dataset:
    return tf.data.TFRecordDataset(_files(records)).map(parse, 4 * cores(), deterministic=False)


def keras_loader(folder: Path) -> Epoch:
    return drain(
        keras.utils.image_dataset_from_directory(
            folder, image_size=SIZE, batch_size=BATCH, shuffle=False, verbose=False
        )
    )


def tuned(records: Path, antialias: bool = False) -> tf.data.Dataset:
    return _examples(records, lambda record: _parse(record, antialias)).batch(BATCH).prefetch(2)


def cropped(records: Path, antialias: bool) -> tf.data.Dataset:
    def parse(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        example = tf.io.parse_single_example(record, SPEC)
        image = _decode(example)
        extent = tf.cast(tf.cast(tf.shape(image)[:2], tf.float32) * tf.random.uniform([2], 0.6, 1), tf.int32)
        part = tf.image.random_crop(image, [extent[0], extent[1], 3])
        return _resized(part, antialias), example["image/class/label"]

    return _examples(records, parse).batch(BATCH).prefetch(2)


def batch_first(records: Path, shape: tuple[int, int, int]) -> tf.data.Dataset:
    def parse(batch: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        examples = tf.io.parse_example(batch, SPEC)
        images = tf.reshape(tf.io.decode_raw(examples["image/encoded"], tf.uint8), [-1, *shape])
        return tf.cast(images, tf.float32), examples["image/class/label"]

    return tf.data.TFRecordDataset(_files(records)).batch(BATCH).map(parse, cores()).prefetch(2)


def masks(records: Path, antialias: bool) -> tf.data.Dataset:
    def parse(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        example = tf.io.parse_single_example(record, {"image/encoded": BYTES, MASK: BYTES})
        mask = tf.io.decode_png(example[MASK], channels=1)
        return _resized(_decode(example), antialias), tf.image.resize(mask, SIZE, "nearest")

    return _examples(records, parse).batch(BATCH).prefetch(2)


def boxes(records: Path, antialias: bool) -> tf.data.Dataset:
    def many(dtype: tf.DType) -> tf.io.FixedLenSequenceFeature:
        return tf.io.FixedLenSequenceFeature([], dtype, allow_missing=True)

    def parse(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        spec = {"image/encoded": BYTES, BOX_LABELS: many(tf.int64), **dict.fromkeys(BOX_KEYS, many(tf.float32))}
        example = tf.io.parse_single_example(record, spec)
        corners = tf.stack([example[key] for key in BOX_KEYS], axis=1)
        return _resized(_decode(example), antialias), corners, example[BOX_LABELS]

    return _examples(records, parse).padded_batch(BATCH).prefetch(2)


def dali(records: Path, count: int) -> Epoch:
    """DALI shrinks without aliasing, as we do."""
    from nvidia.dali import fn, pipeline_def, tfrecord, types

    @pipeline_def(batch_size=BATCH, num_threads=cores(), device_id=None, prefetch_queue_depth=1)
    def pipeline() -> tuple[object, object]:
        features = {
            "image/encoded": tfrecord.FixedLenFeature((), tfrecord.string, ""),
            "image/class/label": tfrecord.FixedLenFeature((), tfrecord.int64, -1),
        }
        indexes = sorted(map(str, records.glob("index/*.idx")))
        example = fn.readers.tfrecord(path=_files(records), index_path=indexes, features=features)
        image = fn.decoders.image(example["image/encoded"], device="cpu", output_type=types.RGB)
        return fn.resize(image, size=SIZE, dtype=types.FLOAT), example["image/class/label"]

    running = pipeline()
    return lambda: [running.run()[0].as_tensor().shape() for _ in range(round(count / BATCH))]


def queues(records: Path) -> Epoch:
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        _, record = v1.TFRecordReader().read(v1.train.string_input_producer(_files(records), 1, shuffle=False))
        batch = v1.train.batch(_parse(record), BATCH, num_threads=4, capacity=4 * BATCH, allow_smaller_final_batch=True)
        initializer = v1.local_variables_initializer()

    def epoch() -> None:
        with v1.Session(graph=graph) as session:
            session.run(initializer)
            coordinator = tf.train.Coordinator()
            threads = v1.train.start_queue_runners(session, coordinator)
            try:
                while True:
                    session.run(batch)
            except tf.errors.OutOfRangeError:
                coordinator.request_stop()
                coordinator.join(threads)

    return epoch


def iterate(records: Path) -> Epoch:
    return drain(tf.data.TFRecordDataset(_files(records)).batch(BATCH))
