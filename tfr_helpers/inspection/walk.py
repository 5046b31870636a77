"""What the tools here share: surveys that go on past damage, and output folders that appear whole."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from tfr_helpers._support.problems import DataError
from tfr_helpers.records.files import Found, RecordFile
from tfr_helpers.records.stream import Record, scan
from tfr_helpers.records.survey import Survey

_ENOUGH = 2000


def intact_records(found: Found, files: Iterable[RecordFile]) -> Iterator[Record]:
    for file in files:
        if file.path.is_file():
            yield from (item for item in scan(file.path, found.compression(file)) if isinstance(item, Record))


def first_survey(found: Found, files: Sequence[RecordFile]) -> Survey:
    """Survey enough of the intact records to know their layout."""
    survey = Survey()
    for record in islice(intact_records(found, files), _ENOUGH):
        survey.add(record.payload)
    survey.complete = survey.records < _ENOUGH
    return survey


def by_split(found: Found, split: str | None = None) -> dict[str | None, list[RecordFile]]:
    groups: dict[str | None, list[RecordFile]] = {}
    for file in found.of_split(split):
        groups.setdefault(file.split, []).append(file)
    return groups


@contextmanager
def new_place(out: Path) -> Iterator[Path]:
    """A free path beside `out`, which becomes `out` if the block succeeds. Nothing that exists is ever replaced."""
    if os.path.lexists(out) and not (out.is_dir() and not os.listdir(out)):
        raise DataError(f"{out}: this exists already, and is never overwritten. Name a new place.")
    out = out.resolve()
    staged = out.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        yield staged
        if out.is_dir():
            out.rmdir()
        staged.rename(out)
    except OSError as error:
        raise DataError(f"{out}: writing failed ({error.strerror}). Check the free space and the rights.") from error
    finally:
        shutil.rmtree(staged) if staged.is_dir() else staged.unlink(missing_ok=True)
