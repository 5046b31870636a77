"""The ways to get each message of docs/errors.md, under a part of it that all versions of TensorFlow share."""

import contextlib
import io
import os
import re
import subprocess
import sys
import traceback
import warnings
from functools import cache

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from tests.support import ROOT, encode, picture, save, write_stock

v1 = tf.compat.v1
HEADINGS = re.findall(r"^### (.+)", (ROOT / "docs/errors.md").read_text("utf-8"), re.MULTILINE)
RECORD = tf.train.Example(
    features={"feature": {"label": tf.train.Feature(int64_list={"value": [1, 2]})}}
).SerializeToString()


def read(folder, change=lambda data: data, written="", read_as=""):
    file = write_stock(folder / "a.tfrecord", [RECORD] * 3, written)
    list(tf.data.TFRecordDataset(str(save(file, change(file.read_bytes()))), read_as))


def parse(key, dtype, record=RECORD):
    tf.io.parse_single_example(record, {key: tf.io.FixedLenFeature([], dtype)})


def fit(labels, loss="sparse_categorical_crossentropy", value=1.0, batches=1, **options):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(2, "softmax")])
    model.compile("sgd", loss, jit_compile=False)
    dataset = tf.data.Dataset.from_tensors((np.full((2, 1), value), labels)).repeat(batches)
    with warnings.catch_warnings(), tf.device("CPU"), contextlib.redirect_stdout(io.StringIO()) as printed:
        warnings.filterwarnings("error", "Your input")
        model.fit(dataset, shuffle=False, verbose=2, **options)
    return printed.getvalue()


def my_loss(truth, output):
    return keras.ops.abs(truth - output)


def save_and_load(folder, **options):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("sgd", my_loss)
    model.save(folder / "model.keras")
    return keras.saving.load_model(folder / "model.keras", **options)


def slims_image():
    import tf_slim

    found = {"image/encoded": tf.constant(encode(picture())), "image/format": tf.constant("png")}
    return tf_slim.tfexample_decoder.Image().tensors_to_item(found)


@cache
def start_up_lines(level="0"):
    command = [sys.executable, "-c", "import tensorflow as tf; tf.constant(1) + 1"]
    environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": level, "TF_ENABLE_ONEDNN_OPTS": "0"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr


def in_graph(build):
    with tf.Graph().as_default(), v1.Session() as session:
        result, coordinator = build(), tf.train.Coordinator()
        threads = v1.train.start_queue_runners(session, coordinator)
        try:
            session.run(result)
        finally:
            coordinator.request_stop()
            for thread in threads:
                thread.join()


CAUSES = {
    "corrupted record at 0": lambda folder: read(folder, written="GZIP"),
    "corrupted record at 82": lambda folder: read(folder, lambda data: data[:-6] + b"?" + data[-5:]),
    "truncated record at": lambda folder: read(folder, lambda data: data[:-6]),
    "incorrect header check": lambda folder: read(folder, read_as="GZIP"),
    "No such file or directory": lambda folder: list(tf.data.TFRecordDataset(str(folder / "records/*.tfrecord"))),
    "is required but could not be found": lambda _: parse("lable", tf.int64),
    "Data types don't match": lambda _: parse("label", tf.float32),
    "Can't parse serialized Example": lambda _: parse("label", tf.int64),
    "Could not parse example input": lambda _: parse("label", tf.int64, b"plain text"),
    "Unknown image file format": lambda _: tf.io.decode_image(encode(picture(), "TIFF")),
    "Invalid JPEG data": lambda _: tf.io.decode_jpeg(encode(picture(90, 90), "JPEG")[:-300]),
    "Invalid PNG data": lambda _: tf.io.decode_png(encode(picture())[:-300]),
    "Number of channels inherent in the image must be": lambda _: tf.io.decode_bmp(
        encode(Image.new("1", (8, 8)), "BMP")
    ),
    "Input to reshape is a tensor with": lambda _: tf.reshape(tf.io.decode_raw(bytes(24 * 40), tf.uint8), (24, 40, 3)),
    "contains no shape": lambda _: tf.data.Dataset.from_tensors(b"").map(
        lambda data: tf.image.resize(tf.io.decode_image(data), (8, 8))
    ),
    "Cannot batch tensors with different shapes": lambda _: list(
        tf.data.Dataset.range(2).map(lambda n: tf.range(n)).take(2).batch(2)
    ),
    "Cannot add tensor to the batch": lambda _: list(tf.data.Dataset.range(2).map(lambda n: tf.range(n)).batch(2)),
    "Your input ran out of data": lambda _: fit([0, 1], steps_per_epoch=3),
    "outside the valid range of": lambda _: fit([1, 2]),
    "must have the same rank": lambda _: fit([0, 1], "categorical_crossentropy"),
    "must have rank (ndim)": lambda _: fit([[1, 0], [0, 1]]),
    "loss: nan": lambda _: fit([0, 1], value=np.nan),
    "OOM when allocating tensor": lambda _: tf.random.normal((32, 10**6, 10**6, 64)),  # more than any machine has
    "Could not locate function": save_and_load,
    "has no attribute 'case'": lambda _: in_graph(slims_image),
    "is not available with Keras 3": lambda _: v1.layers.dense,
    "has no attribute 'placeholder'": lambda _: tf.placeholder(tf.float32),
    "not compatible with eager execution": lambda _: v1.placeholder(tf.float32),
    "You must feed a value for placeholder": lambda _: in_graph(lambda: v1.placeholder(tf.float32) + 1),
    "is closed and has insufficient elements": lambda _: in_graph(
        lambda: v1.train.string_input_producer(["a"], 1).dequeue()
    ),
    "All shapes must be fully defined": lambda _: in_graph(
        lambda: v1.train.batch([v1.placeholder(tf.uint8, [None])], 2)
    ),
}
AT_THE_START = ["failed call to cuInit", "Could not find cuda drivers", "binary is optimized"]


def heading_with(part):
    (heading,) = (heading for heading in HEADINGS if part in heading)
    return heading


def provoked(part, folder):
    """All that a user sees: the traceback, or what is printed."""
    try:
        return CAUSES[part](folder)
    except Exception:
        return traceback.format_exc()
