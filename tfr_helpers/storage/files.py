"""Listing, opening and deleting record files."""

import glob
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from tfr_helpers._support.names import natural


def is_file(path: Path) -> bool:
    return path.is_file()


def is_folder(path: Path) -> bool:
    return path.is_dir()


def size_of(path: Path) -> int:
    return path.stat().st_size


def modified_at(path: Path) -> int:
    return path.stat().st_mtime_ns


def open_file(path: Path) -> BinaryIO:
    return open(path, "rb")


def read_bytes(path: Path, most: int = -1) -> bytes:
    with open_file(path) as file:
        return file.read(most)


def delete(path: Path) -> None:
    """Delete a file or a whole folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def make_folder(path: Path) -> None:
    path.mkdir(parents=True, exist_ok=True)


def move(path: Path, to: Path) -> None:
    os.replace(path, to)


def matching(folder: Path, pattern: str) -> list[Path]:
    """What a pattern matches inside a folder, whose own name is taken literally."""
    return sorted(folder.glob(pattern))


def expand(pattern: Path) -> list[Path]:
    """What a pattern matches, in natural order. The part of it that exists is taken literally, brackets and all."""
    root = next((parent for parent in pattern.parents if parent.is_dir()), Path())
    names = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)
    return [root / name for name in sorted(names, key=natural)]


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder from `root` down with the names of its files, in natural order and without hidden ones."""
    for folder, folders, names in os.walk(root):
        folders[:] = sorted((name for name in folders if not name.startswith((".", "__MACOSX"))), key=natural)
        yield Path(folder), sorted((name for name in names if not name.startswith(".")), key=natural)


def name_for_tensorflow(path: Path) -> bytes:
    """Absolute, because the current folder may change before a dataset is iterated."""
    return os.fsencode(path.absolute())
