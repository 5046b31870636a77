import inspect
import re

import pytest

import tfr_helpers as tfr
from tests.support import ROOT, python


def test_writing_and_counting_leave_tensorflow_and_the_environment_alone(pets, out):
    code = """
import os, sys
before = dict(os.environ)
import tfr_helpers as tfr
tfr.write(sys.argv[1], sys.argv[2])
print(tfr.count(sys.argv[2]), "tensorflow" in sys.modules, before == dict(os.environ))
"""
    assert python(code, pets, out).split() == ["20", "False", "True"]


@pytest.mark.parametrize("name", tfr.__all__)
def test_a_public_name_has_a_docstring_that_covers_its_options(name):
    public = getattr(tfr, name)
    assert len(public.__doc__) > 40
    if "Args:" in public.__doc__:
        assert [option for option in inspect.signature(public).parameters if f"{option}:" not in public.__doc__] == []


def test_sample_data_is_unpacked_once_and_copied_on_request(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    clothes = tfr.sample_data("clothes")
    assert clothes == tfr.sample_data("clothes") and len(list(clothes.glob("*/*.png"))) == 2000
    assert (tfr.sample_data("photos", copy_to=tmp_path) / "rocket.jpg").is_relative_to(tmp_path)
    with pytest.raises(tfr.DataError, match="'cloths' is not one of 'chess', 'clothes'"):
        tfr.sample_data("cloths")


def test_the_sample_data_stays_small():
    files = [path for path in (ROOT / "data_samples").rglob("*") if path.is_file()]
    assert len(files) < 300 and sum(path.stat().st_size for path in files) < 20_000_000


@pytest.mark.parametrize(("name", "count"), [("flowers", 600), ("new_flowers", 12)])
def test_every_flower_comes_with_its_photographer(name, count):
    folder = tfr.sample_data(name)
    credited = re.findall(r"^(\S+) CC-BY .*\bby \S", (folder / "LICENSE.txt").read_text("utf-8"), re.MULTILINE)
    assert sorted(credited) == sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.jpg"))
    assert len(credited) == count


def test_the_four_formats_of_the_chess_photos_hold_the_same_boxes():
    chess = tfr.sample_data("chess")
    voc = tfr.from_voc(chess)
    assert (len(voc), sum(len(sample.boxes) for sample in voc)) == (289, 2870)
    for other in (tfr.from_coco(chess / "coco.json"), tfr.from_yolo(chess), tfr.from_box_table(chess / "boxes.csv")):
        assert other.classes == voc.classes
        for one, same in zip(voc, other, strict=True):
            corners = same.boxes.corners * ((384, 256) * 2 if same.boxes.normalized else 1)
            assert corners == pytest.approx(one.boxes.corners, abs=0.01)
