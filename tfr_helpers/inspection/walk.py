"""What the tools here share: surveys that go on past damage, and output folders that appear whole."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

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
