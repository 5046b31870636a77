import shutil
import sys
import zipfile
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfr_helpers as tfr
from tests.notebooks import own_data
from tests.support import by_name, save
from tfr_helpers import course
from tfr_helpers.course import session


@pytest.fixture(autouse=True)
def as_in_a_lesson(tmp_path, monkeypatch):
    """The notebook lies in `tmp_path`, and Python has moved on to a scratch folder."""
    monkeypatch.chdir(tmp_path)
    session.notebook_folder.cache_clear()
    session.notebook_folder()
    monkeypatch.chdir(session.scratch().name)
    yield
    session.notebook_folder.cache_clear()


@pytest.fixture
def colab(monkeypatch, tmp_path):
    """Stands in for Colab's module, and notes what is asked of it."""
    asked = SimpleNamespace(downloads=[], mounts=[])

    def mount(place):
        asked.mounts.append(place)
        shutil.copytree(tmp_path / "pets", tmp_path / "drive/MyDrive/pets")

    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "google.colab.files", SimpleNamespace(download=asked.downloads.append))
    monkeypatch.setitem(sys.modules, "google.colab.drive", SimpleNamespace(mount=mount))
    monkeypatch.setattr(session, "_DRIVE", tmp_path / "drive")
    return asked


def tiny_model():
    return keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])


def test_a_relative_path_starts_beside_the_notebook_and_the_work_stays_there(pets, tmp_path, capsys):
    mine, model = course.own_data("pets", "classification", "04"), tiny_model()
    model.compile(loss=lambda truth, output: output)  # a loss that no other program knows
    mine.save(model)
    assert mine.records == tmp_path / "my_work/04_pets/records" and mine.classes == ["cat", "dog"]
    assert (tfr.count(mine.records, "train"), tfr.count(mine.records, "val")) == (16, 4)
    loaded = keras.models.load_model(tmp_path / "my_work/04_pets/model/model.keras")
    np.testing.assert_array_equal(loaded(np.ones((1, 4))), model(np.ones((1, 4))))
    printed = capsys.readouterr().out
    assert "my_work/04_pets/records" in printed and "my_work/04_pets/model/model.keras" in printed


def test_the_stand_in_does_not_replace_the_learners_work(pets):
    mine = course.own_data("pets", "classification", "04")
    assert course.own_data(course.stand_in("flowers"), "classification", "04").folder != mine.folder


@pytest.mark.parametrize(
    ("splits", "expected"),
    [
        (["train", "valid"], {"train": 20, "val": 20}),
        (["train", "test"], {"train": 16, "val": 4, "test": 20}),
        (["val", "test"], {"train": 32, "val": 8}),
    ],
)
def test_whatever_splits_the_data_has_there_is_a_train_and_a_val(pets, tmp_path, splits, expected):
    for split in splits:
        shutil.copytree(pets, tmp_path / "mine" / split)
    assert tfr.inspect(course.own_data("mine", "classification", "04").records).splits == expected


def test_the_size_has_the_proportions_of_the_images(tmp_path):
    for number in range(12):
        save(tmp_path / f"tall/{'ab'[number % 2]}/{number}.png", np.zeros((90, 45, 3), np.uint8))
    mine = course.own_data("tall", "classification", "04")
    assert (mine.size(128), mine.size(20, multiple=8), mine.size(8)) == ((128, 64), (16, 8), (32, 32))


@pytest.mark.parametrize(
    ("make", "task", "message"),
    [
        (lambda folder: "gone", "classification", "no such file or folder. Put it beside the notebook"),
        (lambda folder: own_data.table_of_classes(folder, 4), "classification", "4 images to train on is too few"),
        (lambda folder: own_data.masks(folder, 12), "detection", "data for segmentation.*lesson 05 or 13"),
        (lambda folder: own_data.pairs(folder, 12), "classification", "data for pairs.*lesson 07"),
        (lambda folder: "pets/cat", "classification", "have no labels"),
        (lambda folder: shutil.rmtree(folder / "pets/dog") or "pets", "classification", "only one class"),
    ],
)
def test_data_that_cannot_be_trained_on_gets_a_sentence(pets, tmp_path, make, task, message):
    with pytest.raises(tfr.DataError, match=message):
        course.own_data(make(tmp_path), task, "04")


def test_in_colab_an_uploaded_zip_is_read_and_the_model_is_downloaded(tmp_path, colab):
    with pytest.raises(tfr.DataError, match="Upload a zip"):
        course.own_data("my photos.zip", "classification", "12")
    mine = course.own_data(own_data.zipped_class_folders(tmp_path, 12), "classification", "12")
    mine.save(tiny_model())
    course.own_data(course.stand_in("flowers"), "classification", "12").save(tiny_model())
    (archive,) = colab.downloads
    assert sorted(zipfile.ZipFile(archive).namelist()) == ["classes.txt", "model.keras"] and not colab.mounts


def test_in_colab_drive_is_mounted_once_when_the_path_leads_there(pets, tmp_path, colab):
    for _ in range(2):
        assert len(by_name(course.own_data(tmp_path / "drive/MyDrive/pets", "classification", "12").records)) == 20
    assert colab.mounts == [str(tmp_path / "drive")]


@pytest.mark.parametrize(
    "message",
    [
        "2 root error(s) found.\n  (0) INVALID_ARGUMENT: You must feed a value.\n\t [[{{node x}}]]\n  (1) INVALID_ARGUMENT: Other.\n0 successful operations.",
        "Graph execution error:\n\nDetected at node x defined at (most recent call last):\n  File a\nNode: 'x'\n2 root error(s) found.\n  (0) INVALID_ARGUMENT:  You must feed a value.\n\t [[{{node x}}]]\n\t [[y/_3]]\n  (1) CANCELLED: Other.",
    ],
)
def test_an_expected_error_reads_the_same_with_several_devices(message, capsys):
    with course.expect_error(tf.errors.InvalidArgumentError):
        raise tf.errors.InvalidArgumentError(None, None, message)
    assert capsys.readouterr().out == "InvalidArgumentError: You must feed a value.\n"


@pytest.mark.parametrize("kind", ["sequential", "functional"])
def test_a_model_loads_though_a_part_of_it_was_trained_with_a_loss_of_ones_own(pets, tmp_path, kind):
    def own_loss(truth, guess):
        return (truth - guess) ** 2

    features, pixels = keras.Input((3,)), keras.Input((2,))
    head = keras.Sequential([features, keras.layers.Dense(1)])
    if kind == "functional":
        head = keras.Model(features, keras.layers.Dense(1)(features))
    head.compile("sgd", own_loss)
    model = keras.Model(pixels, head(keras.layers.Dense(3)(pixels)))
    course.own_data("pets", "classification", "04").save(model)
    loaded = keras.models.load_model(tmp_path / "my_work/04_pets/model/model.keras")
    np.testing.assert_array_equal(loaded(np.ones((1, 2))), model(np.ones((1, 2))))


@pytest.mark.parametrize(
    ("label", "task"),
    [(lambda n: "ab"[n % 2], "classification"), (lambda n: ["a"][: n % 2], "multi-label"), (float, "regression")],
    ids=["class", "tags", "number"],
)
def test_samples_with_any_kind_of_label_are_taken_where_no_task_is_asked_for(label, task):
    def samples():
        frame = np.zeros((8, 8, 3), np.uint8)  # reused, as a video loop does
        for number in range(12):
            frame[:] = number
            yield tfr.Sample(frame, label=label(number))

    mine = course.own_data(samples(), None, "15")
    assert mine.task == task and len({example["image"].max() for example in by_name(mine.records).values()}) == 12
