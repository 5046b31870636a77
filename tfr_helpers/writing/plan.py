"""Deciding, before anything is written, which sample goes into which shard of which split."""

import os
import random
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeAlias

from tfr_helpers._support.problems import DataError, Problem, list_first
from tfr_helpers.records import layout
from tfr_helpers.records.parts import EXTRA
from tfr_helpers.sample import Sample
from tfr_helpers.sources.source import Source
from tfr_helpers.writing import splits
from tfr_helpers.writing.record_size import record_bytes
from tfr_helpers.writing.settings import Settings

SHARD_BYTES = 100_000_000
Splits: TypeAlias = dict[str, list[Sample]]


def parts_of(samples: Sequence[Sample]) -> list[str]:
    """What the samples of one split have beside their image. All must have the same."""
    parts = _parts(samples[0])
    for sample in samples:
        if (own := _parts(sample)) != parts:
            part = min(set(own) ^ set(parts))
            has, lacks = (sample, samples[0]) if part in own else (samples[0], sample)
            fix = "Give it Boxes([], []) if it shows no object" if part == "boxes" else "Give it one"
            raise DataError(
                f"{lacks.where}: it has no {part}, but {has.where} in the same split has. {fix}, or put such "
                "samples in a split of their own."
            )
    return parts


def _parts(sample: Sample) -> list[str]:
    parts = [part for part in ("label", "mask", "boxes", "target") if getattr(sample, part) is not None]
    boxes = sample.boxes
    if sample.target is not None and boxes is not None and len(boxes) != 1:
        raise DataError(f"{sample.where}: a pair has {len(boxes)} boxes. Give it the one box of its target.")
    if boxes is not None:
        if sample.target is None and len(boxes) and not boxes.labels:
            raise DataError(f"{sample.where}: its boxes have no labels. Pass Boxes(corners, labels).")
        parts += ["box_labels"] if boxes.labels or sample.target is None else []
        parts += ["box_masks"] if boxes.masks is not None else []
    return parts + [EXTRA + name for name in sorted(sample.extra)]


def assign(
    source: Source,
    fractions: Mapping[str, float] | None,
    group: Callable[[Sample], Hashable] | None,
    settings: Settings,
    seed: int,
) -> tuple[Splits, list[Problem]]:
    """Divide the train split by `fractions`, and name any group that the input's own splits part."""
    result = {name: list(samples) for name, samples in source.splits.items()}
    if fractions is not None:
        if "train" not in result:
            raise DataError(
                f"split= divides the train split, but the input has only {list_first(result)}. Leave split= out."
            )
        if taken := [name for name in fractions if name != "train" and name in result]:
            raise DataError(
                f"The input already has a split {taken[0]!r}, and split= would make another from train. "
                "Leave split= out, or give the new split another name."
            )
        train = result.pop("train")
        keys = [
            group(s) if group else os.fspath(s.image) if isinstance(s.image, str | os.PathLike) else id(s)
            for s in train
        ]
        shares = splits.divide(_strata(train, settings), keys, fractions, seed)
        result = {name: [train[position] for position in positions] for name, positions in shares.items()} | result
    notes = []
    if group:
        homes = Counter(key for samples in result.values() for key in dict.fromkeys(map(group, samples)))
        if parted := [key for key, count in homes.items() if count > 1]:
            notes.append(Problem("group=", f"the input's own splits part the groups {list_first(parted)}.", "noted"))
    return result, notes


def _strata(samples: Sequence[Sample], settings: Settings) -> list[int | None]:
    """Each sample's class; with boxes, its rarest."""
    labels = [[s.label] if s.label is not None else s.boxes.labels if s.boxes else () for s in samples]
    ids = [[settings.id_of(label) for label in found] for found in labels]
    frequency = Counter(number for found in ids for number in found)
    return [min(found, key=lambda number: (frequency[number], number), default=None) for found in ids]


def into_shards(samples: list[Sample], shards: int | None, settings: Settings, seed: str) -> list[list[Sample]]:
    """Shuffle a split, and cut it into shards that differ by at most one record."""
    if layout.task_of(_parts(samples[0])) != "unlabelled":  # those are for predictions, which are wanted in order
        samples = random.Random(seed).sample(samples, len(samples))
    count = min(len(samples), shards or max(1, round(len(samples) * record_bytes(samples, settings) / SHARD_BYTES)))
    return [samples[i * len(samples) // count : (i + 1) * len(samples) // count] for i in range(count)]
