"""Bringing whatever `write` was given into one source."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from tfr_helpers._support.problems import DataError, PathLike, UsageError, list_first, local_path
from tfr_helpers.sample import ImageInput, Sample
from tfr_helpers.sources.classes import Classes, given_classes, near_twins, settle_classes
from tfr_helpers.sources.detect import open_source
from tfr_helpers.sources.source import Source
from tfr_helpers.writing import splits

Input: TypeAlias = PathLike | Iterable[Sample]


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

    named: dict[str, list[Sample]] = {}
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
