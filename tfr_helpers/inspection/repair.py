"""`repair`: every intact record, copied to a new place."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from tfr_helpers import storage
from tfr_helpers._support.problems import DataError, PathLike, counted, local_path
from tfr_helpers._support.reports import Report, Table
from tfr_helpers.inspection.findings import Finding, TrailerFinding, checked_records, findings_table
from tfr_helpers.records import sidecars
from tfr_helpers.records.framing import RecordWriter
from tfr_helpers.records.manifest import Manifest, Shard, Split
from tfr_helpers.records.opening import RecordPaths, open_records
from tfr_helpers.records.record_file import RecordFile
from tfr_helpers.storage.names import MANIFEST


@dataclass(frozen=True, repr=False)
class Salvage(Report):
    """What `repair` did.

    Attributes:
        saved: The number of records that were copied.
        lost: The number that were not. Without a manifest it is the least possible, one for each damaged stretch.
        problems: Where each loss was, and its cause.
    """

    path: Path
    saved: int
    lost: int
    exact: bool
    problems: list[Finding]

    def _parts(self) -> list[str | Table]:
        lost = f"{'' if self.exact or not self.problems else 'at least '}{self.lost:,}"
        return [
            f"Saved {counted(self.saved, 'record')} to {self.path}, and lost {lost}.",
            findings_table(self.problems),
        ]


def repair(path: RecordPaths, out: PathLike) -> Salvage:
    """Copy every intact record to a new place, finding the way again after damage. The input is never changed.

    A compressed file stays compressed. Of its records, only those before the damage can usually be saved.

    Args:
        path: A file, a folder, a pattern, or a list of those.
        out: A new file, if `path` is one file; otherwise a new folder, which also gets the class names and a manifest
            if the input has them.
    """
    records, out, problems = open_records(path), local_path(out), list[Finding]()
    one_file = isinstance(path, str | os.PathLike) and storage.is_file(local_path(path))
    if records.folder and out.resolve().is_relative_to(records.folder.resolve()):
        raise DataError(f"{out}: this is inside the input, which is never changed. Name a place outside it.")
    root = records.folder or Path(os.path.commonpath([file.path.parent.absolute() for file in records.files]))
    with storage.new_place(out) as staged:
        lengths = {}
        for file in records.files:
            copy = staged if one_file else staged / os.path.relpath(file.path, root)
            lengths[file] = _copy(file, copy, problems)
        saved = sum(map(len, lengths.values()))
        if not saved:
            raise DataError(f"{records.where}: no record can be saved. {problems[0] if problems else 'It is empty.'}")
        if records.manifest and not one_file:
            _write_manifest(records.manifest, root, staged, lengths)
        elif records.label_file and not one_file:
            storage.write_whole(staged / records.label_file.name, storage.read_bytes(records.label_file))
    if records.manifest:
        return Salvage(out, saved, max(0, len(records) - saved), True, problems)
    at_least = sum(not isinstance(problem, TrailerFinding) for problem in problems)
    return Salvage(out, saved, at_least, False, problems)


def _copy(file: RecordFile, copy: Path, problems: list[Finding]) -> list[int]:
    storage.make_folder(copy.parent)
    with storage.whole_file(copy) as target:
        writer = RecordWriter(target, file.compression)
        for record in checked_records(file, problems):
            writer.write(record.payload)
        writer.finish()
    if not writer.lengths:
        storage.delete(copy)
    return writer.lengths


def _write_manifest(old: Manifest, source: Path, folder: Path, lengths: dict[RecordFile, list[int]]) -> None:
    """Shards that came out empty are gone, so the rest are numbered afresh."""
    splits, files = dict[str, Split](), sidecars.class_files(old.classes, old.task)
    for name, split in old.splits.items():
        kept = [file for file in lengths if file.split == name and lengths[file]]
        for number, file in enumerate(kept):
            shard = folder / sidecars.shard_name(name, number, len(kept))
            storage.move(folder / file.path.name, shard)
            splits.setdefault(name, Split(split.parts, [])).shards.append(
                Shard(shard.name, len(lengths[file]), storage.size_of(shard))
            )
            if old.settings["index"]:
                files |= sidecars.index(shard.name, lengths[file])
    if problems := sidecars.read_problems(source):
        files |= sidecars.problems(problems)
    files[MANIFEST] = replace(old, splits=splits, sidecars=sorted(files), fingerprint="repaired").to_json().encode()
    for name, content in files.items():
        storage.make_folder((folder / name).parent)
        storage.write_whole(folder / name, content)
