import shutil
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfr_helpers as tfr
from tests.notebooks import own_data
from tests.support import ROOT, by_name, contents, picture, save
from tfr_helpers import course
from tfr_helpers.course import folders


@pytest.fixture(autouse=True)
def as_in_a_lesson(tmp_path, monkeypatch):
    """The notebook lies in `tmp_path`, and Python has moved on to a scratch folder."""
    monkeypatch.chdir(tmp_path)
    folders.move_away()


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
    monkeypatch.setattr(folders, "_DRIVE", tmp_path / "drive")
    return asked


def tiny_model(outputs=2, *middle):
    return keras.Sequential([keras.Input((4,)), *middle, keras.layers.Dense(outputs)])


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
        (lambda folder: "pets/cat", "classification", "have no labels.*Sort them into one folder for each class"),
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
    mine.save(tiny_model(3))
    course.own_data(course.stand_in("flowers"), "classification", "12").save(tiny_model())
    (archive,) = colab.downloads
    assert sorted(zipfile.ZipFile(archive).namelist()) == ["classes.txt", "model.json", "model.keras"]
    assert not colab.mounts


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


def class_folders(folder, classes, first=0, each=8):
    for number, name in enumerate(classes):
        for n in range(each):
            save(folder / name / f"{n}.png", picture(8, 8, first + 100 * number + n))


def own(data, **options):
    return course.own_data(data, None, "12", **options)


def frames(first, label=lambda n: "ab"[n % 2]):
    return (tfr.Sample(picture(8, 8, first + n), label=label(n)) for n in range(16))


def table(folder, name, column):
    class_folders(folder, ["photos"], each=16)
    rows = [f"photos/{n}.png,{n % 2},{n // 2 % 2}" for n in range(16)]
    return tfr.from_list(save(folder / name, "\n".join(["file,shop,car", *rows])), label_column=column)


def in_folder(root, path, first, each=8):
    shutil.rmtree(root / path, ignore_errors=True)
    class_folders(root / path, ["a", "b"], first, each)
    return path


