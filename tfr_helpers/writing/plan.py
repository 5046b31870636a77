"""Deciding, before anything is written, which sample goes into which shard of which split."""

import io
import math
import os
import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from PIL import Image

from tfr_helpers._support.problems import DataError, PathLike, Problem, UsageError, list_first, local_path
from tfr_helpers.records import layout
from tfr_helpers.records.parts import EXTRA
from tfr_helpers.sample import ImageInput, Sample
from tfr_helpers.sources.classes import Classes, given_classes, near_twins, settle_classes
from tfr_helpers.sources.detect import open_source
from tfr_helpers.sources.source import Source
from tfr_helpers.writing import splits
from tfr_helpers.writing.settings import Settings

SHARD_BYTES = 100_000_000
Input: TypeAlias = PathLike | Iterable[Sample]
Splits: TypeAlias = dict[str, list[Sample]]


def collect(source: Input | Mapping[str, Input], classes: Classes, encoding: str | None) -> Source:
    """Bring whatever `write` was given into one source that has splits, settled classes, and a name for each sample."""
    if isinstance(source, Mapping):
        parts = {name: _open(part, classes, encoding) for name, part in source.items()}
        for name, part in parts.items():
            if not part.samples or len(part.splits) > 1:
                found = f"has splits of its own, {list_first(part.splits)}" if part.samples else "holds no samples"
                raise DataError(f"The source for the split {name!r} {found}. Pass that split's samples alone.")
        groups: Mapping[str, Sequence[Sample]] = {name: part.samples for name, part in parts.items()}
    else:
        parts = {"train": _open(source, classes, encoding)}
        groups = parts["train"].splits or {"train": parts["train"].samples}
    if not any(groups.values()):
        raise DataError("The source holds no samples. Pass a path, or a list of at least one Sample.")

    named: Splits = {}
    for name, samples in groups.items():
        splits.check_split_name(name)
        if name.lower() in map(str.lower, named):
            raise UsageError(f"Two splits are called {name!r}, apart from case. Rename one.")
        named[name] = [_named(sample, number) for number, sample in enumerate(samples, sum(map(len, named.values())))]
    everything = [sample for samples in named.values() for sample in samples]
    # One split's class list serves all if it holds the others'. Otherwise their names are numbered afresh.
    lists = [part.classes for part in parts.values()]
    longest = max(lists, key=len)
    known = given_classes(classes, encoding)
    if known is None and longest and all(set(names) <= set(longest) for names in lists):
        known = longest
    first = next(iter(parts.values()))
    problems = [problem for part in parts.values() for problem in part.problems]
    names = settle_classes(everything, known)
    problems += near_twins(names) if classes is None else []
    return replace(first, samples=everything, splits=named, classes=names, problems=problems)


def _open(source: Input, classes: Classes, encoding: str | None) -> Source:
    if isinstance(source, str | os.PathLike):
        return open_source(source, classes=classes, encoding=encoding)
    if isinstance(source, Source):
        return source
    samples = list(source) if isinstance(source, Iterable) else [source]
    for number, sample in enumerate(samples):
        if not isinstance(sample, Sample):
            raise UsageError(
                f"Item {number} of the source is a {type(sample).__name__}. Wrap each image in tfr.Sample."
            )
        for image in (sample.image, sample.mask, sample.target):
            if isinstance(image, str | os.PathLike):
                local_path(image)
        if sample.image is None:
            raise UsageError(f"Sample {number} has no image. Pass a path, the bytes of a file, or an array.")
    return Source(samples)


def _named(sample: Sample, number: int) -> Sample:
    def name(given: str | None, image: ImageInput | None) -> str | None:
        if given is not None or image is None:
            return given if given is None else str(given)
        return os.path.basename(image) if isinstance(image, str | os.PathLike) else str(number)

    return replace(
        sample,
        name=name(sample.name, sample.image),
        target_name=name(sample.target_name, sample.target),
        source_id=number if sample.source_id is None else int(sample.source_id),
    )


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


def record_bytes(samples: Sequence[Sample], settings: Settings) -> float:
    """Estimate the size of a record from at most 200 samples, opening only their headers."""
    some_samples = samples[:: math.ceil(len(samples) / 200)]
    images = [image for sample in some_samples for image in (sample.image, sample.target) if image is not None]
    return 300 + sum(_stored_bytes(image, settings) for image in images) / len(some_samples)


def _stored_bytes(image: ImageInput, settings: Settings) -> float:
    options = settings.image
    try:
        if isinstance(image, str | os.PathLike | bytes):
            size = len(image) if isinstance(image, bytes) else os.path.getsize(image)
            if options.storage == "encoded" and not options.size and not options.max_side:
                return size
            height, width, channels = _header_shape(image)
            per_value = 1 if options.storage == "raw" else size / (height * width * channels)
        else:
            array = np.atleast_3d(image)
            height, width, channels = array.shape
            per_value = array.itemsize * (1 if options.storage == "raw" else 0.5)
        return math.prod(options.size_for((height, width))) * channels * per_value
    except Exception:  # whatever is wrong with this image is named when it is written
        return 0


def _header_shape(image: PathLike | bytes) -> tuple[int, int, int]:
    if not isinstance(image, bytes) and not os.path.isfile(image):
        raise FileNotFoundError(image)
    with Image.open(io.BytesIO(image) if isinstance(image, bytes) else image) as opened:
        return opened.height, opened.width, len(opened.getbands())
