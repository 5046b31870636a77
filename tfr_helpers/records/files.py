"""Which files a path stands for, and the manifest, splits and class names that go with them."""

import filecmp
import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from tfr_helpers._support.names import natural, split_of
from tfr_helpers._support.problems import DataError, PathLike, UsageError, list_first, local_path
from tfr_helpers._support.wrong_files import describe
from tfr_helpers.class_lists import read_class_file
from tfr_helpers.images.formats import has_image_suffix
from tfr_helpers.records import manifest as manifests
from tfr_helpers.records.framing import HEADER_BYTES, stated_length
from tfr_helpers.records.manifest import Manifest, Shard
from tfr_helpers.records.stream import Record, compression_of, scan
from tfr_helpers.storage.names import WORK

RecordPaths: TypeAlias = PathLike | Sequence[PathLike]

_RECORD_NAME = re.compile(r"tfrec|\.records?\b|-\d+-of-\d+", re.IGNORECASE)
_NEVER_RECORDS = (".idx", ".index", ".json", ".jsonl", ".txt", ".pbtxt", ".csv", ".md", ".py", ".ipynb", ".xml", ".crc")
_NUMBERED = re.compile(r"(.*?)(\d+)-of-(\d+)(.*)")


@dataclass(frozen=True)
class RecordFile:
    path: Path
    split: str | None
    listed: Shard | None = None  # what the manifest says of it


@dataclass(frozen=True)
class Found:
    where: str
    files: list[RecordFile]
    manifest: Manifest | None  # only if it lists every one of the files
    is_folder: bool

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(file.split for file in self.files if file.split))

    def of_split(self, split: str | None) -> list[RecordFile]:
        if split is not None and split not in self.splits:
            fix = (
                f"Choose one of {list_first(self.splits)}" if self.splits else "The file names tell none; leave it out"
            )
            raise UsageError(f"{self.where}: there is no split {split!r}. {fix}.")
        return [file for file in self.files if split in (None, file.split)]

    def compression(self, file: RecordFile) -> str | None:
        return self.manifest.compression if self.manifest else compression_of(file.path)

    def label_file(self) -> Path | None:
        """The file of class names beside the records, unless there are several that disagree."""
        folders = dict.fromkeys([*(file.path.parent for file in self.files), *([Path(self.where)] * self.is_folder)])
        for pattern in ("labels.txt", "*label*map*.pbtxt", "*.labels.txt", "classes.txt", "*.pbtxt"):
            if found := [file for folder in folders for file in sorted(folder.glob(pattern))]:
                return found[0] if all(filecmp.cmp(found[0], other, shallow=False) for other in found[1:]) else None
        return None

    def classes(self) -> list[str]:
        if self.manifest:
            return self.manifest.classes
        return read_class_file(file) if (file := self.label_file()) else []

    def gaps(self) -> list[str]:
        """What metadata, or names such as `00003-of-00008`, say is missing from a folder that has no manifest."""
        seen = defaultdict(set)
        for file in self.files if self.is_folder and not self.manifest else ():
            if match := _NUMBERED.fullmatch(file.path.name):
                seen[file.path.with_name(f"{match[1]}*-of-{match[3]}{match[4]}"), int(match[3])].add(match[2])
        gaps = [
            f"{name}: only {len(have)} of these {n} shards are here."
            for (name, n), have in seen.items()
            if len(have) < n
        ]
        if self.is_folder and (info := self.files[0].path.with_name("dataset_info.json")).is_file():  # TFDS's metadata
            named = re.findall(r'"name":\s*"(\w+)"', info.read_text(errors="replace").partition('"splits"')[2])
            absent = [name for name in named if split_of(name) and split_of(name) not in self.splits]
            gaps += [f"{info} names a split {name}, whose shards are not here." for name in absent]
        return gaps


def find(path: RecordPaths) -> Found:
    """Take a folder, a file, a pattern, or a list of those."""
    given = [local_path(one) for one in (path if isinstance(path, list | tuple) else [path])]  # type: ignore[arg-type]
    if not given:
        raise UsageError("The list of record files is empty. Check the pattern that made it.")
    where, is_folder = list_first(given, 3), len(given) == 1 and given[0].is_dir()
    if is_folder and (manifest := _manifest(given[0])):
        files = [
            RecordFile(given[0] / s.file, name, s) for name, split in manifest.splits.items() for s in split.shards
        ]
        return Found(where, files, manifest, True)

    splits = dict(found for one in given for found in _expand(one))
    if len(folders := {path.parent for path in splits}) == 1 and (manifest := _manifest(folders.pop(), needed=False)):
        listed = {shard.file: (name, shard) for name, split in manifest.splits.items() for shard in split.shards}
        if all(path.name in listed for path in splits):
            return Found(where, [RecordFile(path, *listed[path.name]) for path in splits], manifest, False)
    files = [RecordFile(path, split) for path, split in splits.items()]
    return Found(where, sorted(files, key=lambda file: file.split != "train") if is_folder else files, None, is_folder)


def _manifest(folder: Path, needed: bool = True) -> Manifest | None:
    manifest = manifests.load(folder)
    if needed and not manifest and (folder / WORK).is_dir():
        raise DataError(f"{folder}: the data set is unfinished. Run the call that was writing it again, to finish it.")
    return manifest


def _expand(path: Path) -> Iterator[tuple[Path, str | None]]:
    """Record files with their splits. A path that exists is taken literally, brackets and all."""
    if path.is_file():
        yield path, split_of(path.name) or split_of(path.parent.name)
    elif path.is_dir():
        found = list(_walk(path))
        if not found:
            raise DataError(
                f"{path}: the folder holds no record files. If it holds images, convert them first, with "
                "tfr.write or tfr convert."
            )
        for file in found:
            parts = (path.name, *file.relative_to(path).parts)
            yield file, next(filter(None, map(split_of, reversed(parts))), None)
    else:
        root = next((parent for parent in path.parents if parent.is_dir()), Path())
        matches = [
            root / name
            for name in sorted(glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True), key=natural)
        ]
        matches = [match for match in matches if match.is_dir() or not match.name.lower().endswith(_NEVER_RECORDS)]
        if not matches:
            raise DataError(f"{path}: no such file or folder, and no file matches it as a pattern. Check the path.")
        for match in matches:
            yield from _expand(match)


def _walk(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        _manifest(Path(folder))
        folders[:] = sorted((name for name in folders if not name.startswith((".", "__MACOSX"))), key=natural)
        for name in sorted(names, key=natural):
            path = Path(folder, name)
            passed_over = name.startswith(".") or name.lower().endswith(_NEVER_RECORDS) or has_image_suffix(name)
            if not passed_over and path.is_file() and (_RECORD_NAME.search(name) or _starts_like_records(path)):
                yield path


def _starts_like_records(path: Path) -> bool:
    if compression := compression_of(path):
        return isinstance(next(scan(path, compression, payloads=False), None), Record)
    with open(path, "rb") as file:
        start = file.read(256)
    return stated_length(start[:HEADER_BYTES]) is not None or "LFS" in (describe(start) or "")
