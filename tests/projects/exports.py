"""What a project's `export.py` leaves, tried as its next user would: with TensorFlow alone, and with LiteRT alone."""

import json
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from tests.projects.running import predictions, run
from tests.support import save
from tfr_helpers.recipes import classification, detection, segmentation

WITH_TENSORFLOW = """
import pathlib, pickle, sys
import tensorflow as tf

sys.modules["PIL.Image"] = sys.modules["recipes"] = None
serve, photos = tf.saved_model.load("work/exported/saved_model").signatures["serving_default"], pathlib.Path(sys.argv[1])
answers = {path.relative_to(photos).as_posix(): serve(image_bytes=path.read_bytes()) for path in photos.rglob("*.*")}
pathlib.Path("answers.pickle").write_bytes(pickle.dumps(tf.nest.map_structure(lambda value: value.numpy(), answers)))
"""
WITH_LITERT = """
import sys

sys.modules["tensorflow"] = None
import numpy as np
from ai_edge_litert.interpreter import Interpreter

run = Interpreter(sys.argv[1]).get_signature_runner()
np.save("outputs.npy", np.concatenate([run(image=image[None])["output"] for image in np.load("images.npy")]))
"""


def assert_the_saved_model_agrees_with_predict_py(folder, photos, about, python):
    run(folder, "-c", WITH_TENSORFLOW, photos, python=python)
    answers = pickle.loads((folder / "answers.pickle").read_bytes())
    for path, rows in predictions(folder, photos, python=python).items():
        answer = answers[path]
        assert [name.decode() for name in answer["class_names"]] == about["classes"]
        if about["task"] == "segmentation":
            assert np.mean(answer["mask"] == np.asarray(Image.open(folder / rows[0]["mask"]))) > 0.995, path
            continue
        assert [name.decode() for name in np.ravel(answer["class"])] == [row["class"].lstrip("'") for row in rows], path
        if about["task"] == "detection":
            boxes = [float(row[side]) for row in rows for side in ("x1", "y1", "x2", "y2")]
            assert list(answer["box"].ravel()) == pytest.approx(boxes, abs=0.2), path
        else:
            assert answer["probability"] == pytest.approx(float(rows[0]["probability"]), abs=0.001), path


def score_without_tensorflow(folder, file, about, python):
    def predict_on_batch(images):
        np.save(folder / "images.npy", images)
        run(folder, "-c", WITH_LITERT, file, python=python)
        return np.load(folder / "outputs.npy")

    model = SimpleNamespace(predict_on_batch=predict_on_batch)
    val = sorted(folder.glob("work/records/val-*.tfrecord")), about["size"]
    if about["task"] == "detection":
        return detection.coco_map(*detection.detect_all(model, detection.box_batches(*val), detection.to_boxes))[1]
    if about["task"] == "segmentation":
        return np.nanmean(segmentation.class_ious(model, segmentation.mask_batches(*val), len(about["classes"])))
    batches = classification.labelled_batches(*val)
    return np.concatenate([predict_on_batch(images).argmax(axis=1) == labels for images, labels in batches]).mean()


def assert_it_exports(folder, photos, python=sys.executable):
    about, exported = json.loads((folder / "work/model/model.json").read_bytes()), folder / "work/exported"
    save(exported / "int8.tflite", "an earlier one")
    printed = run(folder, "export.py", python=python)
    print(printed)
    assert "is replaced" in printed and json.loads((exported / "model.json").read_bytes()) == about
    assert_the_saved_model_agrees_with_predict_py(folder, photos, about, python)

    small = exported / "int8.tflite"
    assert small.stat().st_size <= 0.3 * (exported / "float32.tflite").stat().st_size
    assert score_without_tensorflow(folder, small, about, python) >= about["score"] - 0.03
