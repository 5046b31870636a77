"""Pascal VOC: one XML file an image, with corners in pixels."""

import re
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from tfr_helpers._support.limits import MAX_DOCUMENT_BYTES, MAX_NESTING
from tfr_helpers._support.names import fold, split_in, stem
from tfr_helpers._support.problems import Fault, PathLike, Problem
from tfr_helpers._support.text import read_texts
from tfr_helpers.class_lists import class_name
from tfr_helpers.sample import Boxes, Sample
from tfr_helpers.sources.classes import Classes, with_classes
from tfr_helpers.sources.files import Tree, existing, is_file, walk
from tfr_helpers.sources.finder import Finder, image_root, stored_name
from tfr_helpers.sources.image_sets import by_image_sets
from tfr_helpers.sources.numbers import number
from tfr_helpers.sources.source import Source, gather


def from_voc(
    path: PathLike, images: PathLike | None = None, *, classes: Classes = None, encoding: str | None = None
) -> Source:
    """Read Pascal VOC XML files, beside their images or in `Annotations/`, with any splits in `ImageSets/Main`.

    Corners are taken as they stand, with no shift of one pixel. An image that has no XML file is named and left out.

    Args:
        path: The data set's folder, the folder of XML files, or one such file.
        images: The folder of images, if they are not in or beside `path`.
        classes: The class names in the order of their ids from 1, or a file of them. The default is natural order.
        encoding: The text encoding, for when it cannot be told.
    """
    path = existing(path, encoding)
    tree = walk(path) if path.is_dir() else Tree(path.parent, others=[(path.name,)])
    root = image_root(path, images, encoding)
    finder = Finder(root, tree if root == path else None)
    files = tree.with_suffix(".xml") if path.is_dir() else tree.others
    texts = read_texts([tree.path(parts) for parts in files], encoding, MAX_DOCUMENT_BYTES)
    groups: dict[str | None, list[Sample]] = defaultdict(list)
    problems = list(tree.problems)
    described: set[str] = set()
    for parts, text in zip(files, texts, strict=True):
        file, split = tree.path(parts), split_in(parts[:-1])
        described.add(fold(file.stem))
        try:
            annotation = _parse(text)
            image = _image(annotation, file, finder, split)
            described.add(fold(image.stem))
            if not is_file(image):
                raise Fault(f"its image, {image.name}, is not in {root}. Say where it is with images= (--images).")
            groups[split].append(Sample(image, stored_name(image.name), boxes=_boxes(annotation), origin=str(file)))
        except Fault as fault:
            problems.append(Problem(str(file), str(fault)))
    for parts in finder.tree.images if path.is_dir() else ():
        if fold(stem(parts[-1])) not in described and not any(fold(p).startswith("segmentation") for p in parts[:-1]):
            message = "it has no XML file. If it shows no object, give it one with no <object>."
            problems.append(Problem(str(finder.tree.path(parts)), message))
    if path.is_dir():
        groups = by_image_sets(finder.tree if root in path.parents else tree, "main", groups, encoding, problems)
    return with_classes(gather("voc", path, groups, problems), classes, encoding)


def _parse(text: str) -> Element:
    try:
        # The text is decoded already, whatever its declaration says. Some tools leave a bare & in a path.
        text = re.sub(r"&(?!#?\w{1,40};)", "&amp;", re.sub(r"^<\?xml.*?\?>", "", text.lstrip(), flags=re.DOTALL))
        root: Element = ElementTree.fromstring(text)
    except DefusedXmlException:
        raise Fault("the XML declares entities, which can be made to fill all memory. Remove its DOCTYPE.") from None
    except ParseError as error:
        raise Fault(f"the XML cannot be read ({error}). Fix the file, or export it again.") from None
    level = [root]
    for _ in range(MAX_NESTING):
        for element in level:
            element.tag = element.tag.rsplit("}", 1)[-1].lower()
        level = [child for element in level for child in element]
    if level:
        raise Fault(f"the XML is nested deeper than the limit of {MAX_NESTING}. Export it again.")
    if root.tag != "annotation":
        raise Fault(f"the XML starts with <{root.tag}>, not Pascal VOC's <annotation>. Export it as Pascal VOC.")
    return root


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _image(annotation: Element, file: Path, finder: Finder, split: str | None) -> Path:
    """The XML file's own name comes first: <filename> goes stale when files are renamed."""
    stated = stored_name(_text(annotation, "filename")).rsplit("/", 1)[-1]
    names = [stated, file.stem] if fold(stem(stated)) == fold(file.stem) else [file.stem, stated]
    found = [finder.root / (stated or file.stem)]
    for name in filter(None, names):
        found.append(finder.find(name, split, near=file.parent))
        if is_file(found[-1]):
            return found[-1]
    return found[0]


def _boxes(annotation: Element) -> Boxes:
    corners, labels, difficult = [], [], []
    for position, element in enumerate(annotation.findall("object"), 1):  # not iter(): a <part> has a box too
        if not _text(element, "name") or element.find("bndbox") is None:
            raise Fault(f"object {position} has no <name> or no <bndbox>. Add it, or remove the object.")
        corners.append([number(_text(element, f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax")])
        labels.append(class_name(_text(element, "name")))
        difficult.append(_text(element, "difficult").lower() in ("1", "true"))
    height, width = (round(number(_text(annotation, f"size/{side}") or "0")) for side in ("height", "width"))
    return Boxes(corners, labels, frame=(height, width), difficult=difficult)
