"""The rows of YOLO's label files: a class, and then a box, a polygon, or a box with keypoints."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tfr_helpers._support.limits import MAX_CLASSES, MAX_DOCUMENT_BYTES
from tfr_helpers._support.problems import Fault
from tfr_helpers._support.text import read_text, start_of
from tfr_helpers.sources.numbers import is_number, number

SIXTH_NUMBER = "a sixth number was not stored, as a confidence or a track. If it is an angle, the box is unturned."
KEYPOINTS = "the keypoints were not stored. Lesson 15 shows how a Sample keeps such values as extras."
POLYGONS = "the outlines of polygons, whose boxes were kept"


class BadLine(Fault):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


class Row(NamedTuple):
    line: int
    label: int
    values: list[float]  # four for a box, or else a polygon's
    dropped: str = ""  # the note on any further values
    read_anew: bool = False

    @property
    def corners(self) -> list[float]:
        if len(self.values) == 4:
            x, y, width, height = self.values
            return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        xs, ys = self.values[::2], self.values[1::2]
        return [min(xs), min(ys), max(xs), max(ys)]


def looks_like_labels(file: Path) -> bool:
    return _is_plain_row(_first_line(file))


def _is_plain_row(line: str) -> bool:
    cells = line.split()
    return len(cells) >= 5 and all(map(is_number, cells[:5]))


def looks_like_labels_with_commas(file: Path) -> bool:
    return _is_row_with_commas(_first_line(file))


def _is_row_with_commas(line: str) -> bool:
    """Many other files have rows of numbers with commas, so these must be a class and normalized coordinates."""
    cells = _cells(line)
    if len(cells) < 5 or not cells[0].isdigit() or not all(map(is_number, cells)):
        return False
    return not _is_plain_row(line) and all(abs(float(cell.replace(",", "."))) <= 1 for cell in cells[1:5])


def _first_line(file: Path) -> str:
    return (start_of(file).strip().splitlines() or [""])[0]


def _cells(line: str) -> list[str]:
    return re.split(r"\s*;\s*|,?\s+" if re.search(r"[\s;]", line.strip()) else ",", line.strip(" \t,;"))


def read_rows(file: Path, has_keypoints: bool) -> list[Row]:
    rows: list[Row] = []
    for line, text in enumerate(read_text(file, limit=MAX_DOCUMENT_BYTES).split("\n"), 1):
        cells = _cells(text)
        if cells[0] and not cells[0].startswith("#"):
            try:
                row = _row(line, cells, has_keypoints)
                rows.append(row._replace(read_anew=True) if not rows and _is_row_with_commas(text) else row)
            except Fault as fault:
                raise BadLine(str(fault), line) from None
    return rows


def _row(line: int, cells: list[str], has_keypoints: bool) -> Row:
    label, *values = map(number, cells)
    shows_keypoints = not has_keypoints and _has_visibility_flags(values)
    dropped = ""
    if len(values) > 4 and (has_keypoints or shows_keypoints):
        values, dropped = values[:4], KEYPOINTS
    elif len(values) == 5:
        values, dropped = values[:4], SIXTH_NUMBER
    if len(values) < 4 or len(values) % 2 or label % 1 or not 0 <= label < MAX_CLASSES - 1:
        raise Fault("expected a class number, then x, y, width and height. Fix or remove the line.")
    if max(values) > 2:
        raise Fault(f"{max(values):g} looks like pixels, and YOLO's boxes are normalized. Divide by the image's size.")
    return Row(line, int(label), values, dropped, read_anew=shows_keypoints)


def _has_visibility_flags(values: list[float]) -> bool:
    """Every third value after the box is 0, 1 or 2. A polygon along an edge has 0 and 1 too, but never 2."""
    points = values[4:]
    flags = set(points[2::3])
    if not points or len(points) % 3 or not flags <= {0, 1, 2}:
        return False
    return 2 in flags or len(points) % 2 == 1 or not any(points)


def could_be_keypoints(rows: Sequence[Row]) -> bool:
    """Polygons differ in their number of points, and their first four numbers make no box around the others."""
    if len({len(row.values) for row in rows}) != 1 or len(rows[0].values) == 4:
        return False
    for row in rows:
        left, top, right, bottom = row._replace(values=row.values[:4]).corners
        points = [point for point in zip(row.values[4::2], row.values[5::2], strict=True) if any(point)]
        if not all(left - 0.02 <= x <= right + 0.02 and top - 0.02 <= y <= bottom + 0.02 for x, y in points):
            return False
    return True
