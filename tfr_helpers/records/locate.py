"""From a path and a split name to files that are ready to be read as one dataset."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tfr_helpers._support.problems import DataError, Fault, UsageError, list_first
from tfr_helpers.records import example, raw
from tfr_helpers.records.files import Found, RecordFile, RecordPaths, find
from tfr_helpers.records.layout import Layout
from tfr_helpers.records.recognise import black_and_white, recognise, require_readable
from tfr_helpers.records.stream import intact
from tfr_helpers.records.survey import Survey

_SURVEYED_RECORDS, _SURVEYED_BYTES = 10_000, 200_000_000


class Counted(NamedTuple):
    path: Path
    compression: str | None
    records: int
    size: int


@dataclass(frozen=True)
class Records:
    where: str
    files: list[Counted]
    layout: Layout

    def __len__(self) -> int:
        return sum(file.records for file in self.files)


def _counted(found: Found, file: RecordFile) -> Counted:
    if file.listed is None:
        compression = found.compression(file)
        records = sum(1 for _ in intact(file.path, compression, payloads=False))
        return Counted(file.path, compression, records, file.path.stat().st_size)
    if not file.path.is_file():
        raise DataError(f"{file.path}: this shard is in the manifest, but is missing. Copy or write it again.")
    if (size := file.path.stat().st_size) != file.listed.bytes:
        raise DataError(
            f"{file.path}: the shard has {size:,} bytes, but the manifest says {file.listed.bytes:,}. Copy or write it "
            "again, or save its intact records with tfr repair."
        )
    return Counted(file.path, found.compression(file), file.listed.records, size)


def _some_payloads(files: Sequence[Counted]) -> Iterator[bytes]:
    """All the records of a small data set, and the first of each file of a large one."""
    records, size = sum(file.records for file in files), sum(file.size for file in files)
    share = min(1, _SURVEYED_RECORDS / max(records, 1), _SURVEYED_BYTES / max(size, 1))
    for file in files:
        for record in islice(intact(file.path, file.compression), math.ceil(share * file.records)):
            yield record.payload


def _sample(files: Sequence[Counted]) -> Survey:
    survey = Survey()
    for payload in _some_payloads(files):
        survey.add(payload)
    survey.complete = survey.records == sum(file.records for file in files)
    return survey


def open_records(
    path: RecordPaths, split: str | None, shape: Sequence[int] | None = None, dtype: str | None = None
) -> Records:
    found = find(path)
    chosen = found.of_split(split)
    files = [_counted(found, file) for file in chosen]
    if found.manifest:
        layouts = [found.manifest.layout_of(name) for name in dict.fromkeys(str(file.split) for file in chosen)]
        if any(layout != layouts[0] for layout in layouts):
            raise UsageError(
                f"{found.where}: its splits hold different things. Choose one of {list_first(found.splits)}."
            )
        return Records(found.where, files, layouts[0])

    survey = _sample(files)
    try:
        layout = recognise(survey, shape, dtype)
        require_readable(layout, survey)
    except Fault as fault:
        raise DataError(f"{found.where}: {fault}") from None
    if layout.mask and not layout.mask.raw:  # the first few masks may all be background
        parsed = filter(None, map(example.parse, _some_payloads(files)))
        layout = replace(layout, white_is_foreground=black_and_white((one.features for one in parsed), layout.mask.key))
    for doubt in (*found.gaps(), *(f"{found.where}: {doubt}" for doubt in swapped_sizes(layout, survey))):
        warnings.warn(doubt, stacklevel=3)
    return Records(found.where, files, layout)


def swapped_sizes(layout: Layout, survey: Survey) -> list[str]:
    return [
        f"the height and width of {image.key!r} are probably swapped, so that its pictures come out scrambled."
        for image in (layout.image, layout.target)
        if image and image.raw
        if 2 * sum(raw.likely_swapped(raw.pixels_of(features, image)) for features in survey.kept) > len(survey.kept)
    ]


def count(path: RecordPaths, split: str | None = None) -> int:
    """The number of records in one split, or in all. Without a manifest, the files are walked to count them."""
    found = find(path)
    return sum(_counted(found, file).records for file in found.of_split(split))


def class_names(path: RecordPaths) -> list[str]:
    """The class names, such that `class_names(path)[id]` names an id.

    They come from the manifest, a label file beside the records, or names in the first records; else the list is empty.
    """
    found = find(path)
    if (classes := found.classes()) or found.manifest:
        return classes
    return names_in_records(_sample([_counted(found, file) for file in found.files]))


def names_in_records(survey: Survey) -> list[str]:
    names = {number: text for number, text in survey.texts.items() if 0 <= number < 100_000}
    return [names.get(number, str(number)) for number in range(max(names, default=-1) + 1)]
