"""Data sets of format 2, which every later release must keep opening. Never write `format_2/` again.

`format_2/in` has the input. Image n is a flat picture of the grey level 20 n.
"""

import json
import shutil

import numpy as np
import pytest

import tfr_helpers as tfr
from tests.support import ROOT, by_name, contents

FROZEN = ROOT / "tests/format_2"
SPLIT = {"train": 0.5, "val": 0.5}
TAGS = [[0, 1], [1], [], [0, 1, 2], [2], [1, 2]]
NUMBERS = [[1.5, -2], [30, 0], [0.25, 1e6], [7, 7], [-1, 3], [64, 0.5]]

# name: the arguments of from_list, those of write, and each image's label
SETS = {
    "tags": ({"label_column": "tags", "label_mode": "tags", "extras": ["age"]}, {"split": SPLIT}, TAGS),
    "number": (
        {"label_column": "x", "label_mode": "number", "extras": ["patient"]},
        {"split": SPLIT, "group": "patient", "storage": "raw", "compression": "gzip"},
        [x for x, _ in NUMBERS],
    ),
    "numbers": ({"label_column": ["x", "y"], "label_mode": "number"}, {"split": ["fold1", "fold2"]}, NUMBERS),
    "updated": ({"label_column": "tags", "label_mode": "tags"}, {"split": SPLIT, "update": True}, TAGS),
}


@pytest.mark.parametrize("name", SETS)
def test_a_frozen_data_set_opens_whole(name):
    folder, labels = FROZEN / name, SETS[name][2]
    assert json.loads((folder / "manifest.json").read_bytes())["format_version"] == 2
    found = by_name(folder)
    assert len(found) == 6
    for n, label in enumerate(labels):
        assert found[f"{n}.png"]["label"].tolist() == label
        np.testing.assert_array_equal(found[f"{n}.png"]["image"], np.full((6, 8, 3), 20 * n))
    assert tfr.class_names(folder) == (["haze", "road", "sea"] if labels is TAGS else [])
    assert tfr.verify(folder, deep=True).ok and len(list(tfr.batches(folder, batch_size=4))) == 2


def test_frozen_extras_keep_their_values_and_their_empty_cells():
    ages = [example["age"] for _, example in sorted(by_name(FROZEN / "tags").items())]
    np.testing.assert_array_equal(ages, [40, np.nan, 42, 43, 44, 45])


@pytest.mark.parametrize("name", SETS)
def test_the_same_write_does_nothing(name, tmp_path):
    shutil.copytree(FROZEN, tmp_path, dirs_exist_ok=True)
    reading, writing, _ = SETS[name]
    assert tfr.write(tfr.from_list(tmp_path / "in/table.csv", **reading), tmp_path / name, **writing).unchanged
    assert contents(tmp_path / name) == contents(FROZEN / name)


def test_a_sample_that_was_removed_returns_to_its_split(tmp_path):
    """6.png left the updated set from val."""
    shutil.copytree(FROZEN, tmp_path, dirs_exist_ok=True)
    source = tfr.from_list(tmp_path / "in/earlier.csv", label_column="tags", label_mode="tags")
    tfr.write(source, tmp_path / "updated", split=SPLIT, update=True)
    assert "6.png" in by_name(tmp_path / "updated", "val")
