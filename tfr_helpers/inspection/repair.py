"""`repair`: every intact record, copied to a new place."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from tfr_helpers._support.problems import DataError, PathLike, counted, local_path
from tfr_helpers._support.reports import Report, Table
from tfr_helpers.inspection.verify import Finding, checked_records, findings_table
from tfr_helpers.records import sidecars
from tfr_helpers.records.files import Found, RecordFile, RecordPaths, find
from tfr_helpers.records.framing import RecordWriter
from tfr_helpers.records.manifest import Manifest, Shard, Split
from tfr_helpers.storage.names import MANIFEST
from tfr_helpers.storage.whole import new_place, whole_file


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
    found, out, problems = find(path), local_path(out), list[Finding]()
    one_file = isinstance(path, str | os.PathLike) and local_path(path).is_file()
    if found.is_folder and out.resolve().is_relative_to(Path(found.where).resolve()):
        raise DataError(f"{out}: this is inside the input, which is never changed. Name a place outside it.")
    root = found.where if found.is_folder else os.path.commonpath([file.path.parent.absolute() for file in found.files])
    with new_place(out) as staged:
        copies = {file: staged if one_file else staged / os.path.relpath(file.path, root) for file in found.files}
        lengths = {file: _copy(found, file, copy, problems) for file, copy in copies.items()}
        if not (saved := sum(map(len, lengths.values()))):
            raise DataError(f"{found.where}: no record can be saved. {problems[0] if problems else 'It is empty.'}")
        if found.manifest and not one_file:
            _write_manifest(found.manifest, Path(root), staged, lengths)
        elif not one_file and (labels := found.label_file()):
            shutil.copyfile(labels, staged / labels.name)
    if found.manifest:
        return Salvage(
            out, saved, max(0, sum(f.listed.records for f in found.files if f.listed) - saved), True, problems
        )
    return Salvage(
        out, saved, sum("incorrect data check" not in problem.message for problem in problems), False, problems
    )


def _copy(found: Found, file: RecordFile, copy: Path, problems: list[Finding]) -> list[int]:
    copy.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(copy) as target:
        writer = RecordWriter(target, found.compression(file) if file.path.is_file() else None)
        for record in checked_records(found, file, problems):
            writer.write(record.payload)
        writer.finish()
    if not writer.lengths:
        copy.unlink()
    return writer.lengths


def _write_manifest(old: Manifest, source: Path, folder: Path, lengths: dict[RecordFile, list[int]]) -> None:
    """Shards that came out empty are gone, so the rest are numbered afresh."""
    splits, files = dict[str, Split](), sidecars.class_files(old.classes, old.task)
    for name, split in old.splits.items():
        kept = [file for file in lengths if file.split == name and lengths[file]]
        for number, file in enumerate(kept):
            shard = (folder / file.path.name).rename(folder / sidecars.shard_name(name, number, len(kept)))
            splits.setdefault(name, Split(split.parts, [])).shards.append(
                Shard(shard.name, len(lengths[file]), shard.stat().st_size)
            )
            if old.settings["index"]:
                files |= sidecars.index(shard.name, lengths[file])
    if problems := sidecars.read_problems(source):
        files |= sidecars.problems(problems)
    files[MANIFEST] = replace(old, splits=splits, sidecars=sorted(files), fingerprint="repaired").to_json().encode()
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        with whole_file(folder / name) as target:
            target.write(content)
