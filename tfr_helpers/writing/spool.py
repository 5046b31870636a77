"""Taking samples one at a time: each is copied as it comes, and its pixels wait on disk until they are written.

A generator may then reuse its buffer, as a video loop does, and give more than fits into memory.
"""

import copy
import os
import pickle
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tfr_helpers._support.problems import MachineFault
from tfr_helpers.sample import Sample

_SMALL_BYTES = 256  # an extra's array of this size is kept in memory


@dataclass(frozen=True, slots=True)
class Spooled:
    """Stands in for a value that is on disk."""

    path: str
    offset: int


class Spool(ExitStack):
    """One temporary file, inside `folder` or else the system's temporary folder, that lasts for a `with` block."""

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__()
        self._folder = folder
        self._file: BinaryIO | None = None

    def take(self, sample: Sample) -> Sample:
        """A copy of the sample that its giver can no longer change."""
        boxes = sample.boxes
        if boxes is not None:
            frame, difficult, is_crowd = copy.deepcopy((boxes.frame, boxes.difficult, boxes.is_crowd))
            boxes = replace(boxes, frame=frame, difficult=difficult, is_crowd=is_crowd)  # this copies the corners too
        extra = {name: self._put_extra(value) for name, value in sample.extra.items()}
        return _with_images(replace(sample, boxes=boxes, extra=extra), self._put_image, self._put)

    def _put_image(self, image: Any) -> Any:
        if image is None or isinstance(image, str | os.PathLike):
            return image
        if isinstance(image, bytes | bytearray):
            return self._put(image)
        return self._put(bytearray(image) if isinstance(image, memoryview) else np.asarray(image))

    def _put_extra(self, value: Any) -> Any:
        size = len(value) if isinstance(value, bytes) else getattr(value, "nbytes", 0)
        return self._put(value) if size > _SMALL_BYTES else copy.deepcopy(value)

    def _put(self, value: Any) -> Spooled:
        try:
            file = self._file or self._open()
            spooled = Spooled(os.path.abspath(file.name), file.tell())
            pickle.dump(value, file, protocol=5)
            file.flush()
        except OSError as error:
            raise MachineFault(
                f"{self._folder or tempfile.gettempdir()}: the samples' pixels cannot wait here ({error.strerror}). "
                "Make room, or name a folder on a larger disk in the environment variable TMPDIR."
            ) from error
        return spooled

    def _open(self) -> BinaryIO:
        folder = tempfile.TemporaryDirectory(".tmp", ".tfr-spool-", self._folder, ignore_cleanup_errors=True)
        path = Path(self.enter_context(folder), "spool")
        self._file = path.open("wb")
        self.callback(_close, self._file)
        return self._file


def _close(file: BinaryIO) -> None:
    with suppress(OSError):  # a full disk has been reported already
        file.close()


def value_of(value: Any) -> Any:
    if not isinstance(value, Spooled):
        return value
    with open(value.path, "rb") as file:
        file.seek(value.offset)
        return pickle.load(file)  # only what `Spool` has written in this run


def restored(sample: Sample) -> Sample:
    """The sample as it was given."""
    instances = sample.boxes.masks if sample.boxes is not None else None
    values = [sample.image, sample.mask, sample.target, *sample.extra.values()]
    if isinstance(instances, list):
        values += instances
    if not any(isinstance(value, Spooled) for value in values):
        return sample
    extra = {name: value_of(value) for name, value in sample.extra.items()}
    return _with_images(replace(sample, extra=extra), value_of, value_of)


def _with_images(sample: Sample, change: Callable[[Any], Any], change_instance: Callable[[Any], Any]) -> Sample:
    boxes = sample.boxes
    if boxes is not None and boxes.masks is not None:
        boxes = replace(boxes, masks=[change_instance(mask) for mask in boxes.masks])
    return replace(
        sample, image=change(sample.image), mask=change(sample.mask), target=change(sample.target), boxes=boxes
    )
