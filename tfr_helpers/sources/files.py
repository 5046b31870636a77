"""Walking folders, comparing file names, and telling splits by them."""

import os
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from tfr_helpers._support.problems import DataError, PathLike, Problem, local_path
from tfr_helpers.images import formats
from tfr_helpers.records import manifest

Parts: TypeAlias = tuple[str, ...]

IMAGE_FOLDERS = ("images", "image", "imgs", "img", "jpegimages", "jpg", "jpeg", "png", "photos", "raw", "frames")
_CLUTTER = ("__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "lost+found", "icon\r")
_NO_IMAGES = (".txt", ".xml", ".json", ".csv", ".tsv", ".yaml", ".yml", ".md", ".py", ".tfrecord", ".zip")
_SPLITS = {"training": "train", "testing": "test"} | {
    name: name for name in ("train", "val", "valid", "validation", "dev", "eval", "test", "trainval")
}


def natural(text: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key under which 2 comes before 10."""
    pieces = re.split(r"([0-9]+)", text.casefold())
    return [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else p for i, p in enumerate(pieces)], text


def fold(name: str) -> str:
    """A file name without the differences that people do not see, and that Windows and macOS overlook."""
    if not name.isascii():  # under an ASCII locale, Python gives a UTF-8 name's bytes as surrogates
        with suppress(UnicodeError):
            name = name.encode("utf-8", "surrogateescape").decode()
    return unicodedata.normalize("NFKC", name).casefold().strip()


def stem(name: str) -> str:
    return os.path.splitext(name)[0]


def split_of(name: str) -> str | None:
    """The split that a name such as `val2017`, `seg_train` or `instances_test.json` stands for."""
    found = {_SPLITS[word] for word in re.findall(r"[a-z]+", name.lower()) if word in _SPLITS}
    return found.pop() if len(found) == 1 else None


def split_in(parts: Parts) -> str | None:
    """The split that the last telling part of a path stands for."""
    return next(filter(None, map(split_of, reversed(parts))), None)


def existing(path: PathLike) -> Path:
    found = local_path(path)
    if not os.path.exists(found):
        raise DataError(f"{found}: no such file or folder. Check the path; a relative one starts in {Path.cwd()}.")
    return found


@dataclass
class Tree:
    """The files below a folder, in natural order, as parts of their paths from it."""

    root: Path
    images: list[Parts] = field(default_factory=list)
    others: list[Parts] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def path(self, parts: Parts) -> Path:
        return self.root.joinpath(*parts)

    def with_suffix(self, *suffixes: str) -> list[Parts]:
        return [parts for parts in self.others if parts[-1].lower().endswith(suffixes)]


def walk(folder: PathLike) -> Tree:
    """List a folder, leaving out system clutter, link loops and data sets that this package wrote."""
    tree = Tree(existing(folder))
    if not tree.root.is_dir():
        raise DataError(f"{tree.root}: this is a file, and a folder is needed. Pass the folder that holds the images.")
    pending: list[tuple[Parts, tuple[str, ...]]] = [((), ())]
    while pending:
        parts, above = pending.pop()
        here = tree.path(parts)
        real = os.path.realpath(here)
        if any(Path(ancestor).is_relative_to(real) for ancestor in above):
            continue
        try:
            entries = sorted(os.scandir(here), key=lambda entry: natural(unicodedata.normalize("NFC", entry.name)))
        except OSError as error:
            tree.problems.append(Problem(str(here), f"the folder cannot be read ({error.strerror}). Check its rights."))
            continue
        written: tuple[str, ...] = ()
        if any(entry.name in (manifest.WORK, manifest.MANIFEST) for entry in entries) and (
            (here / manifest.WORK).is_dir() or manifest.is_ours(here)
        ):
            written = (manifest.MANIFEST, manifest.PROBLEMS, manifest.LABEL_MAP, "index")
        folders = []
        for entry in entries:
            if entry.name.startswith((".", "~$")) or entry.name.lower() in _CLUTTER or entry.name in written:
                continue
            if _is_folder(entry):
                folders.append(((*parts, entry.name), (*above, real)))
            else:
                (tree.images if _is_image(entry) else tree.others).append((*parts, entry.name))
        pending += reversed(folders)
    return tree


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def _is_image(entry: os.DirEntry[str]) -> bool:
    if formats.has_image_suffix(entry.name):
        return True
    try:
        if entry.name.lower().endswith(_NO_IMAGES) or not entry.is_file():
            return False
        with open(entry, "rb") as file:
            return formats.format_of(file.read(32)) is not None
    except OSError:
        return False
