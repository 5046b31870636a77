"""A model for other programs: a SavedModel that takes files or records, and LiteRT files."""

import json
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import keras
import numpy as np
import tensorflow as tf


# Recipe, ready to copy: load a model folder
def load_model_folder(folder: str | Path) -> tuple[keras.Model, dict]:
    """Return (the model, what its model.json says about it).

    Assumes a folder from save_model_folder, with a model that takes one RGB image.
    """
    for name in ("model.keras", "model.json"):
        if not Path(folder, name).is_file():
            raise FileNotFoundError(
                f"{folder} has no {name}. Give the folder named model that a lesson or train.py has "
                "left, unpacked. If that lacks the file, save the model again"
            )
    about = json.loads(Path(folder, "model.json").read_bytes())
    model = keras.models.load_model(Path(folder, "model.keras"))
    if len(model.inputs) != 1 or len(model.outputs) != 1 or not about["size"]:
        raise ValueError(f"{folder}: only a model for one image of known size can be exported")
    return model, about


# Recipe, ready to copy: decode a photo and turn it upright, in TensorFlow
def decode_upright(data: tf.Tensor) -> tf.Tensor:
    """Return an image file's pixels as uint8 [height, width, 3], turned as its EXIF tag says.

    Assumes the bytes of a JPEG, PNG, GIF or BMP file.
    """
    pixels = tf.cond(
        tf.io.is_jpeg(data),
        lambda: tf.io.decode_jpeg(data, 3, dct_method="INTEGER_ACCURATE"),  # as Pillow decodes
        lambda: tf.io.decode_image(data, channels=3, expand_animations=False),
    )
    # TensorFlow reads no EXIF. The tag's value, from 1 to 8, follows these bytes, in either order.
    starts = b"\x01\x12\x00\x03\x00\x00\x00\x01\x00", b"\x12\x01\x03\x00\x01\x00\x00\x00"
    places = [tf.strings.length(tf.strings.split(data, s, 1)[0]) + len(s) for s in starts]
    padded = tf.strings.join([data, 10 * b"\x01"])  # a file without the tag gets a 1
    value = tf.io.decode_raw(tf.strings.substr(padded, tf.reduce_min(places), 1), tf.uint8)[0]

    def if_value_in(values: list[int], change: Callable) -> tf.Tensor:
        return tf.cond(tf.reduce_any(value == values), lambda: change(pixels), lambda: pixels)

    pixels = if_value_in([5, 6, 7, 8], tf.image.transpose)
    pixels = if_value_in([2, 3, 6, 7], tf.image.flip_left_right)
    return if_value_in([3, 4, 7, 8], tf.image.flip_up_down)


# Recipe, ready to copy: prepare a photo as training did, in TensorFlow
def prepare(pixels: tf.Tensor, about: dict) -> tuple[tf.Tensor, dict]:
    """Return (a batch of the one photo, its frame), as predict.py does.

    Assumes uint8 [height, width, 3], and the size, resize and pixel_range of model.json in about.
    """
    own_size = tf.cast(tf.shape(pixels)[:2], tf.float64)
    size = tf.constant(about["size"], tf.float64)
    scales = size / own_size
    choices = {"stretch": scales, "pad": tf.reduce_min(scales), "crop": tf.reduce_max(scales)}
    scale = choices[about["resize"]]
    new_size = tf.cast(tf.maximum(tf.round(own_size * scale), 1), tf.int32)
    image = tf.image.resize(pixels, new_size, antialias=True)
    image = tf.image.resize_with_crop_or_pad(image, *about["size"])

    shown = size / scale  # in the photo's pixels
    corners = tf.concat([own_size - shown, own_size + shown], axis=0) / 2
    y1, x1, y2, x2 = tf.unstack(tf.cast(corners, tf.float32))
    low, high = about["pixel_range"]
    frame = {"size": tf.shape(pixels)[:2], "window": (x1, y1, x2, y2)}
    return image[None] / 255 * (high - low) + low, frame


