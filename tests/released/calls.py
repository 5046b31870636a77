"""Calls of `write` whose results were frozen with the first release, commit 7817543.

`frozen.zip` holds the input files under `in/`, and the data set of each call under `out/`. Never make it again: a later
release must match these very sets. To pin more calls, freeze them with a released version into a zip of their own.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

import tfr_helpers as tfr

SPLIT = {"train": 0.7, "val": 0.3}


def ramp(number, height=12, width=16, dtype="uint8"):
    """Pixels from arithmetic, which no library's next version can change."""
    return ((np.arange(height * width * 3) * 3 + 17 * number) % 251).reshape(height, width, 3).astype(dtype)


def arrays(task, count=8):
    for n in range(count):
        region = ramp(n)[..., 0] > 120
        corners = [[1 + n, 2, 12, 9.5], [3, 1, 8, 7]]
        parts = {
            "classification": {"label": ("cat", "dog", "bête")[n % 3]},
            "ids": {"label": np.int64(n % 3)},
            "segmentation": {"mask": region * np.uint8(1 + n % 2)},
            "detection": {"boxes": tfr.Boxes(corners[: n % 3], ["dog", "cat"][: n % 3], frame=(12, 16))},
            "instances": {"boxes": tfr.Boxes(corners, [1, 2], masks=[region, ~region], is_crowd=[0, 1], difficult=[1, 0])},
            "pairs": {"boxes": tfr.Boxes(corners[:1]), "target": ramp(n, 4, 5), "target_name": f"t{n}"},
            "unlabelled": {},
        }  # fmt: skip
        yield tfr.Sample(ramp(n), **parts[task])


def with_extras(samples):
    for n, sample in enumerate(samples):
        extra = {
            "age": n,
            "weight": n / 3,
            "note": "é" * n,
            "blob": bytes([200, n]),
            "seen": n > 2,
            "grid": np.full((2, 3), n, np.int16),
            "points": np.ones((n % 3, 2)),
        }
        yield replace(sample, extra=extra)


def patients(sizes):
    for patient, size in enumerate(sizes):
        for n in range(size):
            yield tfr.Sample(ramp(patient + n, 2, 2), label=patient % 2, extra={"patient": patient})


def by_patient(sample):
    return sample.extra["patient"]


def as_bytes(folder):
    return (tfr.Sample(path.read_bytes(), path.name, path.parent.name) for path in sorted(Path(folder).glob("*/*")))


def large(count):
    return (tfr.Sample(np.full((2, 2, 3), n, np.uint8), label=n % 2) for n in range(count))


STORAGES = {
    "encoded": {},
    "raw": {"storage": "raw"},
    "gzip": {"storage": "raw", "compression": "gzip"},
    "zlib": {"compression": "zlib"},
}
TASKS = ("classification", "ids", "segmentation", "detection", "instances", "pairs", "unlabelled")
COLORS = {(0, 0, 0): "background", (255, 0, 0): "road", (0, 255, 0): "tree"}

# For each name: a function that gives the source, and the other arguments.
CALLS = {
    **{
        f"{task}_{storage}": (lambda task=task: arrays(task), {"split": SPLIT, **options})
        for task in TASKS
        for storage, options in STORAGES.items()
    },
    **{f"{task}_extras": (lambda task=task: with_extras(arrays(task)), {"shards": 2}) for task in TASKS},
    "equal_groups": (lambda: patients([3] * 10), {"split": SPLIT, "group": by_patient}),
    "unequal_groups": (lambda: patients(range(1, 12)), {"split": SPLIT, "group": by_patient, "seed": 5}),
    "groups_by_pixels": (lambda: arrays("ids", 12), {"split": SPLIT, "group": lambda s: int(s.image[0, 0, 0]) // 50}),
    "listed_twice": (lambda: "in/twice.txt", {"split": SPLIT}),
    "list_of_samples": (lambda: list(arrays("classification")), {"classes": ["dog", "cat", "bête", "unused"]}),
    "file_bytes": (lambda: as_bytes("in/pets"), {"max_side": 10}),
    "floats": (lambda: [tfr.Sample(ramp(n, dtype="float32")) for n in range(2)], {"storage": "raw"}),
    "shards_by_size": (lambda: large(8), {"storage": "raw", "size": (2600, 2600), "compression": "gzip"}),
    "by_split": (lambda: {"train": "in/pets", "test": arrays("unlabelled")}, {"split": SPLIT}),
    "folders": (lambda: "in/pets", {"split": SPLIT, "seed": 3, "shards": 3, "index": True}),
    "folders_sized": (lambda: "in/pets", {"size": (6, 8), "annotated_on": "upright"}),
    "folders_header": (lambda: "in/pets", {"check": "header"}),
    "list": (lambda: "in/list.txt", {}),
    "list_cp1252": (lambda: "in/cp1252.csv", {}),
    "list_gbk": (lambda: "in/gbk.csv", {}),
    "masks": (lambda: "in/grey", {"mask_255": "ignore"}),
    "masks_white": (lambda: "in/white", {}),
    "masks_colour": (lambda: tfr.from_masks("in/colour", colors=COLORS), {"split": SPLIT}),
    "masks_colour_once": (lambda: {"train": tfr.from_masks("in/colour", colors=COLORS), "val": "in/colour"}, {}),
    "voc": (lambda: "in/voc", {}),
    "coco": (lambda: "in/coco", {}),
    "coco_instances": (lambda: tfr.from_coco("in/coco", instance_masks=True), {}),
    "yolo": (lambda: "in/yolo", {}),
    "box_table": (lambda: "in/boxes.csv", {}),
    "pair_table": (lambda: "in/pairs.csv", {}),
    "exported_with_extras": (lambda: "in/exported", {}),
}
