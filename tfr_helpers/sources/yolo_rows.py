"""The rows of one YOLO label file."""

import re
from pathlib import Path

from tfr_helpers._support.limits import MAX_CLASSES, MAX_DOCUMENT_BYTES
from tfr_helpers._support.problems import DataError, Fault
from tfr_helpers._support.text import read_text, start_of
from tfr_helpers.sources.numbers import is_number, number


class BadLine(Fault):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def looks_like_labels(file: Path) -> bool:
    cells = start_of(file).strip().split("\n")[0].split()
    return len(cells) >= 5 and all(map(is_number, cells[:5]))


def read_labels(file: Path, keypoints: bool, names: list[str] | None) -> tuple[list[list[float]], list[int]]:
    corners, ids = [], []
    for line_number, line in enumerate(read_text(file, limit=MAX_DOCUMENT_BYTES).split("\n"), 1):
        cells = re.split(r"\s*;\s*|,?\s+" if re.search(r"[\s;]", line.strip()) else ",", line.strip(" \t,;"))
        if not cells[0] or cells[0].startswith("#"):
            continue
        try:
            label, *values = map(number, cells)
            if keypoints or len(values) == 5:  # a fifth is a confidence
                values = values[:4]
            if len(values) < 4 or len(values) % 2 or label % 1 or not 0 <= label < MAX_CLASSES - 1:
                raise Fault("expected a class number, then x, y, width and height. Fix or remove the line.")
            if max(values) > 2:
                raise Fault(f"{max(values):g} looks like pixels, and YOLO needs fractions. Divide by the image's size.")
        except Fault as fault:
            raise BadLine(str(fault), line_number) from None
        if names and label >= len(names):
            raise DataError(
                f"{file}, line {line_number}: class {label:g} is not one of 0 to {len(names) - 1}. Fix the line, or "
                "name every class with classes=."
            )
        corners.append(_corners(values))
        ids.append(int(label))
    return corners, ids


def _corners(values: list[float]) -> list[float]:
    if len(values) == 4:
        x, y, width, height = values
        return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    xs, ys = values[::2], values[1::2]  # a polygon
    return [min(xs), min(ys), max(xs), max(ys)]
