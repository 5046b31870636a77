"""What is in the output folder already: the same data set, another one, or someone else's files."""

import os
from pathlib import Path

from tfr_helpers import storage
from tfr_helpers._support.problems import DataError, Problem, counted
from tfr_helpers.records import sidecars
from tfr_helpers.records.manifest import Manifest
from tfr_helpers.storage.names import LABELS, MANIFEST, PROBLEMS
from tfr_helpers.writing import identity
from tfr_helpers.writing.options import Options
from tfr_helpers.writing.plan import Plan
from tfr_helpers.writing.shard import input_digest
from tfr_helpers.writing.source_files import is_gone, paths_of


def require_same(out: Path, old: Manifest, plan: Plan, options: Options) -> list[Problem]:
    """Raise unless the data set in `out` is whole and this very call wrote it. Give the problems that it lists."""
    fix = "Pass overwrite=True (--overwrite) to replace it, or write to another folder."
    sizes = {shard.file: shard.bytes for shard in old.shards}
    for name in old.files:
        if not storage.is_file(out / name) or (name in sizes and storage.size_of(out / name) != sizes[name]):
            raise DataError(f"{out}: the data set here is damaged: {name} is missing or has changed size. {fix}")
    if old.fingerprint != identity.of_data_set(map(input_digest, plan.jobs), plan.draft.settings):
        absent = plan.absent
        hint = f" The input names {counted(len(absent), 'missing file')}, such as {min(absent)}." if absent else ""
        raise DataError(f"{out}: the data set here was written from other input or with other settings.{hint} {fix}")
    problems = sidecars.read_problems(out) if PROBLEMS in old.sidecars else []
    options.stop_at_skipped(problems)
    return problems


def refuse_strangers(out: Path, old: Manifest | None, draft: Manifest, overwrite: bool) -> None:
    """Find out before the work, not after it, that another program's files are in the way."""
    ours = [*old.files, MANIFEST] if old else []
    storage.refuse_collisions(out, [MANIFEST, *([LABELS] if draft.classes else [])], ours)
    if not overwrite and (stranger := next(iter(storage.matching(out, "*.tfrecord*")), None)):
        raise DataError(
            f"{out}: it holds record files that have no manifest, such as {stranger.name}. Write to another folder, "
            "or pass overwrite=True (--overwrite) to write beside them."
        )


def refuse_loss(out: Path, old: Manifest, plan: Plan) -> None:
    """A few missing files are skipped as always. Most of them, or a whole folder, point to a drive that is away."""
    absent = plan.absent
    if not absent:
        return
    samples = [sample for job in plan.jobs for sample in job.samples]
    left = sum(absent.isdisjoint(paths_of(sample)) for sample in samples)
    had = sum(shard.records for shard in old.shards)
    if left < had and (2 * left < len(samples) or any(map(is_gone, {os.path.dirname(path) for path in absent}))):
        raise DataError(
            f"{out}: its {had:,} records would be replaced by {left:,}, because {counted(len(absent), 'file')} such as "
            f"{min(absent)} cannot be found. Connect their drive; or, if they are gone for good, take them out of the "
            "input or write to another folder."
        )
