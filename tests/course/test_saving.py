"""The model folder that `mine.save` leaves, for each task."""

import json
import runpy
import sys

import keras
import numpy as np
import pytest

import tfr_helpers as tfr
from tests.course.test_own import as_in_a_lesson  # noqa: F401
from tests.support import contents, picture, save, task_samples
from tfr_helpers import course
from tfr_helpers.recipes import classification, detection, pairs, segmentation


def ending(outputs, activation=None):
    pooled = [keras.Input((16, 24, 3)), keras.layers.GlobalAveragePooling2D()]
    return keras.Sequential([*pooled, keras.layers.Dense(outputs, activation, bias_initializer="ones")])


def labelled(labels):
    return [tfr.Sample(picture(seed=n), f"{n}.png", label=labels[n % len(labels)]) for n in range(10)]


KINDS = {
    "classification": (lambda: classification.small_classifier(2), "file,class,probability"),
    "multi-label": (lambda: ending(2, "sigmoid"), "file,class,probability"),
    "regression": (lambda: ending(2), "file,value_1,value_2"),
    "segmentation": (lambda: segmentation.unet(3), "file,mask"),
    "detection": (lambda: detection.small_detector(3), "file,class,score,x1,y1,x2,y2"),
    "pairs": (lambda: pairs.tracker((8, 8), (16, 24)), "file,x1,y1,x2,y2"),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_every_task_gets_a_script_that_writes_its_table(tmp_path, monkeypatch, kind):
    labels = {"multi-label": [["a"], ["a", "b"]], "regression": [[0.5, 1.5], [2.5, 1.0]]}
    samples, task = (labelled(labels[kind]), None) if kind in labels else (list(task_samples(kind, 10)), kind)
    mine = course.own_data(samples, task, "15")
    make, header = KINDS[kind]
    mine.save(make(), score=0.5, metric="F1", size=(16, 24))
    folder, photo = mine.folder / "model", str(save(tmp_path / "photos/a.jpg"))
    about = json.loads((folder / "model.json").read_bytes())
    assert (about["task"], about["size"], about["score"], about["images"]) == (kind, [16, 24], 0.5, 2)

    target = ["--target", photo] if kind == "pairs" else []
    monkeypatch.setattr(sys, "argv", ["predict.py", photo, "--out", str(tmp_path / "answers"), *target])
    runpy.run_path(folder / "predict.py", run_name="__main__")
    assert (tmp_path / "answers/predictions.csv").read_text("utf-8").splitlines()[0] == header


def test_the_script_prepares_a_photo_as_the_batches_were(pets):
    mine = course.own_data(pets, "classification", "04")
    model, options = classification.small_classifier(2), {"resize": "pad", "scale": "centered"}
    size = mine.size(32, multiple=8)
    mine.save(model, **options)
    batch = next(iter(tfr.batches(mine.records, "val", size=size, as_dict=True, **options)))
    (row,) = runpy.run_path(mine.folder / "model/predict.py")["predict"](pets / batch["name"][0].numpy().decode())
    assert row["probability"] == pytest.approx(np.max(model(batch["image"])[0]), abs=0.002)


def test_without_a_known_size_there_is_no_script_and_an_outdated_one_goes(pets, capsys):
    mine = course.own_data(pets, "classification", "04")
    mine.save(ending(2))
    mine.save(classification.small_classifier(2))
    assert sorted(contents(mine.folder / "model")) == ["classes.txt", "model.json", "model.keras"]
    assert "Save it again with size=" in capsys.readouterr().out
    with pytest.raises(tfr.UsageError, match=r"takes images of \(16, 24\)"):
        mine.save(ending(2), size=(8, 8))


def test_a_script_that_the_learner_wrote_is_kept(pets):
    mine = course.own_data(pets, "classification", "04")
    save(mine.folder / "model/predict.py", "mine")
    for _ in range(2):
        mine.save(ending(2))
        assert (mine.folder / "model/my_predict.py").read_text() == "mine"
