"""Where a named lesson works, and what it does with the learner's data there."""

import subprocess
from pathlib import Path

import keras
import pytest

import tfr_helpers as tfr
from tests.support import picture, save
from tfr_helpers import course
from tfr_helpers.course import folders


@pytest.fixture(autouse=True)
def new_kernel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(folders, "_emptied", set())
    return folders._emptied.clear


def tiny_model():
    return keras.Sequential([keras.Input((4, 4, 3)), keras.layers.Flatten(), keras.layers.Dense(2)])


def test_a_path_that_a_lesson_prints_works_in_the_next_cell(pets, tmp_path, capsys):
    folders.stay("04", None)
    for data, place in (("pets", "my_work/04_pets"), (course.stand_in("flowers"), "scratch/04/work/04_some_flowers")):
        course.own_data(data, "classification", "04").save(tiny_model())
        assert f"Saved the model as {place}/model/model.keras\n" in capsys.readouterr().out
        assert keras.models.load_model(f"{place}/model/model.keras").output_shape == (None, 2)
    assert Path.cwd() == tmp_path and [path.name for path in Path("my_work").iterdir()] == ["04_pets"]
    assert course.laid_out("labelme") == Path("scratch/04/labelme")


def test_a_new_kernel_empties_the_scratch_folder_of_its_lesson_and_git_ignores_it(pets, new_kernel):
    for lesson in ("04", "05"):
        folders.stay(lesson, None)
        save(Path("scratch", lesson, "records/a.txt"), "a")
    Path("scratch/04/link").symlink_to(pets)
    subprocess.run(["git", "init", "--quiet"], check=True)
    assert b"scratch" not in subprocess.run(["git", "status", "--short"], capture_output=True, check=True).stdout

    folders.stay("04", None)
    assert Path("scratch/04/records/a.txt").exists()
    new_kernel()
    folders.stay("04", None)
    assert [path.name for path in Path("scratch/04").iterdir()] == [".gitignore"]
    assert Path("scratch/05/records/a.txt").exists() and len(list(pets.glob("*/*"))) == 20


def test_a_folder_of_that_name_which_is_the_learners_is_not_emptied():
    save(Path("scratch/04/thesis.txt"), "mine")
    with pytest.raises(tfr.DataError, match="did not make it"):
        course.start("04")
    for name in ("", "..", "../04", 4):
        with pytest.raises(tfr.UsageError, match="letters and digits"):
            course.start(name)
    assert Path("scratch/04/thesis.txt").exists()


def test_a_named_lesson_comes_back_from_the_temporary_folder_of_an_unnamed_one(tmp_path):
    folders.move_away()
    assert Path.cwd() != tmp_path
    folders.stay("04", None)
    assert Path.cwd() == tmp_path


def test_after_a_misspelt_path_the_stand_in_is_refused_and_a_score_names_its_data(pets):
    folders.stay("04", None)
    mine = course.own_data(course.stand_in("flowers"), "classification", "04")
    assert mine.name == "our stand-in, not your data"
    with pytest.raises(tfr.DataError, match="no such file"):
        course.own_data("ptes", "classification", "04")
    with pytest.raises(tfr.DataError, match="still our stand-in. Fix MY_DATA"):
        mine.size(64)
    assert course.own_data("pets", "classification", "04").name == "pets" and tfr.count(mine.records) == 40


def test_the_work_can_be_kept_elsewhere(pets, tmp_path_factory, capsys):
    drive = tmp_path_factory.mktemp("drive") / "my work"
    folders.stay("04", drive)
    for _ in range(2):
        course.own_data("pets", "classification", "04").save(tiny_model())
    assert f"Saved the model as {drive}/04_pets/model/model.keras" in capsys.readouterr().out
    assert [path.name for path in drive.iterdir()] == ["04_pets"] and not Path("my_work").exists()


@pytest.mark.parametrize("extra", ["video", "other"])
def test_the_first_extra_that_names_a_family_keeps_it_in_one_split(extra):
    samples = [tfr.Sample(picture(seed=n), f"{n // 6}/{n}", "ab"[n // 6 % 2], extra={extra: n // 6}) for n in range(60)]
    mine = course.own_data(samples, None, "15", group=("patient", "video"))
    train, val = ({one["name"].numpy()[:1] for one in tfr.read(mine.records, split)} for split in ("train", "val"))
    assert val and train.isdisjoint(val) == (extra == "video")
