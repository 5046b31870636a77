"""Classes from list files and CSV tables."""

from collections import defaultdict
from collections.abc import Iterator

from tfr_helpers._support.problems import Fault, PathLike, Problem
from tfr_helpers.sample import Sample
from tfr_helpers.sources import list_classes
from tfr_helpers.sources.classes import Classes, class_file_in, given_classes, with_classes
from tfr_helpers.sources.extras_file import with_extras_file
from tfr_helpers.sources.files import existing
from tfr_helpers.sources.finder import Finder, image_root, stored_name
from tfr_helpers.sources.list_entries import entries_of, label_columns
from tfr_helpers.sources.source import Source, gather
from tfr_helpers.sources.table import LABEL_COLUMNS, Table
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
    list_classes.refuse_other_tasks(samples)
    problems += list_classes.doubts(path, samples)
    if path.is_dir() and (unlisted := len(finder.tree.images) - len({str(sample.image) for sample in samples})) > 0:
        problems.append(Problem(str(path), f"{unlisted:,} of its images are in no list, and were left out.", "noted"))
    names = given_classes(classes, encoding)
    if names is None and labels and (file := class_file_in(path if path.is_dir() else path.parent)):
        names = given_classes(file, encoding)
    headed_as_ids = any(
        table.column(LABEL_COLUMNS) == table.column(["classid", "labelid"]) is not None for table in tables
    )
    if list_classes.are_ids(samples, labels, None if headed_as_ids else names):
        groups = {split: [list_classes.with_id(sample) for sample in found] for split, found in groups.items()}
    return with_extras_file(with_classes(gather("list", path, groups, problems), names), path)


def _samples(
    table: Table, finder: Finder, label_column: str | None, problems: list[Problem]
) -> Iterator[tuple[str | None, Sample]]:
    path_column, entries = table.path_column(), entries_of(table, label_columns(table, label_column, problems))
    reader = list_classes.ClassReader(entries)
    for entry in entries:
        written = entry.row.cell(path_column)
        try:
            label, extra = reader.read(entry, written)
            image = finder.find(written, entry.split, table.near(finder))
            yield entry.split, Sample(image, stored_name(written), label, extra=extra, origin=entry.where)
        except Fault as fault:
            problems.append(Problem(entry.where, str(fault)))
