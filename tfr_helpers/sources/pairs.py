"""Tracking pairs: a target image, a search image, and where the target is in the search image."""

from collections import defaultdict

from tfr_helpers._support.problems import DataError, Fault, PathLike, Problem, list_first
from tfr_helpers.sample import Boxes, Sample
from tfr_helpers.sources.classes import Classes, with_classes
from tfr_helpers.sources.files import existing
from tfr_helpers.sources.finder import Finder, image_root, stored_name
from tfr_helpers.sources.source import Source, gather
from tfr_helpers.sources.table import SPLIT_COLUMNS, Table, number, read_tables

_COLUMNS = (
    ("target", "targetpath", "targetimage", "template"),
    ("search", "searchpath", "searchimage"),
    ("x1", "xmin", "left"),
    ("y1", "ymin", "top"),
    ("x2", "xmax", "right"),
    ("y2", "ymax", "bottom"),
)


def from_pairs(
    path: PathLike, images: PathLike | None = None, *, classes: Classes = None, encoding: str | None = None
) -> Source:
    """Read `target,search,x1,y1,x2,y2` rows, with or without a header. The box is in the search image's pixels.

    An invalid row is named with its line, and counted as skipped.

    Args:
        path: The table; or a folder with tables such as `train.csv` and `val.csv`, which become splits.
        images: The folder that the paths start from. The default is the table's own.
        classes: Names to keep with the data set. The pairs themselves have no class.
        encoding: The text encoding, for when it cannot be told.
    """
    path = existing(path)
    finder = Finder(image_root(path, images))
    groups: dict[str | None, list[Sample]] = defaultdict(list)
    problems: list[Problem] = []
    for table in read_tables(path, encoding, finder):
        columns, split_column = _columns(table), table.column(SPLIT_COLUMNS)
        for row in table.rows:
            split = table.split_for(row, split_column)
            try:
                if not max(columns) < len(row.cells) <= (len(table.header) or 6):
                    raise Fault(f"the row has {len(row.cells)} cells, not target,search,x1,y1,x2,y2. Fix or remove it.")
                target, search, *box = (row.cell(column) for column in columns)
                sample = Sample(
                    finder.find(search, split, table.near(finder)),
                    stored_name(search),
                    boxes=Boxes([[number(cell) for cell in box]]),
                    target=finder.find(target, split, table.near(finder)),
                    target_name=stored_name(target),
                    origin=table.where(row),
                )
                groups[split].append(sample)
            except Fault as fault:
                problems.append(Problem(table.where(row), str(fault)))
    return with_classes(gather("pairs", path, groups, problems), classes, encoding)


def _columns(table: Table) -> list[int]:
    columns = [column for column in map(table.column, _COLUMNS) if column is not None]
    if table.header and len(columns) < 6:
        raise DataError(
            f"{table.path}: its columns are {list_first(table.header)}. Head them target,search,x1,y1,x2,y2."
        )
    return columns or list(range(6))
