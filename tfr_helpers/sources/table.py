"""Rows and columns from text: CSV in every dialect, and lists parted by spaces."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tfr_helpers._support.names import fold, split_in, split_of, stem
from tfr_helpers._support.problems import DataError, Fault
from tfr_helpers._support.text import read_text, start_of
from tfr_helpers.images.formats import SUFFIXES, has_image_suffix
from tfr_helpers.sources.files import Tree, walk
from tfr_helpers.sources.finder import Finder
from tfr_helpers.sources.numbers import DECIMAL_COMMA, DECIMAL_POINT, EITHER, is_number

TABLE_SUFFIXES = (".txt", ".csv", ".tsv", ".lst", ".list")
PATH_COLUMNS = (
    *("filename", "filepath", "file", "path", "imagepath", "imgpath", "imagename", "imagefile", "image", "img"),
    *("fname", "imageid", "id", "name"),
)
LABEL_COLUMNS = (
    *("label", "labels", "class", "classname", "labelname", "category", "classid", "labelid", "categoryid"),
    *("target", "breed", "species"),
)
SPLIT_COLUMNS = ("split", "set", "subset")
_PATH_END = re.compile(rf"\.(?:{'|'.join(suffix[1:] for suffix in sorted(SUFFIXES))})(?=\s|$)", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]  # as written; empty if there is none
    rows: list[Row]
    delimiter: str
    split: str | None = None  # what the file's name or folder says

    @property
    def spaced(self) -> bool:
        """Parted by spaces, so that a name of several words is several cells."""
        return self.delimiter == " "

    def settle_decimal_marks(self, columns: Collection[int]) -> None:
        """One number such as 4,5 in these columns shows that they have decimal commas, and so what 1.024 means."""
        cells = [(row, column) for row in self.rows for column in columns]
        doubtful = [(row, column) for row, column in cells if EITHER.fullmatch(row.cell(column))]
        if not doubtful:
            return
        commas = any(DECIMAL_COMMA.fullmatch(row.cell(column)) for row, column in cells)
        points = any(DECIMAL_POINT.fullmatch(row.cell(column)) for row, column in cells)
        elsewhere = any(DECIMAL_COMMA.fullmatch(cell) for row in self.rows for cell in row.cells)
        if not elsewhere or (points and not commas):
            return
        # Another column may hold a list such as "1,2". It is believed only among semicolons, the comma's companions.
        if points or not (commas or self.delimiter == ";"):
            row, column = doubtful[0]
            cell = row.cell(column)
            raise DataError(
                f"{self.where(row)}: {cell} could be {cell.replace(',', '.')} or {re.sub('[.,]', '', cell)}, since "
                "the table has both decimal commas and points. Write all its numbers in one way."
            )
        for row, column in doubtful:
            row.cells[column] = row.cell(column).replace(".", "").replace(",", ".")

    def column(self, names: Collection[str]) -> int | None:
        """The column with the first of these names, whatever its case, spaces and punctuation."""
        keys = [column_key(cell) for cell in self.header]
        return next((keys.index(name) for name in names if name in keys), None)

    def path_columns(self) -> list[int]:
        """The columns that hold image files' names."""
        rows = self.rows[:50]
        columns = range(max((len(row.cells) for row in rows), default=0))
        return [c for c in columns if 2 * sum(has_image_suffix(row.cell(c)) for row in rows) > len(rows)]

    def path_column(self) -> int:
        named, by_content = self.column(PATH_COLUMNS), self.path_columns()
        return by_content[0] if by_content and named not in by_content else named or 0

    def where(self, row: Row) -> str:
        return f"{self.path}, line {row.line}"

    def near(self, finder: Finder) -> Path | None:
        """The table's own folder, where its paths may start, unless the images were said to be elsewhere."""
        return self.path.parent if finder.root in self.path.parents else None

    def split_for(self, row: Row, column: int | None) -> str | None:
        cell = row.cell(column)
        return ((split_of(cell) if cell.isalpha() else None) or cell) if cell else self.split


def column_key(cell: str) -> str:
    return re.sub(r"[\W_]+", "", fold(cell))