PAIRS = {
    "12_flowers_train": lambda root, n: in_folder(root, ("insects/train", "flowers/train")[n], 1000 * n),
    "12_pets.v2": lambda root, n: in_folder(root, f"pets.v{n + 1}", 0, each=8 + n),  # all of v1, and more
    "12_mine_data": lambda root, n: in_folder(root, "mine/data", 1000 * n),  # other photos, under the same names
    "12_samples_2": lambda root, n: frames(1000 * n),
    "12_samples_2 ": lambda root, n: frames(0, lambda number: "ab"[number // (n + 1) % 2]),
    "12_mine_v1": lambda root, n: table(root / "mine", f"v{n}.csv", "shop"),
    "12_mine_train": lambda root, n: table(root / "mine", "train.csv", ("shop", "car")[n]),
}


@pytest.mark.parametrize("name", PAIRS)
def test_other_data_gets_another_folder_and_the_same_data_its_own_again(tmp_path, capsys, name):
    first = own(PAIRS[name](tmp_path, 0))
    first.save(tiny_model())
    before = contents(first.folder)
    second = own(PAIRS[name](tmp_path, 1))
    second.save(tiny_model())
    assert second.folder.name == name.strip() and contents(first.folder) == before
    assert "holds other data, and stays" in capsys.readouterr().out

    assert [own(PAIRS[name](tmp_path, n)).folder for n in (1, 0)] == [second.folder, first.folder]
    assert sorted((tmp_path / "my_work").iterdir()) == sorted([first.folder, second.folder])


def test_the_same_folder_with_more_photos_says_what_it_replaces_and_keeps_other_files(pets, capsys):
    mine = own("pets")
    mine.save(tiny_model())
    notes = [save(mine.folder / part / "my notes.txt", "keep") for part in ("records", "model")]
    class_folders(pets, ["cat"])
    capsys.readouterr()
    again = own("pets", max_side=16)
    again.save(tiny_model())
    printed = capsys.readouterr().out
    assert again.folder == mine.folder and tfr.verify(mine.records).records == 28 and all(map(Path.exists, notes))
    assert "records of the same data were there, and are replaced" in printed and "replaces the model" in printed


def test_a_folder_of_an_earlier_release_is_not_taken_for_other_data_of_its_name(tmp_path):
    shutil.unpack_archive(ROOT / "tests/released/frozen_2.zip", tmp_path / "frozen")
    old = shutil.copytree(tmp_path / "frozen/lesson/my_work", tmp_path / "my_work") / "04_pets"
    before = contents(old)
    class_folders(shutil.copytree(tmp_path / "frozen/lesson/pets", tmp_path / "pets.v2"), ["cat"])
    course.own_data("pets.v2", "classification", "04").save(tiny_model())
    assert contents(old) == before


def test_data_that_is_refused_replaces_nothing(pets):
    mine = own("pets")
    before = contents(mine.folder.parent)
    shutil.rmtree(pets / "dog")
    with pytest.raises(tfr.DataError, match="only one class"):
        own("pets")
    assert contents(mine.folder.parent) == before


def test_an_update_keeps_the_splits_and_the_ids(pets, capsys):
    mine = own("pets", split={"train": 0.5, "val": 0.5})
    val = by_name(mine.records, "val").keys()
    class_folders(pets, ["ant"])
    again = own("pets", update=True)
    assert (again.folder, again.classes) == (mine.folder, ["cat", "dog", "ant"])
    assert len(by_name(mine.records, "val").keys() - val) == 4 and "8 added" in capsys.readouterr().out


def test_splits_in_different_formats_are_taken_as_the_dict_that_the_error_proposes(pets, tmp_path):
    listed = save(tmp_path / "val.txt", f"{save(tmp_path / 'a.jpg').name} dog\n")
    mine = own({"train": tfr.from_folders(pets), "valid": tfr.from_list(listed)})
    assert tfr.inspect(mine.records).classes_by_split["val"] == {"cat": 0, "dog": 1}


def test_a_tables_column_can_be_the_group(tmp_path):
    table(tmp_path, "t.csv", "shop")
    save(tmp_path / "t.csv", "file,label,who\n" + "".join(f"photos/{n}.png,{n % 2},{n // 3}\n" for n in range(15)))
    records = own("t.csv", group="who").records
    assert len({example["who"] for example in by_name(records, "val").values()}) == 1
    assert own("t.csv", update=True).records == records and "who" in by_name(records)["photos/0.png"]


def test_the_options_for_reading_reach_the_reader(tmp_path):
    class_folders(tmp_path, ["photos"], each=12)
    save(tmp_path / "t.csv", "file,label\n" + "".join(f"photos/{n}.png,{n}.5\n" for n in range(12)))
    assert own("t.csv", label_mode="number").task == "regression"


def test_what_an_option_cannot_do_is_said(pets, capsys):
    own("pets", update=True)
    assert "no records from this place to update" in capsys.readouterr().out
    with pytest.raises(tfr.DataError, match="needs the splits train and val"):
        own("pets", split={"train": 0.8, "test": 0.2})


def test_saving_another_data_sets_model_is_questioned(pets, tmp_path, capsys):
    model = tiny_model()
    class_folders(tmp_path / "cars", ["bus", "van"])
    for name in ("pets", "cars"):
        own(name).save(model)
    assert capsys.readouterr().out.count("This is the model of my_work/12_pets") == 1


class Unsavable(keras.layers.Identity):
    def get_config(self):
        raise OSError(28, "No space left on device")


@pytest.mark.parametrize("fails", ["writing", "renaming"])
def test_a_save_that_fails_leaves_the_earlier_one(pets, monkeypatch, fails):
    mine = own("pets")
    mine.save(tiny_model())
    before, rename = contents(mine.folder), Path.rename

    def all_but_the_new(path, target):
        if path.name == ".new_model":
            raise OSError(5, "Input/output error")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", all_but_the_new)
    with pytest.raises(OSError):
        mine.save(tiny_model(2, Unsavable()) if fails == "writing" else tiny_model())
    assert contents(mine.folder) == before


@pytest.mark.parametrize("change", ["another class", "another order"])
def test_a_model_is_not_saved_beside_classes_that_it_does_not_have(pets, change):
    mine, model = own("pets"), tiny_model()
    mine.save(model)
    before = contents(mine.folder / "model")
    if change == "another class":
        class_folders(pets, ["ant"])
    else:
        (pets / "cat").rename(pets / "kitten")
    with pytest.raises(tfr.DataError, match="Nothing was saved"):
        own("pets").save(model)
    assert contents(mine.folder / "model") == before


def test_each_class_has_one_line_whatever_its_name_holds():
    names = ["a\nb", "c\u2028d", "e\r"]
    mine = own(frames(0, lambda n: names[n % 3]))
    mine.save(tiny_model(3))
    assert (mine.folder / "model/classes.txt").read_text("utf-8").splitlines() == ["a b", "c d", "e"]
