"""`verify`: checksums, and counts and sizes against the manifest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfr_helpers._support.problems import counted
from tfr_helpers._support.reports import Report, Table
from tfr_helpers.inspection.walk import by_split
from tfr_helpers.records.files import Found, RecordFile, RecordPaths, find
from tfr_helpers.records.stream import Damage, Record, not_a_record_file, scan


@dataclass(frozen=True)
class Finding:
    """One fault. `record` counts from 0 in its file, and `offset` is its first byte; both are None for a whole file."""

    file: str
    record: int | None
    offset: int | None
    message: str

    def __str__(self) -> str:
        place = "" if self.record is None else f", record {self.record} at byte {self.offset:,}"
        return f"{self.file}{place}: {self.message}"


def findings_table(findings: Sequence[Finding]) -> Table:
    rows = [
        (f.file, "" if f.record is None else f.record, "" if f.offset is None else f.offset, f.message)
        for f in findings
    ]
    return Table(("file", "record", "offset", "cause"), rows)


@dataclass(frozen=True, repr=False)
class Verdict(Report):
    """What `verify` found. It is true if `ok` is.

    Attributes:
        records: The number of intact records.
        problems: Each fault, with its `file`, `record`, `offset` and `message`.
        notes: What is odd but no fault, and what could not be checked.
    """

    path: str
    records: int
    problems: list[Finding]
    notes: list[str]

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def _parts(self) -> list[str | Table]:
        result = counted(len(self.problems), "problem") if self.problems else "no problems"
        summary = f"{self.path}: {counted(self.records, 'intact record')}, and {result}."
        return [summary, findings_table(self.problems), *(f"Note: {note}" for note in self.notes)]


def checked_records(found: Found, file: RecordFile, problems: list[Finding]) -> Iterator[Record]:
    """A file's intact records. Whatever else is met goes into `problems`."""
    name, before, records, end = str(file.path), len(problems), 0, 0
    try:
        if what := not_a_record_file(file.path):
            problems.append(Finding(name, None, None, what))
            return
        for item in scan(file.path, found.compression(file)):
            if isinstance(item, Damage):
                problems.append(Finding(name, item.number, item.offset, f"{item.cause}."))
            else:
                records, end = records + 1, item.offset + len(item.payload) + 16
                yield item
        size = file.path.stat().st_size
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        problems.append(
            Finding(name, None, None, "the shard is missing." if missing else f"it cannot be read ({error.strerror}).")
        )
        return
    if (listed := file.listed) and len(problems) == before and (records, size) != (listed.records, listed.bytes):
        what = "it is cut short" if records < listed.records and size < listed.bytes else "it has been changed"
        message = (
            f"{what}: the manifest lists {counted(listed.records, 'record')} in {listed.bytes:,} bytes, but it "
            f"has {records:,} in {size:,}."
        )
        problems.append(
            Finding(name, records, end, message) if records < listed.records else Finding(name, None, None, message)
        )


def verify(
    path: RecordPaths, *, deep: bool = False, shape: Sequence[int] | None = None, dtype: str | None = None
) -> Verdict:
    """Check both checksums of every record, and each shard's count and size against the manifest if there is one.

    Args:
        path: A file, a folder, a pattern, or a list of those.
        deep: Also look inside each record: images that TensorFlow cannot decode, raw bytes that do not fit their shape,
            swapped height and width, labels outside the class list, bad boxes, masks that do not match, and the same
            image in two splits. This imports TensorFlow.
        shape: For `deep`, the shape of raw pixels that are stored without one.
        dtype: For `deep`, their type, if it is not "uint8".
    """
    found = find(path)
    problems, notes, records, contents = list[Finding](), found.gaps(), 0, None
    if deep:
        from tfr_helpers.inspection.contents import ContentCheck

        contents = ContentCheck(found, shape, dtype, problems, notes)
    for files in by_split(found).values():
        if contents:
            contents.begin_split(files)
        for file in files:
            for record in checked_records(found, file, problems):
                records += 1
                if contents:
                    contents.check(file, record)
        if contents:
            contents.end_split()

    if found.manifest and found.is_folder:
        folder, listed = found.files[0].path.parent, set(found.manifest.files)
        problems += [
            Finding(str(folder / n), None, None, "the file is missing.")
            for n in found.manifest.sidecars
            if not (folder / n).is_file()
        ]
        strays = sorted(stray for stray in folder.glob("*.tfrecord") if stray.name not in listed)
        notes += [f"{stray} is not in the manifest. tfr passes over it, but a pattern would not." for stray in strays]
    elif not found.manifest:
        if not records and not problems:
            problems.append(Finding(found.where, None, None, "there are no records. Was the writer closed?"))
        elif empty := sum(not file.path.stat().st_size for file in found.files):
            notes.append(f"{empty} of the files are empty.")
        notes.append("there is no manifest, so records missing from the end of a file cannot be noticed.")
    return Verdict(found.where, records, problems, notes)
