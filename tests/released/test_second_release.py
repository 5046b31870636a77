"""What the second release wrote opens whole, the same `write` on it does nothing, and its saved model loads."""

import json
import shutil
from contextlib import nullcontext

import fsspec
import keras
import numpy as np
import pytest

import tfr_helpers as tfr
from tests.released.calls import SPLIT
from tests.released.calls_2 import BEFORE_THE_UPDATE, CALLS, outline
from tests.support import ROOT, by_name, cli, contents
from tfr_helpers import course

MISREAD = ("table_extras_like_numbers", "yolo_pose")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen_2")
    shutil.unpack_archive(ROOT / "tests/released/frozen_2.zip", folder)
    return folder


@pytest.fixture(scope="module")
def as_it_was_read(unpacked):
    return json.loads((unpacked / "read.json").read_bytes())


@pytest.fixture
def frozen(unpacked, tmp_path, monkeypatch):
    """Gives a copy of one frozen data set, with the input files in the current folder."""
    (tmp_path / "in").symlink_to(unpacked / "in")
    monkeypatch.chdir(tmp_path)
    return lambda name: shutil.copytree(unpacked / "out" / name, tmp_path / "out")


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"shards_by_size"}))  # that one is 160 MB of flat pixels
def test_each_record_is_read_as_it_was(frozen, as_it_was_read, name):
    assert outline(frozen(name)) == as_it_was_read[name]


@pytest.mark.filterwarnings("ignore:.*was read as", "error:.*misread such input")
@pytest.mark.parametrize("name", CALLS)
def test_the_same_write_does_nothing(frozen, name):
    out, (source, options) = frozen(name), CALLS[name]
    before = contents(out)
    with pytest.warns(UserWarning, match="misread such input") if name in MISREAD else nullcontext():
        assert tfr.write(source(), out, **options).unchanged
    assert contents(out) == before and tfr.verify(out).ok


def test_the_same_command_does_nothing(frozen):
    flags = "--label-mode number --label-column age,weight --split fold1,fold2,fold3"
    assert "already in" in cli("convert", "in/visits.csv", frozen("table_numbers"), *flags.split()).stdout


@pytest.mark.parametrize("name", BEFORE_THE_UPDATE)
def test_an_updated_set_is_updated_again_and_no_sample_moves(frozen, name):
    def homes():
        return {(sample, split) for split in tfr.inspect(out).splits for sample in by_name(out, split)}

    out, (source, options) = frozen(name), CALLS[name]
    before, removed = homes(), map(json.loads, (out / "removed.jsonl").read_text().splitlines())
    tfr.write([*BEFORE_THE_UPDATE[name][:3], *source()], out, **options)
    assert homes() == before | {(sample["name"], sample["split"]) for sample in removed}


def test_a_data_set_in_a_bucket_opens_and_is_left_alone(frozen, unpacked, as_it_was_read, tmp_path):
    store, url = fsspec.filesystem("memory"), f"memory://{tmp_path.name}/pets"
    store.pipe({f"{url}/{name}": content for name, content in contents(unpacked / "bucket").items()})
    before = store.cat(url, recursive=True, on_error="omit")
    assert outline(url) == as_it_was_read["bucket"]
    assert tfr.write("in/pets", url, split=SPLIT, shards=2, index=True).unchanged
    assert store.cat(url, recursive=True, on_error="omit") == before


def assert_is_the_frozen_model(folder):
    """It is the mean of each channel, times [[1, 2], [3, 4], [5, 6]], plus [0.5, -1]."""
    model = keras.models.load_model(folder / "model.keras")
    np.testing.assert_allclose(model(np.ones((1, 4, 5, 3))), [[9.5, 11]])
    assert (folder / "classes.txt").read_text("utf-8").splitlines() == ["bête", "cat"]
    return model


def test_what_a_lesson_saved_loads_and_the_same_lesson_leaves_it_in_the_same_place(unpacked, tmp_path, monkeypatch):
    work = shutil.copytree(unpacked / "lesson", tmp_path / "lesson") / "my_work/04_pets"
    model, records = assert_is_the_frozen_model(work / "model"), outline(work / "records")

    monkeypatch.chdir(tmp_path / "lesson")
    mine = course.own_data("pets", "classification", "04")
    shutil.rmtree(work / "model")
    mine.save(model)

    assert (mine.folder, mine.records, mine.classes) == (work, work / "records", ["bête", "cat"])
    assert (mine.task, mine.is_stand_in) == ("classification", False)
    assert mine.size(longer_side=10, multiple=2, part="image") == (8, 10)
    assert_is_the_frozen_model(work / "model")
    assert outline(work / "records") == records
