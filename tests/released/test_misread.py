"""The same `write` also does nothing where the first release misread the input, and is now corrected.

`misread.zip` holds each input under `in/`, and under `out/` what commit 7817543 wrote from it. Never make it again.
"""

import contextlib
import shutil
import zipfile

import pytest

import tfr_helpers as tfr
from tests.support import ROOT, cli, contents

ARCHIVE = ROOT / "tests/released/misread.zip"
NAMES = sorted({name.split("/")[1] for name in zipfile.ZipFile(ARCHIVE).namelist()} - {""})
RULE_IS_KEPT = ("coco_area", "coco_normalized")  # their fingerprints still match


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", NAMES)
def test_the_same_write_does_nothing_and_says_how_to_get_the_right_data_set(tmp_path, name):
    before = contents(tmp_path / "out")
    with contextlib.nullcontext() if name in RULE_IS_KEPT else pytest.warns(UserWarning, match="overwrite=True"):
        report = tfr.write(f"in/{name}", f"out/{name}")
    assert report.unchanged and contents(tmp_path / "out") == before
    assert len(list(tfr.read(f"out/{name}"))) == report.written


def test_the_same_command_does_nothing():
    done = cli("convert", "in/two_class_files", "out/two_class_files")
    assert (done.returncode, "already in" in done.stdout, "obj.names disagree" in done.stderr) == (0, True, True)


def test_overwriting_corrects_or_refuses():
    assert tfr.write("in/camvid", "out/camvid", overwrite=True).manifest.task == "segmentation"
    with pytest.raises(tfr.DataError, match="disagree"):
        tfr.write("in/two_class_files", "out/two_class_files", overwrite=True)


def test_other_settings_are_still_an_error():
    with pytest.raises(tfr.DataError, match="other settings"):
        tfr.write("in/camvid", "out/camvid", seed=1)
