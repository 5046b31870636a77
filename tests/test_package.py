import inspect
import re

import pytest

import tfr_helpers as tfr
from tests.support import ROOT, python
from tfr_helpers import course


def test_writing_and_the_tools_leave_tensorflow_and_the_environment_alone(pets, tmp_path):
    code = """
import os, sys
before = dict(os.environ)
import tfr_helpers as tfr
tfr.write("pets", "out")
tfr.write("pets", "out", update=True, shards=2)
tfr.repair("out", "repaired"), tfr.export("out", "files"), tfr.recipe("out"), tfr.class_names("out")
print(tfr.count("out"), tfr.inspect("out").records, tfr.verify("out").records)
print("tensorflow" in sys.modules, before == dict(os.environ))
"""
    assert python(code, cwd=tmp_path).split() == ["20", "20", "20", "False", "True"]


PUBLIC = [getattr(module, name) for module in (tfr, course) for name in module.__all__]


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_a_docstring_starts_with_a_sentence_and_describes_exactly_the_arguments(public):
    """A dataclass with no docstring gets its signature as one, which is no sentence."""
    summary = public.__doc__.split("\n\n")[0]
    assert re.fullmatch(r"[A-Z].* .*\.", summary, re.DOTALL) and not summary.startswith(f"{public.__name__}(")
    if inspect.isclass(public) and issubclass(public, Exception):
        return
    arguments = list(inspect.signature(public).parameters)
    listed = re.findall(r"^    (\w+): \S", inspect.getdoc(public).partition("\nArgs:\n")[2], re.MULTILINE)
    if listed:
        assert sorted(listed) == sorted(arguments)
    else:
        assert [name for name in arguments if not re.search(rf"\b{name}\b", public.__doc__)] == []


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
