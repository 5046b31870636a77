"""`extras.jsonl`, in which `export` keeps what a task's own files have no place for."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfr_helpers._support.problems import Problem
from tfr_helpers._support.text import read_text
from tfr_helpers.sample import Array, Sample
from tfr_helpers.sources.files import is_file
from tfr_helpers.sources.source import Source

_MALFORMED = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)


def with_exported_extras(source: Source, path: Path) -> Source:
    """Give the samples what the file says of them, if `path` is an export or a file in one."""
    folder = path.parent if path.is_file() else path
    if folder.name in ("annotations", "images"):
        folder = folder.parent
    file = folder / "extras.jsonl"
    if not is_file(file):
        return source
    try:
        lines = _lines_by_image(file)
        completed = {sample: _completed(sample, lines.get(os.path.abspath(str(sample.image)))) for sample in source}
    except _MALFORMED as error:
        return _noting(source, file, f"it is not as export writes it ({type(error).__name__}: {error})")

    splits = {split: [completed[sample] for sample in samples] for split, samples in source.splits.items()}
    for samples in list(splits.values()) or [list(completed.values())]:
        fullest = max(map(_parts, samples), key=len)
        if lacking := [sample for sample in samples if _parts(sample) != fullest]:
            return _noting(source, file, f"it lacks values for {lacking[0].where}")
    return replace(source, samples=list(completed.values()), splits=splits, version_1=source.version_1 or source)


def _noting(source: Source, file: Path, reason: str) -> Source:
    note = Problem(str(file), f"its values were not stored, since {reason}. Fix or remove the file.", "noted")
    return replace(source, problems=[*source.problems, note])


def _parts(sample: Sample) -> set[object]:
    """What a line can give to a sample."""
    pair_has_label = sample.target is not None and sample.boxes is not None and bool(sample.boxes.labels)
    return {*sample.extra, ("label", sample.label is not None), ("box_labels", pair_has_label)}


def _lines_by_image(file: Path) -> dict[str, dict[str, Any]]:
    images, lines = file.with_name("images"), {}
    by_split = file.with_name("masks").is_dir() and not file.with_name("annotations").is_dir()
    by_split = by_split and not is_file(file.with_name("pairs.csv"))  # only segmentation has a folder for each split
    for line in map(json.loads, filter(str.strip, read_text(file).split("\n"))):
        folder = images / line["split"] if by_split else images
        lines[os.path.abspath(folder / line["name"])] = line
    return lines


def _completed(sample: Sample, line: dict[str, Any] | None) -> Sample:
    if line is None:
        return sample
    types = line.get("types", {})
    values = {name: _array(value, types.get(name, {})) for name, value in line["extra"].items()}
    if "label" in values:
        sample = replace(sample, label=int(values.pop("label")))
    box_labels = values.pop("box_labels", None)
    if box_labels is not None and sample.boxes is not None:
        sample = replace(sample, boxes=replace(sample.boxes, labels=box_labels.tolist()))
    return replace(sample, extra={**sample.extra, **values})


def _array(value: Any, stated: dict[str, Any]) -> Array:
    array = np.array(value, stated.get("dtype"))
    if array.dtype.kind in "UO":
        texts = np.array(value, object)
        array = np.array([text.encode("utf-8", "surrogateescape") for text in texts.flat], object).reshape(texts.shape)
    return array.reshape(stated.get("shape", array.shape))