# Recipe, ready to copy: a class, tags or numbers as named outputs
def label_outputs(output: tf.Tensor, frame: dict, about: dict) -> dict:
    """Return "class" and "probability", which are lists for tags; or for numbers, "value".

    Assumes one image's output. A class may come as probabilities or logits, and the second of two
    classes as its probability alone. Tags must come as probabilities, and count from 0.5.
    """
    if about["task"] == "regression":
        return {"value": tf.reshape(output, [-1])}
    names = tf.constant(about["classes"])
    if about["task"] == "multi-label" or output.shape[0] == 1:
        is_in_range = tf.reduce_all((output >= 0) & (output <= 1))
        tf.debugging.Assert(is_in_range, ["The model gives no probabilities. End it in a sigmoid"])
    if about["task"] == "multi-label":
        return {"class": names[output >= 0.5], "probability": output[output >= 0.5]}
    if output.shape[0] == 1:
        output = tf.concat([1 - output, output], axis=0)
    are_logits = (tf.reduce_min(output) < 0) | (tf.abs(tf.reduce_sum(output) - 1) > 0.01)
    chances = tf.where(are_logits, tf.nn.softmax(output), output)
    return {"class": tf.gather(names, tf.argmax(chances)), "probability": tf.reduce_max(chances)}


# Recipe, ready to copy: a mask of the photo's own size as a named output
def mask_outputs(scores: tf.Tensor, frame: dict, about: dict) -> dict:
    """Return "mask", with the uint8 class id of each pixel. What the model did not see gets 255.

    Assumes one image's [height, width, classes], and its frame from prepare. A single channel is
    taken for the probability of class 1.
    """
    if scores.shape[-1] == 1:
        is_in_range = tf.reduce_all((scores >= -0.01) & (scores <= 1.01))
        tf.debugging.Assert(is_in_range, ["The model gives no probabilities. End it in a sigmoid"])
        scores = tf.concat([1 - scores, scores], axis=-1)
    x1, y1, x2, y2 = frame["window"]
    scale = tf.stack([(y2 - y1) / scores.shape[0], (x2 - x1) / scores.shape[1]])
    placing = {"size": frame["size"], "scale": scale, "translation": tf.stack([y1, x1])}

    def enlarged(small: tf.Tensor) -> tf.Tensor:  # bilinear, and 0 outside the window
        options = placing | {"kernel_type": "triangle", "antialias": False}
        return tf.raw_ops.ScaleAndTranslate(images=small[None, ..., None], **options)[0, ..., 0]

    def with_class(so_far: tuple, number: tf.Tensor) -> tuple:
        mask, best = so_far
        values = enlarged(scores[..., number])
        return tf.where(values > best, tf.cast(number, tf.uint8), mask), tf.maximum(values, best)

    # One class at a time, or a large photo would fill the memory.
    first = enlarged(scores[..., 0])
    start = tf.zeros_like(first, tf.uint8), first
    mask, _ = tf.foldl(with_class, tf.range(1, scores.shape[-1]), start, parallel_iterations=1)
    is_seen = enlarged(tf.ones_like(scores[..., 0])) > 0
    return {"mask": tf.where(is_seen, mask, tf.constant(255, tf.uint8))}


# Recipe, ready to copy: boxes in the photo's own pixels as named outputs
def box_outputs(output: tf.Tensor, frame: dict, about: dict, min_score: float = 0.4) -> dict:
    """Return "box" as rows of x1, y1, x2, y2, with each one's "class" and "score", the best first.

    Assumes one image's [rows, columns, 4 + classes], as in lesson 14, and its frame from prepare.
    """
    grid = output.shape[:2]
    middles = np.indices(grid, np.float32).transpose(1, 2, 0) + 0.5
    centres, sizes = middles + output[..., :2], tf.exp(output[..., 2:4])  # in cells
    corners = tf.concat([centres - sizes / 2, centres + sizes / 2], axis=-1) / (*grid, *grid)
    boxes = tf.clip_by_value(tf.reshape(corners, (-1, 4)), 0, 1)
    chances = tf.reshape(tf.nn.softmax(output[..., 4:]), (boxes.shape[0], -1))[:, 1:]
    labels, scores = tf.argmax(chances, axis=1) + 1, tf.reduce_max(chances, axis=1)

    # Each class is shifted to a place of its own, where it overlaps no other.
    apart = boxes + 2 * tf.cast(labels[:, None], tf.float32)
    kept = tf.image.non_max_suppression(apart, scores, 500, 0.4, min_score)

    left, top, right, bottom = frame["window"]
    height, width = tf.unstack(tf.cast(frame["size"], tf.float32))
    ymin, xmin, ymax, xmax = tf.unstack(tf.gather(boxes, kept), axis=1)
    x1, x2 = (tf.clip_by_value(left + x * (right - left), 0, width) for x in (xmin, xmax))
    y1, y2 = (tf.clip_by_value(top + y * (bottom - top), 0, height) for y in (ymin, ymax))
    is_inside = (x1 < x2) & (y1 < y2)  # or it lies in the padding
    return {
        "box": tf.stack([x1, y1, x2, y2], axis=1)[is_inside],
        "class": tf.gather(about["classes"], tf.gather(labels, kept))[is_inside],
        "score": tf.gather(scores, kept)[is_inside],
    }


