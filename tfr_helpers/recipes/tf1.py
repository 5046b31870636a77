"""TensorFlow 1's ways into a graph, as they still run: feeding, and queues."""

import glob
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import tensorflow as tf


# Recipe, ready to copy: feed arrays to a TensorFlow 1 graph
def run_in_batches(build: Callable, array: np.ndarray, batch_size: int = 32) -> np.ndarray:
    """Build a graph once with build(placeholder), feed it the array in batches, and join the results.

    Assumes that build returns one tensor, with one row for each row that it is fed.
    """
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session:
        batch = v1.placeholder(array.dtype, [None, *array.shape[1:]], name="batch")
        result = build(batch)
        session.run(v1.global_variables_initializer())
        graph.finalize()  # from here on, adding an operation is an error
        starts = range(0, len(array), batch_size)
        return np.concatenate(
            [session.run(result, {batch: array[i : i + batch_size]}) for i in starts]
        )


# Recipe, ready to copy: read batches through queue runners
def run_queues(
    files: str | Path | Iterable,
    step: Callable,
    size: tuple[int, int],
    batch_size: int = 32,
    epochs: int = 1,
    shuffle: bool = False,
) -> None:
    """Call step(images, labels) on each batch, and stop every thread afterwards. Images are 0..1.

    Assumes a file, a pattern or a list: uncompressed, with JPEG or PNG and a label as in TF-Slim.
    """
    if isinstance(files, str | Path):
        files = [files] if Path(files).is_file() else sorted(glob.glob(str(files)))
    if not (files := [str(file) for file in files]):
        raise FileNotFoundError("No record file was given, or none matches the pattern")
    v1 = tf.compat.v1
    feature_description = {"image/encoded": v1.FixedLenFeature([], tf.string)}
    feature_description["image/class/label"] = v1.FixedLenFeature([], tf.int64)
    with tf.Graph().as_default(), v1.Session() as session:
        names = v1.train.string_input_producer(files, epochs, shuffle)
        example = v1.parse_single_example(v1.TFRecordReader().read(names)[1], feature_description)
        image = tf.io.decode_image(example["image/encoded"], channels=3, expand_animations=False)
        pair = [tf.image.resize(image, size, antialias=True) / 255, example["image/class/label"]]
        options = {"capacity": 1000 + 3 * batch_size, "allow_smaller_final_batch": True}
        options |= {"min_after_dequeue": 1000, "num_threads": 2} if shuffle else {}
        batch = (v1.train.shuffle_batch if shuffle else v1.train.batch)(pair, batch_size, **options)
        session.run(v1.local_variables_initializer())
        coordinator = tf.train.Coordinator()
        threads = v1.train.start_queue_runners(session, coordinator)
        try:
            while True:
                step(*session.run(batch))
        except tf.errors.OutOfRangeError:
            pass  # the end of the data; or a runner died, and join raises its error
        finally:
            coordinator.request_stop()
            coordinator.join(threads)
