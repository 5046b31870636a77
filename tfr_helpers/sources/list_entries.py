"""The rows of a list of images, each with the cells that hold its label."""

import re
from typing import NamedTuple

from tfr_helpers._support.problems import DataError, Problem, list_first
from tfr_helpers.sources.table import LABEL_COLUMNS, SPLIT_COLUMNS, Row, Table, column_key


class Entry(NamedTuple):
    table: Table
    row: Row
    split: str | None
    columns: list[int]  # those of the label

    @property
    def cells(self) -> list[str]:
        return [self.row.cell(column) for column in self.columns]

    @property
    def where(self) -> str:
        return self.table.where(self.row)


def entries_of(table: Table, columns: list[int]) -> list[Entry]:
    split_column = table.column(SPLIT_COLUMNS)
    return [Entry(table, row, table.split_for(row, split_column), columns) for row in table.rows]


def label_columns(table: Table, wanted: str | None, problems: list[Problem]) -> list[int]:
    path_column, split_column = table.path_column(), table.column(SPLIT_COLUMNS)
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
