"""YOLO: one text file an image, with each box's class, centre, width and height as fractions."""

import os
from collections import defaultdict
from pathlib import Path

from tfr_helpers._support.names import fold, split_in, stem
from tfr_helpers._support.problems import DataError, PathLike, Problem
from tfr_helpers.sample import Boxes, Sample
from tfr_helpers.sources.class_files import agreed_class_file, class_files_in
from tfr_helpers.sources.classes import Classes, given_classes, with_classes
from tfr_helpers.sources.files import IMAGE_FOLDERS, existing, is_file, walk
from tfr_helpers.sources.finder import Finder, image_root, stored_name
from tfr_helpers.sources.source import Source, gather
from tfr_helpers.sources.yolo_config import config_files, listed_images, names_in_config, read_config
from tfr_helpers.sources.yolo_rows import BadLine, looks_like_labels, read_labels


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
    config = read_config(config_file, encoding) if config_file else {}
    folders = dict.fromkeys(
        [tree.root, *(tree.path(parts).parent for parts in tree.with_suffix(".txt", ".names")), root]
    )
    if classes is None:
        classes = names_in_config(config, config_file) or agreed_class_file(class_files_in(*folders), encoding)
    names = given_classes(classes, encoding)

    problems = list(tree.problems)
    found = listed_images(config, config_file, finder, encoding, problems) if config_file and images is None else {}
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
                corners, ids = read_labels(file, "kpt_shape" in config, names) if file else ([], [])
            except BadLine as fault:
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


def _key(root: Path, file: Path) -> tuple[str, ...]:
    """What an image and its label file have in common."""
    *folders, name = map(fold, Path(os.path.relpath(file, root)).parts)
    return (*(folder for folder in folders if folder not in (*IMAGE_FOLDERS, "labels", "annotations")), stem(name))


def _beside(image: Path) -> Path | None:
    """The label file of an image outside the folder that was walked."""
    swapped = Path("/labels/".join(image.as_posix().rsplit("/images/", 1)))
    return next((file for file in (swapped.with_suffix(".txt"), image.with_suffix(".txt")) if is_file(file)), None)
