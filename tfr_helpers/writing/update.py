"""`update=True`: a plan for the new input under which samples keep their splits, and classes their ids."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from tfr_helpers._support.problems import (
    DataError,
    Fault,
    Problem,
    StoreError,
    UsageError,
    counted,
    list_first,
    printable,
)
from tfr_helpers.class_lists import disagreement, merged
from tfr_helpers.images.prepare import ImageOptions, prepare
from tfr_helpers.records.manifest import Manifest
from tfr_helpers.records.opening import open_records
from tfr_helpers.sample import Array, Sample
from tfr_helpers.sources.source import Source
from tfr_helpers.storage import Location
from tfr_helpers.storage.names import REMOVED
from tfr_helpers.writing import groups, split_sizes
from tfr_helpers.writing.agreement import by_name, has_ids
from tfr_helpers.writing.collect import Collected
from tfr_helpers.writing.held import Held, digest_of, held_in, read_removed
from tfr_helpers.writing.options import Options
from tfr_helpers.writing.placing import Candidate, place
from tfr_helpers.writing.plan import Plan, make_plan, parts_of
from tfr_helpers.writing.source_files import SourceFiles
from tfr_helpers.writing.spool import value_of
from tfr_helpers.writing.strata import strata_of

_START_AFRESH = "or pass overwrite=True instead, which deals the splits anew."


def history_of(out: Location, old: Manifest, options: Options) -> list[Held]:
    """The samples that the data set holds, and then those that earlier updates have removed."""
    try:
        records = open_records(out)
        records.require_whole()
        held = held_in(records.files, options.group_name)
    except StoreError:
        raise
    except DataError as error:
        raise DataError(f"{error} An update needs intact records to learn their splits from.") from None
    return held + (read_removed(out) if REMOVED in old.sidecars else [])


def plan_update(
    collected: Collected, fresh: Plan, options: Options, out: Location, old: Manifest, history: Sequence[Held]
) -> Plan:
    """`fresh` is the plan for writing the same input into an empty folder."""
    if old.task not in (fresh.draft.task, "unlabelled"):
        raise UsageError(
            f"{out}: the data set here is for {old.task}, and the input is read for {fresh.draft.task}. Read it as "
            f"before, with the same label_mode=; {_START_AFRESH}"
        )
    source = _with_old_ids(replace(collected.source, classes=fresh.draft.classes), old, out, collected.has_own_order)
    # An image that has been given a label since is wanted for training, and is dealt out like a new one.
    unlabelled = [split for split in old.splits if old.layout_of(split).task == "unlabelled" != old.task]
    candidates = _candidates(collected, fresh, options, old, history)
    for candidate in candidates:
        candidate.barred |= set(unlabelled) - {candidate.seen.split}
    fractions = options.split or {"train": 1}
    place(candidates, history, fractions, options.seed, split_sizes.training_split(fractions, source.label_mode))

    splits: dict[str, list[Sample]] = {split: [] for split in old.splits}
    colors = {}
    samples = (sample for found in source.splits.values() for sample in found)
    for sample, candidate in zip(samples, candidates, strict=True):
        splits.setdefault(str(candidate.split), []).append(sample)
        colors[str(candidate.split)] = collected.colors[candidate.seen.split]
    notes = [Problem("update=True", note, "noted") for note in _notes(candidates, options, old)]
    source = replace(source, splits={split: found for split, found in splits.items() if found})
    placed, work = Collected(source, colors, collected.has_own_order), fresh.jobs[0].path.parent
    plan = make_plan(placed, replace(options, split=None, group=None), work, fresh.draft.identity_version, fresh.files)
    problems = [problem for problem in fresh.problems if problem.file != "split="]  # that division is not used
    return plan._replace(problems=[*problems, *notes])


def _with_old_ids(source: Source, old: Manifest, out: Location, has_own_order: bool) -> Source:
    """New classes come after the old ones, and a class that has gone keeps its place."""
    reason = disagreement([old.classes, source.classes])
    if not reason and (has_ids(source) or has_own_order):
        return replace(source, classes=merged([old.classes, source.classes]))
    if has_own_order or any(sample.mask is not None for sample in source):
        raise UsageError(
            f"{out}: the classes here and those of the input disagree: {reason}. Begin classes= with "
            f"{list_first(old.classes)}; {_START_AFRESH}"
        )
    known = set(old.classes)
    return replace(by_name(source), classes=old.classes + [name for name in source.classes if name not in known])


def _candidates(
    collected: Collected, fresh: Plan, options: Options, old: Manifest, history: Sequence[Held]
) -> list[Candidate]:
    source, settings = collected.source, fresh.jobs[0].settings
    keys, _ = groups.keys_of(source, options.group)
    kinds = {split: (parts_of(samples[0]), collected.colors[split]) for split, samples in source.splits.items()}
    usual_kind = kinds.get("train") or next(iter(kinds.values()))
    every_split = {*kinds, *(held.split for held in history)}
    pictures = iter(_pictures(source, fresh.files, old, {held.picture for held in history}, options.workers))
    candidates = []
    for split, samples in source.splits.items():
        is_free = split == "train" and (options.split is not None or len(source.splits) == 1)
        barred = frozenset(other for other in every_split if kinds.get(other, usual_kind) != kinds[split])
        for sample, key, stratum in zip(samples, keys[split], strata_of(samples, settings), strict=True):
            seen = Held(printable(str(sample.name)), next(pictures), split)
            candidates.append(Candidate(seen, key, stratum, is_free, barred))
    return candidates


def _pictures(source: Source, files: SourceFiles, old: Manifest, known: set[str], workers: int) -> list[str]:
    """The digest that each sample's image would have had in the old data set."""
    size = old.settings["size"]
    as_before = ImageOptions(old.layout["storage"], size and tuple(size), old.settings["max_side"], old.check)

    def load(sample: Sample) -> list[bytes | Array]:
        with suppress(Fault):
            return [files.load(value_of(image)) for image in (sample.image, sample.target) if image is not None]
        return []

    def picture(contents: list[bytes | Array]) -> str:
        if not contents:
            return ""
        try:
            as_given = digest_of(content for content in contents if isinstance(content, bytes))
            if as_given in known:  # most files are stored as they are, and need no decoding
                return as_given
            return digest_of(prepare(content, as_before).data for content in contents)
        except Fault:
            return ""  # it is named when it is written

    with ThreadPoolExecutor(workers) as pool:
        return list(files.map(load, picture, source.samples, pool, ahead=2 * workers, chunk=8))


def _notes(candidates: Sequence[Candidate], options: Options, old: Manifest) -> list[str]:
    notes = []
    stated = {candidate.seen.split for candidate in candidates if not candidate.is_free}
    kept = [c for c in candidates if c.is_held and c.split != c.seen.split and (not c.is_free or c.split in stated)]
    if kept:
        notes.append(
            f"the input puts {counted(len(kept), 'sample')} in another split, such as {kept[0].seen.name} in "
            f"{kept[0].seen.split}, but each has kept its own. overwrite=True would follow the input."
        )
    if options.split is None and len(old.splits) > 1 and any(c.is_free and not c.is_held for c in candidates):
        notes.append("there is no split=, so new samples went to train.")
    homes = defaultdict(set)
    for candidate in candidates:
        if options.group and candidate.is_free:
            homes[candidate.group].add(candidate.split)
    if parted := [group for group, splits in homes.items() if len(splits) > 1]:
        notes.append(f"the groups {list_first(parted)} are in several splits, since each sample keeps its own.")
    return notes
