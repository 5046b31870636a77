"""Each project with its defaults on real photos, in a new environment with only its requirements: `make test-projects`."""

import json
import subprocess
import sys
import time
from collections import defaultdict

import numpy as np
import pytest
from PIL import Image

import tfr_helpers as tfr
from tests.projects.exports import assert_it_exports
from tests.projects.running import iou, predictions, project, run, save_forms
from tests.support import save
from tfr_helpers.recipes import classification, detection, preparing, segmentation

pytestmark = pytest.mark.pretrained
STREETS = ["background", "facade", "window", "vegetation", "street", "car"]


@pytest.fixture(scope="module")
def python_for(tmp_path_factory):
    made = {}

    def python(folder):
        requirements = folder / "requirements.txt"
        if (text := requirements.read_text()) not in made:
            made[text] = tmp_path_factory.mktemp("venv") / "bin/python"
            subprocess.run([sys.executable, "-m", "venv", made[text].parent.parent], check=True)
            subprocess.run([made[text], "-m", "pip", "install", "--quiet", "-r", requirements], check=True)
        return made[text]

    return python


@pytest.fixture
def trained(tmp_path, python_for):
    def train(task, data, least, **settings):
        folder = project(task, tmp_path / "project", **settings)
        python, start = python_for(folder), time.perf_counter()
        run(folder, "train.py", data, python=python)
        about = json.loads((folder / "work/model/model.json").read_bytes())
        print(
            data.name, {key: about[key] for key in ("score", "images", "size")}, f"{time.perf_counter() - start:.0f} s"
        )
        assert about["score"] >= least

        def predict():
            assert_it_exports(folder, tmp_path / "new", python)
            return predictions(folder, tmp_path / "new", python=python)

        return predict

    return train


def assert_each_form_reaches(scores, least, in_grey):
    by_form = defaultdict(list)
    for path, values in scores.items():
        by_form[path.split("/")[0]].extend(values)
    means = {form: round(float(np.mean(values)), 3) for form, values in by_form.items()}
    print(means)
    assert means.pop("grey") >= in_grey and len(means) == 3 and min(means.values()) >= least


def test_flowers(tmp_path, trained):
    data = tfr.sample_data("flowers")
    predict, (_, _, val) = trained("classification", data, 0.85), classification.split_class_folders(data)
    truth = {
        form: path.parent.name for path, _ in val for form in save_forms(Image.open(path), tmp_path / "new", path.stem)
    }
    assert_each_form_reaches({path: [row["class"] == truth[path]] for path, (row,) in predict().items()}, 0.85, 0.5)


def test_flowers_on_dinov2(trained):
    trained("classification", tfr.sample_data("flowers"), 0.92, BACKBONE="dinov2")


def test_facades(tmp_path, trained):
    """As lesson 13 has them: five classes, and the crops of one photo in one split."""
    source = tfr.from_coco(tfr.sample_data("facades"), instance_masks=True)
    photo_of = {sample.name: sample.image.name.split("_scaled")[0] for sample in source}
    held_out, truth = sorted(set(photo_of.values()))[::5], {}
    for sample in source:
        ids = [STREETS.index(name) if name in STREETS else 255 for name in sample.boxes.labels]
        mask, stem = segmentation.paint(sample.boxes.masks or [], ids, sample.boxes.frame), sample.image.stem
        split = "val" if photo_of[sample.name] in held_out else "train"
        save(tmp_path / f"facades/{split}/images/{stem}.jpg", sample.image.read_bytes())
        save(tmp_path / f"facades/{split}/masks/{stem}.png", mask)
        if split == "val":
            forms = save_forms(Image.open(sample.image), tmp_path / "new", stem)
            truth |= {form: mask.repeat(stretch, axis=1) for form, stretch in forms.items()}
    right = {}
    for path, (row,) in trained("segmentation", tmp_path / "facades", 0.64)().items():
        mask = np.asarray(Image.open(tmp_path / "project" / row["mask"]))
        right[path] = [np.mean((mask == truth[path])[truth[path] != 255])]
    assert_each_form_reaches(right, 0.8, 0.65)


def test_chess(tmp_path, trained):
    data = tfr.sample_data("chess")
    predict, truth = trained("detection", data, 0.92), {}
    for xml, image in preparing.keep_splits(detection.list_voc(data)[1], data)["val"]:
        objects = list(zip(*detection.read_voc(xml, image)[1:], strict=True))
        forms = save_forms(Image.open(image), tmp_path / "new", image.stem)
        truth |= {form: (objects, stretch) for form, stretch in forms.items()}
    found = {}
    for path, rows in predict().items():
        objects, stretch = truth[path]
        found[path] = [any(r["class"] == name and iou(r, box, stretch) > 0.5 for r in rows) for box, name in objects]
    assert_each_form_reaches(found, 0.9, 0.5)


@pytest.mark.parametrize(
    ("task", "name", "least"), [("classification", "classes_ants_bees", 0.9), ("detection", "voc_raccoon", 0.88)]
)
def test_other_peoples_photos(outside, trained, task, name, least):
    trained(task, outside / "sources" / name, least)


def test_yolo_boxes_come_in_as_records(outside, tmp_path, trained):
    tfr.write(outside / "sources/yolo_roadsigns/dataset_split", tmp_path / "yolo_roadsigns")
    trained("detection", tmp_path / "yolo_roadsigns", 0.78)