# Recipe, ready to copy: export a SavedModel that takes a file's bytes or a record
def export_saved_model(
    folder: str | Path,
    model: keras.Model,
    about: dict,
    decode_file: Callable,
    decode_record: Callable,
    prepare: Callable,
    to_outputs: Callable,
) -> None:
    """Write the signatures serving_default, which takes image_bytes, and from_record, an example.

    Assumes the recipes decode_upright, parse_image and prepare, and the one for the task's outputs.
    Each call takes one photo, and its answer also has all the "class_names".
    """

    def answer(pixels: tf.Tensor) -> dict:
        batch, frame = prepare(pixels, about)
        output = model(tf.ensure_shape(batch, (1, *about["size"], 3)), training=False)[0]
        names = tf.constant(about["classes"], tf.string)
        return to_outputs(output, frame, about) | {"class_names": names}

    archive = keras.export.ExportArchive()
    archive.track(model)
    file, record = (tf.TensorSpec([], tf.string, name) for name in ("image_bytes", "example"))
    archive.add_endpoint("serving_default", lambda data: answer(decode_file(data)), [file])
    archive.add_endpoint("from_record", lambda data: answer(decode_record(data)), [record])
    archive.write_out(str(folder), verbose=False)


# Recipe, ready to copy: convert a model for LiteRT
def to_litert(
    model: keras.Model, size: tuple[int, int], bits: int = 32, calibration: Iterable | None = None
) -> bytes:
    """Return a .tflite file's bytes. It takes one prepared "image", and gives the model's "output".

    Assumes a float32 model. With bits=8 the weights have 8 bits. With calibration as well, the
    values between the layers have 8 bits too. Give it about a hundred batches of one prepared photo.
    """
    if "mixed_" in model.to_json():
        raise ValueError("LiteRT cannot run mixed precision. Save the model with save_model_folder")
    if bits not in (8, 32) or (bits == 32 and calibration is not None):
        raise ValueError("bits is 32 or 8, and only 8 bits take a calibration")
    archive = keras.export.ExportArchive()
    archive.track(model)
    spec = tf.TensorSpec((1, *size, 3), tf.float32, "image")
    archive.add_endpoint("serving_default", lambda x: {"output": model(x, training=False)}, [spec])
    with tempfile.TemporaryDirectory() as folder:
        archive.write_out(folder, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if bits == 8:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if calibration is not None:
            converter.representative_dataset = lambda: ([batch] for batch in calibration)
        return converter.convert()


# Recipe, ready to copy: run a LiteRT file, without TensorFlow
def litert_model(file: str | Path, threads: int = 2) -> Any:
    """Return an object with a predict_on_batch, as a Keras model has.

    Assumes a file from to_litert, images that are prepared for it, and the package ai-edge-litert.
    """
    from ai_edge_litert.interpreter import Interpreter

    run = Interpreter(str(file), num_threads=threads).get_signature_runner()

    def predict_on_batch(images: Any) -> np.ndarray:
        images = np.asarray(images, np.float32)
        return np.concatenate([run(image=image[None])["output"] for image in images])

    return SimpleNamespace(predict_on_batch=predict_on_batch)