def read_table(path: Path, encoding: str | None, split: str | None = None) -> Table:
    """Read a table that names images, leaving out blank rows, comments and any title above the header."""
    text = read_text(path, encoding)
    delimiter = max(("\t", ";", ",", "|", " "), key=lambda delimiter: _fit(text[:20_000], delimiter))
    try:
        rows = list(_rows(text, delimiter))
    except csv.Error as error:
        raise DataError(f"{path}: this is no readable table ({error}). Look for a quote that is not closed.") from None
    margin = min((next(i for i, cell in enumerate(row.cells) if cell) for row in rows), default=0)
    rows = [Row(row.line, row.cells[margin:]) for row in rows] if margin else rows
    start = next((i for i, row in enumerate(rows[:50]) if any(map(has_image_suffix, row.cells))), None)
    above = rows[: 20 if start is None else start]
    named = [i for i, row in enumerate(above) if set(map(column_key, row.cells)) & {*PATH_COLUMNS, "target", "xmin"}]
    if not named and start and not any(map(is_number, above[-1].cells)) and delimiter != " ":
        named = [start - 1] if len(above[-1].cells) == len(rows[start].cells) > 1 else []
    if start is not None and delimiter == " ":  # a title may well have the word "image" in it
        named = [i for i in named if len(rows[i].cells) <= len(rows[start].cells)]
    if named:
        at = max(named, key=lambda i: (len(rows[i].cells), i))
        header = rows[at].cells
        return Table(path, header, [row for row in rows[at + 1 :] if row.cells != header], delimiter, split)
    # With no header, a line above the first image is a title unless it has the build of a row.
    first = next((i for i, row in enumerate(above) if start is None or len(row.cells) == len(rows[start].cells)), start)
    return Table(path, [], rows[first or 0 :], delimiter, split)


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    if delimiter == " ":
        lines = ((line, _split_on_spaces(content)) for line, content in enumerate(text.split("\n"), 1))
    else:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    for line, cells in lines:
        while cells and not cells[-1].strip(",;"):
            cells.pop()
        if (
            cells
            and delimiter != " "
            and any("\n" in cell and _PATH_END.search(cell.replace(delimiter, " ")) for cell in cells)
        ):
            raise csv.Error(f"a quoted cell that ends on line {line} runs over other rows")
        is_header = len(cells) > 1 and column_key("".join(cells[: 2 if cells[0] == "#" else 1])) in PATH_COLUMNS
        if cells and cells[0].startswith("#") and is_header:  # as numpy.savetxt writes one
            cells = cells[cells[0] == "#" and delimiter == " " :]
        elif (
            cells and cells[0].startswith("#") and (cells[0][1:2] in ("", " ") or not any(map(has_image_suffix, cells)))
        ):
            continue
        if cells:
            yield Row(line, cells)


def _split_on_spaces(line: str) -> list[str]:
    """A path runs to its image suffix, so that it may hold spaces."""
    cells, at = [], 0
    if '"' not in line:
        for end in _PATH_END.finditer(line):
            cells.append(line[at : end.end()].strip())
            at = end.end()
    return cells + [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', line[at:])]


def _fit(text: str, delimiter: str) -> tuple[int, int]:
    """How many rows a delimiter parts into an image's name and something more; then, how many it parts at all."""
    try:
        rows = [row.cells for row in islice(_rows(text, delimiter), 100) if len(row.cells) > 1]
    except csv.Error:
        return (len(text), 0) if text.count(delimiter) >= text.count("\n") > 0 else (0, 0)
    named = sum(any(map(has_image_suffix, cells)) for cells in rows)
    if delimiter == " " and not named and _PATH_END.search(text):
        return 0, len(text)  # one path a line
    return named, len(rows)


def table_files(tree: Tree) -> list[tuple[str, ...]]:
    """The text files that could list a folder's images: those at its top, or at the top of a split."""
    images = {(*parts[:-1], stem(parts[-1])) for parts in tree.images}
    return [
        parts
        for parts in tree.with_suffix(*TABLE_SUFFIXES)
        if (len(parts) == 1 or (len(parts) == 2 and split_of(parts[0])))
        and (*parts[:-1], stem(parts[-1])) not in images
        and not re.match(
            r"readme|licen[cs]e|source|credits|notes?\b|classes\.txt|sample_?submission", parts[-1].lower()
        )
    ]


def read_tables(path: Path, encoding: str | None, finder: Finder) -> list[Table]:
    """The table at `path`; or, in a folder, every table that names images."""
    if not path.is_dir():
        return [read_table(path, encoding)]
    tree = finder.tree if finder.root == path else walk(path)
    tables = []
    for parts in table_files(tree):
        if _may_name_images(tree.path(parts), finder):
            table = read_table(tree.path(parts), encoding, split_in(parts))
            if table.path_columns() or _names_stems(table, finder):
                tables.append(table)
    if {"train", "val"} <= {table.split for table in tables}:
        tables = [table for table in tables if table.split != "trainval"]
    return tables


def _may_name_images(path: Path, finder: Finder) -> bool:
    """A look that needs no encoding, so that a folder's unrelated text files cause no errors."""
    words = re.split(r"""[\s,;|"']+""", start_of(path, 20_000))
    return any(map(has_image_suffix, words)) or len(set(map(fold, words)) & finder.names()) > 1


def _names_stems(table: Table, finder: Finder) -> bool:
    """Whether the table names images without their suffixes, as competitions' tables do."""
    cells = [row.cell(table.path_column()) for row in table.rows[:20]]
    try:
        return 2 * sum(finder.find(cell, table.split).is_file() for cell in cells) > len(cells)
    except (Fault, OSError):
        return False
