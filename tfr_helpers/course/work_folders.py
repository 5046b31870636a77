"""Which folder of `my_work/` belongs to which data, so that one data set's model never replaces another's."""

import json
import re
import shutil
from collections.abc import Collection
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from tfr_helpers import storage
from tfr_helpers._support.problems import DataError
from tfr_helpers.records import manifest
from tfr_helpers.records.manifest import Manifest
from tfr_helpers.records.opening import open_records
from tfr_helpers.writing import held
from tfr_helpers.writing.held import Held

_NOTES = "made_from.json"


class Origin(NamedTuple):
    place: str  # the data's path; for samples, the table or folder that they come from, if there is one
    names: list[str]  # for its folder, the plainest first
    is_path: bool


def notes_in(folder: Path) -> dict[str, Any]:
    """Empty for a folder that an earlier release made."""
    try:
        return dict(json.loads((folder / _NOTES).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return {}


def add_notes(folder: Path, **notes: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    storage.write_whole(folder / _NOTES, json.dumps(notes_in(folder) | notes, indent=1).encode())


def samples_in(records: Path) -> list[Held]:
    return held.held_in(open_records(records).files, None)


def folder_for(origin: Origin, new: Path, is_update: bool) -> Path:
    """The folder beside the records `new` that holds the same data, or else the first free one."""
    work = new.parent
    own_name = re.compile(f"({'|'.join(map(re.escape, origin.names))})(_[0-9]+)?")
    folders = [folder for folder in sorted(work.iterdir()) if own_name.fullmatch(folder.name)]
    for folder in sorted(folders, key=lambda folder: not notes_in(folder)):
        if _holds_the_same(folder, origin, new, is_update):
            return folder
    numbered = (f"{origin.names[-1]}_{number}" for number in count(2))
    return next(work / name for name in chain(origin.names, numbered) if not (work / name).exists())


def _holds_the_same(folder: Path, origin: Origin, new: Path, is_update: bool) -> bool:
    """In doubt it does not, since a folder too many loses nothing."""
    place = notes_in(folder).get("place")
    if place not in (origin.place, None):
        return False
    try:
        before, now = manifest.load(folder / "records"), manifest.load(new)
        if before is None or now is None or before.task != now.task:
            return False
        stored, samples = samples_in(folder / "records"), samples_in(new)
    except DataError:
        return False

    if is_update or (origin.is_path and place is not None):  # photos may have been added, removed and relabelled
        signs = held.BY_PICTURE if _pixels(before) == _pixels(now) else held.ANYWHERE
        return 2 * sum(position is not None for position in held.match(stored, samples, signs)) > len(stored)
    old, own = ({sample.record for sample in found} for found in (stored, samples))
    if place is None:  # nothing tells where an earlier release's data was
        return old == own and before.classes == now.classes
    return len(old & own) > 0.9 * len(old) and before.classes == now.classes  # not another label of the same photos


def _pixels(records: Manifest) -> object:
    """What decides how a photo is stored."""
    return records.layout["storage"], records.settings["size"], records.settings["max_side"]


def replace_folder(place: Path, new: Path, outdated: Collection[str]) -> None:
    """Put `new` at `place`, with all that lies there and is not `outdated`. If that fails, `place` stays as it is."""
    earlier = place.with_name(f"earlier_{place.name}")
    if earlier.exists() and not place.exists():  # a kill came between the two renames below
        earlier.rename(place)
    if not place.exists():
        new.rename(place)
        return
    shutil.copytree(place, new, True, lambda at, _: outdated if at == str(place) else (), dirs_exist_ok=True)
    shutil.rmtree(earlier, ignore_errors=True)
    try:
        place.rename(earlier)
        new.rename(place)
    finally:
        if not place.exists():
            earlier.rename(place)
    shutil.rmtree(earlier, ignore_errors=True)
