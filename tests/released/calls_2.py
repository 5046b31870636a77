"""Calls of `write` whose results were frozen with the second release, commit 2b46c39.

`frozen_2.zip` holds the input files under `in/`, the data set of each call under `out/`, what that release read from
each in `read.json`, and under `lesson/` what a learner's lesson left. Never make it again.
"""

from dataclasses import replace

import numpy as np

import tfr_helpers as tfr
from tests.released import calls
from tests.released.calls import SPLIT, arrays, patients, ramp

FOLDS = ["fold1", "fold2", "fold3"]


def labelled(label_of, count=24):
    """Two photos of each patient."""
    return [tfr.Sample(ramp(n, 4, 5), f"{n}.png", label_of(n), extra={"patient": n // 2}) for n in range(count)]


def tags(n):
    return [tag for bit, tag in enumerate(("haze", "road", "sea")) if n >> bit & 1]


def age(n):
    return 20 + n // 2 * 7 % 60 + 0.5


def pet(n):
    return ("cat", "dog", "dog")[n % 3] if n < 24 else "ant"


def table(**options):
    return tfr.from_list("in/visits.csv", **options)


def with_areas(samples):
    return [replace(sample, boxes=replace(sample.boxes, areas=[30.5, 12])) for sample in samples]


TAGS, NUMBER = {"label_mode": "tags"}, {"label_mode": "number"}
GROUPED = {"split": SPLIT, "group": "patient"}

# For each name: a function that gives the source, and the other arguments.
CALLS = {
    **calls.CALLS,
    "tags": (lambda: labelled(tags), {"split": SPLIT, **TAGS}),
    "tags_in_folds": (lambda: labelled(tags), {"split": FOLDS, **TAGS}),
    "tags_in_groups": (lambda: labelled(tags), GROUPED | TAGS),
    "number": (lambda: labelled(age), {"split": SPLIT, **NUMBER}),
    "numbers": (lambda: labelled(lambda n: [age(n), -n]), {"split": SPLIT, "storage": "raw", **NUMBER}),
    "number_in_folds": (lambda: labelled(age), {"split": FOLDS, **NUMBER}),
    "number_in_groups": (lambda: labelled(age, 60), GROUPED | NUMBER),
    "number_in_grouped_folds": (lambda: labelled(age, 60), {"split": FOLDS, "group": "patient", **NUMBER}),
    "folds": (lambda: "in/pets", {"split": FOLDS, "seed": 2}),
    "small_classes": (lambda: labelled(lambda n: f"class {n // 2}"), {"split": SPLIT}),
    "groups_by_name": (lambda: labelled(pet), GROUPED),
    "grouped_folds": (lambda: patients(range(1, 9)), {"split": FOLDS, "group": "patient"}),
    "areas": (lambda: with_areas(arrays("instances")), {}),
    "table_grouped": (lambda: "in/visits.csv", GROUPED),
    "table_tags": (lambda: table(label_column="tags", **TAGS), {"split": SPLIT}),
    "table_numbers": (lambda: table(label_column=["age", "weight"], **NUMBER), {"split": FOLDS}),
    "table_extras": (lambda: table(extras=["patient", "age", "weight", "tags"]), {}),
    "table_extras_like_numbers": (lambda: table(extras=["visit"]), {}),
    "yolo_pose": (lambda: "in/pose", {}),
    "yolo_polygons": (lambda: "in/polygons", {}),
    "updated": (lambda: labelled(pet, 28)[3:], {"split": SPLIT, "update": True}),
    "updated_groups": (lambda: labelled(pet, 28)[3:], {**GROUPED, "size": (3, 4), "index": True, "update": True}),
    "updated_folds": (lambda: labelled(age, 28)[3:], {"split": FOLDS, "update": True, **NUMBER}),
}
# What the updated sets were first written from, with the same arguments.
BEFORE_THE_UPDATE = {"updated": labelled(pet), "updated_groups": labelled(pet), "updated_folds": labelled(age)}


def outline(path):
    """The classes, and of each record that `read` gives, each value's type, shape and a checksum of its content."""

    def describe(value):
        value = np.asarray(value)
        if value.dtype.kind in "SO":
            return repr(value.tolist())
        weighted = np.nan_to_num(value.astype(float)).ravel() @ np.arange(1, value.size + 1)
        return f"{value.dtype} {value.shape} {weighted:.8g}"

    splits = {split: tfr.read(path, split).as_numpy_iterator() for split in tfr.inspect(path).splits}
    records = {
        split: [{key: describe(value) for key, value in example.items()} for example in examples]
        for split, examples in splits.items()
    }
    return {"classes": tfr.class_names(path), "records": records}
