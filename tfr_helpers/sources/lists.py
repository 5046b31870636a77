"""Classes from list files and CSV tables."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tfr_helpers._support.problems import DataError, Fault, PathLike, Problem, list_first
from tfr_helpers.class_lists import class_name
from tfr_helpers.images.formats import has_image_suffix
from tfr_helpers.sample import Label, Sample
from tfr_helpers.sources.classes import Classes, class_file_in, given_classes, with_classes
from tfr_helpers.sources.extras_file import with_extras_file
from tfr_helpers.sources.files import existing
from tfr_helpers.sources.finder import Finder, image_root, stored_name
from tfr_helpers.sources.numbers import is_number
from tfr_helpers.sources.source import Source, gather
from tfr_helpers.sources.table import LABEL_COLUMNS, SPLIT_COLUMNS, Row, Table, column_key
from tfr_helpers.sources.table_files import read_tables


def from_list(
    path: PathLike,
    images: PathLike | None = None,
    *,
    classes: Classes = None,
    label_column: str | None = None,
    encoding: str | None = None,
) -> Source:
    """Read lines such as `a.jpg 3`, `a.jpg cat`, `a.jpg 0 2` or `a.jpg nnyn`, or a CSV table with a header.

    Whole numbers are kept as ids. Label columns after the first become the extra `labels`. A list of paths alone is
    unlabelled.

    Args:
        path: The list; or a folder with lists such as `train.txt` and `val.txt`, which become splits.
        images: The folder that the paths start from. The default is the list's own.
        classes: The class names in the order of their ids, or a file of them. For ids, the default is a
            `classes.txt` beside the list.
        label_column: The header of the column to take, if the table has several that could be the label.
        encoding: The text encoding, for when it cannot be told.
    """
    path = existing(path)
    finder = Finder(image_root(path, images))
    groups: dict[str | None, list[Sample]] = defaultdict(list)
    problems: list[Problem] = []
    tables = read_tables(path, encoding, finder)
    for table in tables:
        for split, sample in _samples(table, finder, label_column, problems):
            groups[split].append(sample)

    samples = [sample for found in groups.values() for sample in found]
    labels = {str(sample.label) for sample in samples if sample.label is not None}
    _refuse_other_tasks(samples)
    problems += _doubts(path, samples, finder)
    names = given_classes(classes, encoding)
    if names is None and labels and (file := class_file_in(path if path.is_dir() else path.parent)):
        names = given_classes(file, encoding)
    headed_as_ids = any(
        table.column(LABEL_COLUMNS) == table.column(["classid", "labelid"]) is not None for table in tables
    )
    if _are_ids(samples, labels, None if headed_as_ids else names):
        groups = {split: [_with_id(sample) for sample in found] for split, found in groups.items()}
    return with_extras_file(with_classes(gather("list", path, groups, problems), names), path)


def _refuse_other_tasks(samples: list[Sample]) -> None:
    for what, fits, fix in (
        ("an image's name", has_image_suffix, "For masks, pass their folder with --masks, or use from_masks"),
        (
            "a box",
            re.compile(r"\[?(-?[0-9.]+, ?){3,}-?[0-9.]+").match,
            "Give each box a row, headed xmin, ymin, xmax, ymax",
        ),
    ):
        if 2 * len(odd := [sample for sample in samples if fits(str(sample.label))]) > len(samples):
            raise DataError(f"{odd[0].origin}: the label {odd[0].label!r} is {what}, not a class. {fix}.")


def _doubts(path: Path, samples: list[Sample], finder: Finder) -> list[Problem]:
    """What is allowed, but is more often a sign that the list means something else."""
    labelled = [sample for sample in samples if sample.label is not None]
    labels, images = {sample.label for sample in labelled}, {str(sample.image) for sample in samples}
    rows = [[str(sample.label), *map(str, sample.extra.get("labels", ()))] for sample in labelled]
    doubts = []
    if len(labels) > max(9, 0.9 * len(labelled)):
        doubts.append("nearly every row has a label of its own. Is that column really the class?")
    if len({(str(sample.image), sample.label) for sample in samples}) > len(images):
        doubts.append("an image is listed with different labels, and was stored once for each.")
    if labels & {"NaN", "nan", "NA", "N/A", "null", "NULL"}:
        doubts.append("a label such as NaN or null became a class. Remove those rows if it means that there is none.")
    if rows and all(len(row) > 2 and sorted(row) == ["0"] * (len(row) - 1) + ["1"] for row in rows):
        doubts.append(
            "the label columns look one-hot, but the first was taken as the id. Write each row's id, or nnyn."
        )
    if path.is_dir() and (unlisted := len(finder.tree.images) - len(images)) > 0:
        doubts.append(f"{unlisted:,} of its images are in no list, and were left out.")
    return [Problem(str(path), doubt, "noted") for doubt in doubts]


def _samples(
    table: Table, finder: Finder, label_column: str | None, problems: list[Problem]
) -> Iterator[tuple[str | None, Sample]]:
    path_column, split_column = table.path_column(), table.column(SPLIT_COLUMNS)
    columns = _label_columns(table, path_column, split_column, label_column, problems)
    cells = [_label_cells(table, row, columns) for row in table.rows]
    with_flags = [found for found in cells if found and re.fullmatch("[ynm]{2,}", found[0], re.IGNORECASE)]
    flagged = 2 * len(with_flags) > len(cells)  # labels such as nnyn
    lengths = [len(found[0]) if flagged else len(found) for found in cells if found]
    usual = max(set(lengths), key=lengths.count, default=0)
    labelled = {table.split_for(row, split_column) for row, found in zip(table.rows, cells, strict=True) if found}
    for row, found in zip(table.rows, cells, strict=True):
        split, written = table.split_for(row, split_column), row.cell(path_column)
        try:
            if split in labelled and not (found and found[0]):
                raise Fault(f"{written} has no label, while other rows have. Add it, or list the image in a test list.")
            label: Label | None = class_name(found[0]) if found else None
            if found and flagged:
                label = _position_of_yes(found[0], usual)
            elif found and len(found) != usual:
                raise Fault(f"the row has {len(found)} labels, and most have {usual}. Fix or remove it.")
            extra = {"labels": [_integer(cell) for cell in found[1:]]} if found[1:] else {}
            image = finder.find(written, split, table.near(finder))
            yield split, Sample(image, stored_name(written), label, extra=extra, origin=table.where(row))
        except Fault as fault:
            problems.append(Problem(table.where(row), str(fault)))


def _label_columns(
    table: Table, path_column: int, split_column: int | None, wanted: str | None, problems: list[Problem]
) -> list[int]:
    width = len(table.header) or max((len(row.cells) for row in table.rows), default=0)
    others = [column for column in range(width) if column not in (path_column, split_column)]
    if not table.header and wanted is None:
        return others
    others = [column for column in others if table.header and table.header[column]]  # pandas's index has no name
    first = table.column([column_key(wanted)] if wanted else LABEL_COLUMNS)
    numbered = [c for c in others if re.fullmatch(r"(label|class)\d+", column_key(table.header[c]))]
    if first is None and wanted is None and (numbered or len(others) < 2):
        return numbered or others
    if first is None:
        raise DataError(
            f"{table.path}: cannot tell which of the columns {list_first(table.header)} is the label. "
            "Head it 'label', or name it with label_column= (--label-column). One-hot columns must "
            "be made one column first."
        )
    columns = [first, *(column for column in numbered if column != first)]
    if unused := [table.header[column] for column in others if column not in columns]:
        message = f"the label is the column {table.header[first]!r}; {list_first(unused)} was not stored."
        problems.append(Problem(str(table.path), message, "noted"))
    return columns


def _label_cells(table: Table, row: Row, columns: list[int]) -> list[str]:
    if table.spaced and len(columns) <= len(table.header) <= 2:
        columns = list(range(1, len(row.cells)))
    cells = [row.cells[column] for column in columns if column < len(row.cells)]
    if not table.spaced and table.header and len(row.cells) > len(table.header):
        cells += row.cells[len(table.header) :]  # so that the row is named, not cut short
    if table.spaced and cells and not is_number(cells[0]):
        return [" ".join(cells)]  # a name of several words
    return cells if any(cells) else []


def _position_of_yes(flags: str, length: int) -> int:
    if not re.fullmatch("[nm]*y[nm]*", flags.lower()) or len(flags) != length:
        raise Fault(f"{flags!r} should be {length} letters with exactly one y. Fix or remove the line.")
    return flags.lower().index("y")


def _integer(cell: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,18}([.,]0*)?", cell):
        raise Fault(f"label {cell[:40]!r} is not a whole number. Fix the line; other values need Sample(extra=).")
    return int(re.split("[.,]", cell)[0])


def _are_ids(samples: list[Sample], labels: set[str], names: list[str] | None) -> bool:
    """Numbers are ids, unless the class list has every one of them as a name."""
    written = [sample for sample in samples if isinstance(sample.label, str)]
    numbers = sum(is_number(str(sample.label)) for sample in written)
    return 2 * numbers >= len(written) > 0 and not (names and labels <= set(names))


def _with_id(sample: Sample) -> Sample:
    try:
        return replace(sample, label=_integer(sample.label)) if isinstance(sample.label, str) else sample
    except Fault:
        raise DataError(
            f"{sample.origin}: label {sample.label!r} is not a whole number, though most labels are numbers. "
            "Fix the line; or, if the labels are all names, list them with classes=."
        ) from None
