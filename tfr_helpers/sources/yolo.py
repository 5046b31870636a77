"""YOLO: one text file an image, with each box's class, centre, width and height as fractions."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from tfr_helpers._support.limits import MAX_CLASSES, MAX_DOCUMENT_BYTES, MAX_NESTING
from tfr_helpers._support.names import fold, split_in, stem
from tfr_helpers._support.problems import DataError, Fault, PathLike, Problem
from tfr_helpers._support.text import read_text, start_of
from tfr_helpers.sample import Boxes, Sample
from tfr_helpers.sources.class_files import agreed_class_file, class_files_in
from tfr_helpers.sources.classes import Classes, given_classes, with_classes
from tfr_helpers.sources.files import IMAGE_FOLDERS, Tree, existing, exists, is_file, walk
from tfr_helpers.sources.finder import Finder, image_root, stored_name
from tfr_helpers.sources.numbers import is_number, number
from tfr_helpers.sources.source import Source, gather

_MOST_ALIASES = 1000
_SPLITS = ("train", "val", "valid", "test")
Images = dict[str | None, list[Path]]


class _BadLine(Fault):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def from_yolo(
    path: PathLike, images: PathLike | None = None, *, classes: Classes = None, encoding: str | None = None
) -> Source:
    """Read YOLO labels, beside their images or in `labels/`. YOLO's class 0 becomes id 1.

    An image with an empty label file, or with none, has no object. A polygon becomes the box around it.

    Args:
        path: A `data.yaml`, the data set's folder, or the folder of label files.
        images: The folder of images, if they are not in or beside `path`.
        classes: The names of YOLO's classes 0, 1, ..., or a file of them. The default comes from `data.yaml` or
            `classes.txt`.
        encoding: The text encoding, for when it cannot be told.
    """
    path = existing(path, encoding)
    tree = walk(path.parent if path.is_file() else path)
    config_file = next(iter(config_files(tree)), None)
    if path.is_file() and path.suffix.lower() != ".txt":
        config_file = path
    root = image_root(path, images, encoding)
    finder = Finder(root, tree if root == tree.root else None)
    config = _read_config(config_file, encoding) if config_file else {}
    folders = dict.fromkeys(
        [tree.root, *(tree.path(parts).parent for parts in tree.with_suffix(".txt", ".names")), root]
    )
    if classes is None:
        classes = _names(config, config_file) or agreed_class_file(class_files_in(*folders), encoding)
    names = given_classes(classes, encoding)

    problems = list(tree.problems)
    found = _listed(config, config_file, finder, encoding, problems) if config_file and images is None else {}
    if not found:
        found = defaultdict(list)
        for parts in finder.tree.images:
            found[split_in(parts[:-1])].append(finder.tree.path(parts))
    unused = {_key(tree.root, tree.path(parts)): tree.path(parts) for parts in tree.with_suffix(".txt")}
    label_files, highest = dict(unused), -1
    groups: dict[str | None, list[Sample]] = defaultdict(list)
    for split, paths in found.items():
        files = [label_files.get(_key(root, image)) or _beside(image) for image in paths]
        unlabelled = split not in (None, "train") and not any(files)
        for image, file in zip(paths, files, strict=True):
            unused.pop(_key(root, image), None)
            try:
                corners, ids = _read_labels(file, "kpt_shape" in config, names) if file else ([], [])
            except _BadLine as fault:
                problems.append(Problem(f"{file}, line {fault.line}", str(fault)))
                continue
            highest = max([highest, *ids])
            # Ultralytics and Darknet load images through OpenCV, which turns them upright first.
            boxes = Boxes(corners, [names[i] if names else str(i) for i in ids], normalized=True, upright=True)
            groups[split].append(
                Sample(
                    image,
                    stored_name(image.name),
                    boxes=None if unlabelled else boxes,
                    origin=str(file) if file else None,
                )
            )
            if not file and not unlabelled:
                problems.append(Problem(str(image), "it has no label file, and was stored with no object.", "noted"))
    if groups and not any(sample.origin for samples in groups.values() for sample in samples):
        raise DataError(
            f"{path}: no image has a label file of its name. Say where the images are with images= (--images)."
        )
    for file in unused.values():
        if looks_like_labels(file):
            problems.append(Problem(str(file), "no image of a split has this name. Add the image, or remove the file."))
    return with_classes(gather("yolo", path, groups, problems), names or [str(i) for i in range(highest + 1)])


def config_files(tree: Tree) -> list[Path]:
    files = sorted(tree.with_suffix(".yaml", ".yml"), key=lambda parts: (len(parts), fold(stem(parts[-1])) != "data"))
    return [
        tree.path(p) for p in files if re.search(r"""^["']?(names|nc)["']?\s*:""", start_of(tree.path(p)), re.MULTILINE)
    ]


def looks_like_labels(file: Path) -> bool:
    cells = start_of(file).strip().split("\n")[0].split()
    return len(cells) >= 5 and all(map(is_number, cells[:5]))


def _key(root: Path, file: Path) -> tuple[str, ...]:
    """What an image and its label file have in common."""
    *folders, name = map(fold, Path(os.path.relpath(file, root)).parts)
    return (*(folder for folder in folders if folder not in (*IMAGE_FOLDERS, "labels", "annotations")), stem(name))


def _beside(image: Path) -> Path | None:
    """The label file of an image outside the folder that was walked."""
    swapped = Path("/labels/".join(image.as_posix().rsplit("/images/", 1)))
    return next((file for file in (swapped.with_suffix(".txt"), image.with_suffix(".txt")) if is_file(file)), None)


def _read_config(file: Path, encoding: str | None) -> dict[str, Any]:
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


def _names(config: dict[str, Any], file: Path | None) -> list[str] | None:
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


def _listed(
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


def _read_labels(file: Path, keypoints: bool, names: list[str] | None) -> tuple[list[list[float]], list[int]]:
    corners, ids = [], []
    for line_number, line in enumerate(read_text(file, limit=MAX_DOCUMENT_BYTES).split("\n"), 1):
        cells = re.split(r"\s*;\s*|,?\s+" if re.search(r"[\s;]", line.strip()) else ",", line.strip(" \t,;"))
        if not cells[0] or cells[0].startswith("#"):
            continue
        try:
            label, *values = map(number, cells)
            if keypoints or len(values) == 5:  # a fifth is a confidence
                values = values[:4]
            if len(values) < 4 or len(values) % 2 or label % 1 or not 0 <= label < MAX_CLASSES - 1:
                raise Fault("expected a class number, then x, y, width and height. Fix or remove the line.")
            if max(values) > 2:
                raise Fault(f"{max(values):g} looks like pixels, and YOLO needs fractions. Divide by the image's size.")
        except Fault as fault:
            raise _BadLine(str(fault), line_number) from None
        if names and label >= len(names):
            raise DataError(
                f"{file}, line {line_number}: class {label:g} is not one of 0 to {len(names) - 1}. Fix the line, or "
                "name every class with classes=."
            )
        corners.append(_corners(values))
        ids.append(int(label))
    return corners, ids


def _corners(values: list[float]) -> list[float]:
    if len(values) == 4:
        x, y, width, height = values
        return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    xs, ys = values[::2], values[1::2]  # a polygon
    return [min(xs), min(ys), max(xs), max(ys)]
