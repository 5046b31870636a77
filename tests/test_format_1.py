"""Data sets of format 1, which every later release must keep opening. Never write `format_1/` again.

`expected.npz` has what went into them: the source pixels, and annotations worked out by hand.
"""

import numpy as np
import pytest

import tfr_helpers as tfr
from tests.support import ROOT, by_name

FROZEN = ROOT / "tests/format_1"


def test_a_frozen_data_set_opens_whole(task, storage):
    folder = FROZEN / f"{task}_{storage}"
    with np.load(FROZEN / "expected.npz") as arrays:
        expected = {key.removeprefix(f"{task} "): arrays[key] for key in arrays if key.startswith(task)}
    found = {
        f"{split} {name} {key}": value
        for split in ("train", "val")
        for name, example in by_name(folder, split).items()
        for key, value in example.items()
        if "name" not in key
    }
    flags = [found.pop(key) for key in list(found) if key.endswith(("is_crowd", "difficult"))]
    assert len(flags) == 6 * (task == "detection") and not any(map(np.any, flags))
    assert found.keys() | {"classes"} == expected.keys()
    for key, value in found.items():
        assert np.asarray(value) == pytest.approx(expected[key], abs=1e-6), key
    assert tfr.class_names(folder) == expected["classes"].tolist() and tfr.verify(folder, deep=True).ok
    assert len(list(tfr.batches(folder, size=(8, 8), batch_size=2))) == 2
