"""Reading the files that samples name."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tfr_helpers._support.limits import MAX_RECORD_BYTES
from tfr_helpers._support.problems import Fault, MachineFault, is_machine_fault
from tfr_helpers.sample import Array, ImageInput, Sample
from tfr_helpers.sources.files import is_file

TOO_LARGE = f"over the limit of {MAX_RECORD_BYTES:,} bytes a record. Shrink it, or cut it into tiles."


class Missing(Fault):
    """A file that is not there, as opposed to one that is there and bad."""


@dataclass(frozen=True)
class SourceFiles:
    """Tells a file that was never there, which is the input's fault, from one that goes away, which is a drive's."""

    base: str  # where relative paths start; a worker may have another current folder
    absent: frozenset[str]  # the paths that were no file when the run began

    @classmethod
    def at_start(cls, samples: Iterable[Sample]) -> "SourceFiles":
        """One listing of each folder, which a slow drive gives much sooner than the status of each file."""
        by_folder = defaultdict(list)
        for sample in samples:
            for path in paths_of(sample):
                by_folder[os.path.dirname(path)].append(path)
        absent = []
        for folder, paths in by_folder.items():
            names = _files_in(folder)
            unlisted = [path for path in paths if os.path.basename(path) not in names]
            absent += [path for path in unlisted if not is_file(Path(os.path.expanduser(path)))]  # case may not count
        return cls(os.getcwd(), frozenset(absent))

    def only_for(self, samples: Iterable[Sample]) -> "SourceFiles":
        if not self.absent:
            return self
        return replace(self, absent=self.absent & {path for sample in samples for path in paths_of(sample)})

    def load(self, image: ImageInput) -> bytes | Array:
        """The content behind an image argument."""
        if isinstance(image, bytes | bytearray | memoryview):
            return bytes(image)
        if not isinstance(image, str | os.PathLike):
            return np.asarray(image)
        try:
            return _read(os.path.join(self.base, os.path.expanduser(image)))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            if os.fspath(image) not in self.absent:
                raise MachineFault(f"{image}: the file went away during the run. Is its drive connected?") from None
            raise Missing(
                "no such file. Correct the path, or say where the images are with images= (--images)."
            ) from None
        except OSError as error:
            if is_machine_fault(error):
                raise MachineFault(f"{image}: reading failed ({error.strerror}). Check its drive.") from error
            raise Fault(f"the file cannot be read ({error.strerror}). Check its rights.") from None


def paths_of(sample: Sample) -> list[str]:
    images = sample.image, sample.mask, sample.target
    return [os.fspath(image) for image in images if isinstance(image, str | os.PathLike)]


def _files_in(folder: str) -> set[str]:
    try:
        with os.scandir(os.path.expanduser(folder) or ".") as entries:
            return {entry.name for entry in entries if entry.is_file()}
    except (OSError, ValueError):
        return set()  # each file is then asked for by itself


def _read(path: str) -> bytes:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise Fault("this is a folder or a device, not a file. Correct the path.")
    if status.st_size > MAX_RECORD_BYTES:
        raise Fault(f"the file is {TOO_LARGE}")
    with open(path, "rb", buffering=0) as file:
        return file.read()


def is_gone(folder: str) -> bool:
    """Whether a folder is absent or empty, as the place of a drive that is not mounted is."""
    return not _files_in(folder)
