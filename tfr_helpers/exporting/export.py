"""`export`: from records back to images and annotation files that `write` reads again."""

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfr_helpers import storage
from tfr_helpers._support.names import split_of, stem
from tfr_helpers._support.problems import DataError, Fault, PathLike, counted, local_path
from tfr_helpers._support.reports import Report, Table
from tfr_helpers.exporting.image_files import ImageFolder, safe_parts, write_mask
from tfr_helpers.images import masks
from tfr_helpers.records import sidecars, unpack
from tfr_helpers.records.example import Features
from tfr_helpers.records.layout import DIFFICULT, EXTRA, IS_CROWD, SOURCE_ID, Layout
from tfr_helpers.records.opening import RecordPaths, open_records
from tfr_helpers.sample import Array


@dataclass(frozen=True, repr=False)
class Exported(Report):
    """What `export` wrote: the number of examples, in `written`, and the `files` and folders at the top of `path`."""

    path: Path
    written: int
    files: list[str]
    notes: list[str]

    def _parts(self) -> list[str | Table]:
        return [f"Exported {counted(self.written, 'example')} to {self.path}: {', '.join(self.files)}.", *self.notes]


def export(
    path: RecordPaths,
    out: PathLike,
    split: str | None = None,
    *,
    shape: Sequence[int] | None = None,
    dtype: str | None = None,
) -> Exported:
    """Turn records back into files: `images/` with `labels.csv`, `masks/`, COCO `annotations/` or `pairs.csv`.

    Encoded images keep their bytes, and raw ones become PNG, or TIFF for floats. Whatever the task's files have no
    place for goes into `extras.jsonl`, which `write` does not read.

    Args:
        path: A file, a folder, a pattern, or a list of those.
        out: A new or empty folder.
        split: Export this split only.
        shape: For raw pixels that are stored without one: (height, width, channels), or (height, width).
        dtype: For raw pixels that are stored without one, if it is not "uint8".
    """
    found, out = open_records(path, split, shape, dtype), local_path(out)
    groups = found.by_split()
    for records in groups.values():
        records.require_readable()
    tasks = [records.layout.task for records in groups.values() if records.layout.task != "unlabelled"]
    with storage.new_place(out) as staged:
        writer = _Writer(staged, tasks[0] if tasks else "classification", found.classes)
        for name, records in groups.items():
            for file in records.files:
                for where, features in file.examples():
                    try:
                        writer.add(features, records.layout, name or "train")
                    except Fault as fault:
                        raise DataError(f"{where}: {fault} tfr verify --deep lists all such records.") from None
        writer.finish(found.manifest.coco_ids if found.manifest else None)
        files = sorted(entry.name + "/" * entry.is_dir() for entry in staged.iterdir())
    unknown = [name for name in groups if name and split_of(name) != name] if writer.task == "segmentation" else []
    notes = [
        f"The folders called {name} are not taken for a split when converting; pass them to write in a dict."
        for name in unknown
    ]
    return Exported(out, writer.count, files, notes)


