"""`write`: the steps from a source to a data set, in order."""

import os
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace

from tfr_helpers._support.problems import (
    DataError,
    PathLike,
    Problem,
    UsageError,
    check_choice,
    check_count,
    check_size,
    local_path,
)
from tfr_helpers._support.threads import cores
from tfr_helpers.images.masks import MaskOptions
from tfr_helpers.images.prepare import ImageOptions
from tfr_helpers.records import layout, manifest
from tfr_helpers.records.manifest import Manifest, Split
from tfr_helpers.sample import Sample
from tfr_helpers.sources.classes import Classes
from tfr_helpers.storage import locked, publish
from tfr_helpers.storage.names import MANIFEST, WORK
from tfr_helpers.writing import existing, extras, mask_survey, plan, splits
from tfr_helpers.writing.collect import Input, collect
from tfr_helpers.writing.finish import finish
from tfr_helpers.writing.record_size import record_bytes
from tfr_helpers.writing.report import WriteReport
from tfr_helpers.writing.run import run
from tfr_helpers.writing.settings import Settings
from tfr_helpers.writing.shard import Job

_RESUME = "The finished shards are kept: run the same call again to go on."


def write(
    source: Input | Mapping[str, Input],
    out: PathLike,
    *,
    classes: Classes = None,
    split: Mapping[str, float] | None = None,
    group: Callable[[Sample], Hashable] | None = None,
    storage: str = "encoded",
    size: tuple[int, int] | None = None,
    max_side: int | None = None,
    shards: int | None = None,
    compression: str | None = None,
    check: str = "full",
    on_error: str = "skip",
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    index: bool = False,
    overwrite: bool = False,
    mask_255: str | None = None,
    annotated_on: str | None = None,
    encoding: str | None = None,
    progress: bool = True,
) -> WriteReport:
    """Check images and write them, shuffled, into TFRecord shards. Returns a report of what was written and skipped.

    The same input and seed give the same bytes. After an interruption the same call goes on where it stopped, and on a
    finished data set with unchanged input it does nothing.

    Args:
        source: A folder or annotation file, whose format is detected; a `Source`; `Sample`s; or a dict of any of
            those by split name.
        out: The folder to write to.
        classes: The class names in the order of their ids, or a file of them.
        split: Fractions, such as `{"train": 0.8, "val": 0.2}`, by which each class is divided. If the input has
            splits of its own, only its train split is divided.
        group: Gives a sample's patient, video or other key. Samples with one key stay in one split.
        storage: "encoded" keeps JPEG and PNG bytes; "raw" stores pixels, which are larger and quicker to read.
        size: Resize every image to this (height, width).
        max_side: Shrink images whose longer side is above this, keeping their proportions.
        shards: The number of files for each split. The default makes them about 100 MB each.
        compression: "gzip" or "zlib". It pays for raw storage only.
        check: "full" decodes every image. "header" is quicker, and lets damaged JPEG and PNG files through.
        on_error: "skip" names a bad sample and goes on; "raise" stops.
        seed: Decides the split and the order.
        workers: The number of threads. The default is one a core.
        executor: Write the shards on this `concurrent.futures.Executor`, such as Dask's, instead of on threads.
        index: Also write the `.idx` files that DALI and the `tfrecord` package read.
        overwrite: Replace the data set in `out`. It stays readable until the new one is whole.
        mask_255: "foreground" or "ignore". The default is foreground if every mask is black and white.
        annotated_on: "stored" or "upright": whether boxes and masks were drawn before or after EXIF rotation,
            where their stated size does not tell.
        encoding: The encoding of text files, for when it cannot be told.
        progress: Show a bar in a terminal or notebook, once writing has taken a second.
    """
    out = local_path(out)
    compression = (compression.lower() or None) if isinstance(compression, str) else compression
    check_choice("storage", storage, ("encoded", "raw"))
    check_choice("compression", compression, (None, "gzip", "zlib"))
    check_choice("check", check, ("full", "header"))
    check_choice("on_error", on_error, ("skip", "raise"))
    check_choice("mask_255", mask_255, (None, "foreground", "ignore"))
    check_choice("annotated_on", annotated_on, (None, "stored", "upright"))
    check_count("seed", seed, 0)
    for name, value in (("max_side", max_side), ("shards", shards), ("workers", workers)):
        check_count(name, 1 if value is None else value)
    if size is not None and max_side is not None:
        raise UsageError("size and max_side both set the size. Pass one of them.")
    if index and compression:
        raise UsageError("An index cannot point into a compressed file. Leave out index or compression.")
    if split is not None:
        splits.check_fractions(split)
    image = ImageOptions(storage, check_size("size", size), max_side and int(max_side), check)
    workers, seed = workers or cores(), int(seed)

    found = collect(source, classes, encoding)
    if on_error == "raise" and (skipped := [problem for problem in found.problems if problem.action == "skipped"]):
        raise DataError(str(skipped[0]))
    mask, names, doubts = MaskOptions(), found.classes, list[Problem]()
    if masks := [sample.mask for sample in found if sample.mask is not None]:
        with ThreadPoolExecutor(workers) as pool:
            mask, names, doubts = mask_survey.survey(masks, found.colors, mask_255, names, pool)
    upright = None if annotated_on is None else annotated_on == "upright"
    settings = Settings(image, mask, tuple(names), extras.describe(found), upright, compression)
    by_split, notes = plan.assign(found, split, group, settings, seed)
    parts = {name: plan.parts_of(samples) for name, samples in by_split.items()}

    jobs = []
    for name, samples in by_split.items():
        chunk = max(1, min(32, len(samples) // (4 * workers), int(1e6 // record_bytes(samples, settings))))
        for number, chosen in enumerate(plan.into_shards(samples, shards, settings, f"{seed} {name}")):
            path = (out / WORK / f"{name}-{number}.shard").absolute()
            jobs.append(Job(name, path, chosen, settings, os.getcwd(), on_error == "raise", chunk))
    draft = Manifest(
        task=layout.task_of({part for found_parts in parts.values() for part in found_parts}),
        classes=names,
        splits={name: Split(parts[name], []) for name in by_split},
        layout={
            "storage": storage,
            "extras": {name: {"dtype": extra.dtype, "shape": extra.shape} for name, extra in settings.extras.items()},
        },
        compression=compression,
        check=check,
        settings={
            "size": image.size and list(image.size),
            "max_side": image.max_side,
            "seed": seed,
            "index": bool(index),
        },
        mask_255=("foreground" if mask.white_is_foreground else "ignore") if masks else None,
        coco_ids=[found.coco_ids.get(name) for name in names] if found.coco_ids else None,
        sidecars=[],
        fingerprint="",
    )

    try:
        with locked(out):
            old = manifest.load(out)
            if old and not overwrite:
                return replace(existing.unchanged(out, old, draft, jobs, on_error), source_format=found.format)
            existing.refuse_strangers(out, old, draft, overwrite)
            done = finish(draft, jobs, run(jobs, workers, executor, progress), [*found.problems, *doubts, *notes])
            publish(out, done.shards, done.sidecars, [*old.files, MANIFEST] if old else [])
    except OSError as error:
        raise DataError(f"{out}: writing failed ({error.strerror or error}). Is the disk full? {_RESUME}") from error
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(f"{out}: interrupted. {_RESUME}")
        raise
    return WriteReport(out, done.manifest, done.problems, found.format)
