"""YOLO's `data.yaml`: the class names, and where each split's images are."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from tfr_helpers._support.limits import MAX_DOCUMENT_BYTES, MAX_NESTING
from tfr_helpers._support.names import fold, split_in, stem
from tfr_helpers._support.problems import DataError, Fault, Problem
from tfr_helpers._support.text import read_text, start_of
from tfr_helpers.sources.files import Tree, exists, walk
from tfr_helpers.sources.finder import Finder

_MOST_ALIASES = 1000
_SPLITS = ("train", "val", "valid", "test")
Images = dict[str | None, list[Path]]


def config_files(tree: Tree) -> list[Path]:
    files = sorted(tree.with_suffix(".yaml", ".yml"), key=lambda parts: (len(parts), fold(stem(parts[-1])) != "data"))
    return [
        tree.path(p) for p in files if re.search(r"""^["']?(names|nc)["']?\s*:""", start_of(tree.path(p)), re.MULTILINE)
    ]


def read_config(file: Path, encoding: str | None) -> dict[str, Any]:
    text = read_text(file, encoding, limit=MAX_DOCUMENT_BYTES)
    # The base loader reads every value as text, so that a class called "no" stays one, and it expands no merge keys.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    too_much = f"it is over the limit of {MAX_NESTING} levels or {_MOST_ALIASES:,} aliases"
    try:
        depth = aliases = 0
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            aliases += isinstance(event, yaml.AliasEvent)
            if depth > MAX_NESTING or aliases > _MOST_ALIASES:
                raise yaml.YAMLError(too_much)
        config = yaml.load(text, loader)
    except (yaml.YAMLError, UnicodeError) as error:
        reason = " ".join(str(error).split())
        unclosed = text.count("[") + text.count("{") - text.count("]") - text.count("}")
        if unclosed > MAX_NESTING:  # the parser looks ahead, and may meet a limit of its own first
            reason = too_much
        raise DataError(f"{file}: the YAML cannot be read ({reason}). Fix the file.") from None
    if not isinstance(config, dict):
        raise DataError(f"{file}: this is no YOLO data.yaml. It needs names: and the folder of each split.")
    return config


def names_in_config(config: dict[str, Any], file: Path | None) -> list[str] | None:
    names = config.get("names") or []
    if isinstance(names, dict):
        by_id = names
    elif isinstance(names, list):
        by_id = {str(number): name for number, name in enumerate(names)}
    else:
        by_id = {"0": None}  # refused below
    if not all(re.fullmatch("[0-9]{1,6}", key) and isinstance(name, str) for key, name in by_id.items()):
        raise DataError(f"{file}: names must be a plain list of names, or map each id to one. Fix the file.")
    return [str(by_id.get(str(i), i)) for i in range(max(map(int, by_id), default=-1) + 1)] or None


def listed_images(
    config: dict[str, Any], file: Path, finder: Finder, encoding: str | None, problems: list[Problem]
) -> Images:
    """The images of each split that data.yaml names. Its paths are often another machine's, so their ends are tried."""
    found: Images = {}
    seen: set[str] = set()
    for split in _SPLITS:
        entries = config.get(split) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            if not isinstance(entry, str):
                raise DataError(
                    f"{file}: {split} must be a folder, a list file, or a plain list of those. Fix the file."
                )
            place = next(filter(exists, _places(file.parent, config.get("path"), entry)), None)
            if place is None:
                problems.append(
                    Problem(str(file), f"the split {split} is left out, since {entry} is not here.", "noted")
                )
                continue
            if place.is_dir():
                tree = walk(place)
                paths = [tree.path(parts) for parts in tree.images]
            else:
                lines = filter(None, map(str.strip, read_text(place, encoding).split("\n")))
                try:
                    paths = [finder.find(line, split, near=place.parent) for line in lines]
                except Fault as fault:
                    raise DataError(f"{place}: {fault}") from None
            if new := [path for path in paths if os.path.abspath(path) not in seen]:
                found.setdefault(split, []).extend(new)
                seen.update(map(os.path.abspath, new))
            if len(new) < len(paths):
                message = f"{len(paths) - len(new)} images of {split} are in an earlier split too, and stay there."
                problems.append(Problem(str(file), message, "corrected"))
    return found


def _places(folder: Path, base: object, entry: str) -> Iterator[Path]:
    parts = [part for part in entry.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    stated = folder / base.replace("\\", "/") if isinstance(base, str) else folder
    yield folder.joinpath(*parts)
    yield stated / entry.replace("\\", "/")
    # Not past the part that tells the split, or a missing train/images would be found as images.
    yield from (folder.joinpath(*parts[start:]) for start in range(1, len(parts)) if split_in(tuple(parts[start:])))