class _Writer:
    def __init__(self, root: Path, task: str, classes: list[str]) -> None:
        self.root, self.task, self.classes, self.count = root, task, classes, 0
        self._folders: dict[str, ImageFolder] = {}
        self._rows: list[dict[str, Any]] = []
        self._coco: dict[str, dict[str, Any]] = {}
        self._image_ids: set[int] = set()
        root.mkdir()

    def add(self, features: Features, layout: Layout, split: str) -> None:
        place = "_".join(safe_parts(split)) if self.task == "segmentation" else ""
        folder = self._folders.setdefault(place, ImageFolder(self.root / "images" / place, paired=bool(place)))
        image = unpack.image(features, layout.image)
        name = folder.add(unpack.name(features, layout.image) or f"{self.count:06d}", image)
        size = unpack.size(image) if layout.boxes or self.task == "detection" else (0, 0)
        boxes = unpack.boxes(features, layout, size)[:, [1, 0, 3, 2]] * (size[::-1] * 2) if layout.boxes else None
        extras = {
            key.removeprefix(EXTRA): _plain(unpack.values(features, key, extra.kind), extra.shape)
            for key, extra in layout.extras.items()
        }
        if layout.label:
            extras["label"] = unpack.single(features, layout.label, "int64")
        if layout.mask:
            write_mask(self.root / "masks" / place / f"{stem(name)}.png", unpack.mask(features, layout.mask, layout))

        if self.task == "classification":
            row = {"filename": name, "label_id": extras.pop("label", ""), "split": split}
            further = layout.extras.get(EXTRA + "labels")
            if further and further.kind == "int64" and len(further.shape) == 1 and further.shape[0]:
                row |= {f"label{number}": label for number, label in enumerate(extras.pop("labels"), 2)}
            self._rows.append(row)
        elif self.task == "detection":
            self._add_coco(features, layout, split, name, size, boxes)
        elif self.task == "pairs" and layout.target:
            target_name = unpack.name(features, layout.target) or f"{self.count:06d}_target"
            target = folder.add(target_name, unpack.image(features, layout.target), share=True)
            corners = zip(
                ("x1", "y1", "x2", "y2"), [] if boxes is None else boxes.round(4).ravel().tolist(), strict=False
            )
            self._rows.append({"target": target, "search": name, **dict(corners), "split": split})
            extras |= {"box_labels": unpack.values(features, layout.box_labels, "int64")} if layout.box_labels else {}
        if extras:
            with open(self.root / "extras.jsonl", "a", encoding="utf-8") as file:
                file.write(json.dumps({"name": name, "split": split, "extra": extras}) + "\n")
        self.count += 1

    def _add_coco(
        self, features: Features, layout: Layout, split: str, name: str, size: tuple[int, int], boxes: Array | None
    ) -> None:
        document = self._coco.setdefault(split, {"info": {"split": split}, "images": []})
        stated = b"".join(unpack.values(features, SOURCE_ID, "bytes"))
        number = int(stated) if stated.isdigit() and len(stated) < 19 else self.count
        while number in self._image_ids:
            number += 10**6 + self.count
        self._image_ids.add(number)
        document["images"].append({"id": number, "file_name": name, "height": size[0], "width": size[1]})
        if boxes is None:
            return
        annotations = document.setdefault("annotations", [])
        lists = {"category_id": layout.box_labels, "iscrowd": IS_CROWD, "difficult": DIFFICULT}
        columns = {field: unpack.values(features, key, "int64") for field, key in lists.items()}
        instances = unpack.values(features, layout.box_masks, "bytes")
        for index, (x1, y1, x2, y2) in enumerate(boxes.round(4).tolist()):
            entry = {"id": len(annotations) + 1, "image_id": number, "category_id": 1, "iscrowd": 0}
            entry |= {field: column[index] for field, column in columns.items() if index < len(column)}
            width, height = round(x2 - x1, 4), round(y2 - y1, 4)
            segmentation = {"segmentation": _run_lengths(instances[index])} if index < len(instances) else {}
            annotations.append({**entry, "bbox": [x1, y1, width, height], "area": width * height, **segmentation})

    def finish(self, coco_ids: Sequence[int | None] | None) -> None:
        if self.classes and self.task != "detection":
            (self.root / "classes.txt").write_bytes(sidecars.labels(self.classes))
        if self._rows:
            with open(
                self.root / ("pairs.csv" if self.task == "pairs" else "labels.csv"), "w", encoding="utf-8", newline=""
            ) as file:
                table = csv.DictWriter(file, list(dict.fromkeys(column for row in self._rows for column in row)))
                table.writeheader()
                table.writerows(self._rows)
        annotations = [entry for document in self._coco.values() for entry in document.get("annotations", ())]
        numbers = sorted({*range(1, len(self.classes)), *(entry["category_id"] for entry in annotations)})
        names = {
            n: self.classes[n] if 0 <= n < len(self.classes) and (n or self.classes[0] != "background") else str(n)
            for n in numbers
        }
        # COCO's own ids come back if they keep the classes' order, from which converting numbers them again.
        own = [number for number in (coco_ids or [])[1:] if number is not None]
        ids = dict(zip(numbers, own if len(own) == len(numbers) and own == sorted(set(own)) else numbers, strict=True))
        for entry in annotations:
            entry["category_id"] = ids[entry["category_id"]]
        for split, document in self._coco.items():
            document["categories"] = [{"id": ids[n], "name": names[n]} for n in numbers]
            (self.root / "annotations").mkdir(exist_ok=True)
            (self.root / "annotations" / f"instances_{'_'.join(safe_parts(split))}.json").write_text(
                json.dumps(document)
            )


def _plain(values: list[Any], shape: Sequence[int | None]) -> Any:
    items = [value.decode(errors="backslashreplace") if isinstance(value, bytes) else value for value in values]
    return np.array(items, object).reshape([-1 if side is None else side for side in shape]).tolist() if items else []


def _run_lengths(data: bytes) -> dict[str, Any]:
    from pycocotools import mask as coco

    encoded = coco.encode(np.asfortranarray(masks.decode(data, strict=False).values > 0, np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}
