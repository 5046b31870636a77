"""Working out the layout of records that come with no manifest, from their keys, types and content."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from tfr_helpers._support.problems import Fault, UsageError, check_choice, check_count, list_first
from tfr_helpers.images import masks
from tfr_helpers.images.pixels import DTYPES
from tfr_helpers.records import layout as keys
from tfr_helpers.records import raw
from tfr_helpers.records.conventions import COMPANIONS, CONVENTIONS, OTHER, Convention
from tfr_helpers.records.example import Features
from tfr_helpers.records.layout import Extra, ImageKeys, Layout
from tfr_helpers.records.survey import KeyFacts, Survey

_DTYPE_OF_KIND = {"bytes": "string", "int64": "int64", "float": "float32"}


def recognise(survey: Survey, shape: Sequence[int] | None = None, dtype: str | None = None) -> Layout:
    """The layout that the surveyed records have. `require_readable` tells whether it is enough to read them."""
    check_choice("dtype", dtype, (None, *DTYPES))
    if shape is not None:
        if not isinstance(shape, Sequence) or len(shape) not in (2, 3):
            raise UsageError(f"shape={shape!r} is not allowed. Pass (height, width, channels), or (height, width).")
        for side in shape:
            check_count("shape", side)
    if not survey.records:
        raise Fault("there are no records. Check the path, and that the writer was closed.")
    if survey.kind == "other":
        raise Fault(
            "the records are neither Examples nor SequenceExamples. Only the program that wrote them knows more."
        )
    if survey.kind == "sequence_example":
        raise Fault("the records are SequenceExamples, not one image each. tfr recipe prints a reader for them.")
    convention, image_key = _convention(survey)
    image = _image_keys(survey, image_key, shape, dtype)

    def first(candidates: Iterable[str], fits: Callable[[KeyFacts], bool]) -> str | None:
        return next((key for key in candidates if key in survey.features and fits(survey.features[key])), None)

    def is_mask(facts: KeyFacts) -> bool:
        return _is_one_blob(facts) and (
            facts.holds_images or (image.raw and facts.contents["binary"] > 0 and facts.values.low > 16)
        )

    mask_key, target_key = first(convention.mask, is_mask), first([convention.target], _is_one_blob)
    mask = _image_keys(survey, mask_key, shape and shape[:2], None) if mask_key else None
    has_boxes = all(first([key], lambda facts: facts.kind in ("float", "none")) for key in convention.boxes)
    boxes = convention.boxes if has_boxes else ()
    instances = first([keys.BOX_MASKS], lambda facts: facts.image_formats == ("png",)) if boxes else None
    extras = {
        key: Extra(_DTYPE_OF_KIND[facts.kind], () if _always_one(facts, survey) else (None,))
        for key, facts in sorted(survey.features.items())
        if key.startswith(keys.EXTRA)
        and facts.kind in _DTYPE_OF_KIND
        and key.removeprefix(keys.EXTRA) not in keys.OUTPUTS
    }
    return Layout(
        image,
        convention.name,
        target=_image_keys(survey, target_key, shape, dtype) if target_key else None,
        label=first(convention.label, lambda facts: facts.kind == "int64" and facts.lengths.high == 1),
        mask=mask and replace(mask, name=None, channels=None, shape=(*mask.shape[:2], 1)),
        boxes=boxes,
        box_order=convention.box_order,
        box_labels=first([convention.box_labels], lambda facts: facts.kind == "int64") if boxes else None,
        box_masks=instances,
        extras=extras,
    )


def _is_one_blob(facts: KeyFacts) -> bool:
    return facts.kind == "bytes" and facts.lengths.high == 1


def _always_one(facts: KeyFacts, survey: Survey) -> bool:
    return facts.present == survey.records - survey.kinds["other"] and facts.lengths.only == 1


def _convention(survey: Survey) -> tuple[Convention, str]:
    for convention in CONVENTIONS:
        if not convention.telling or convention.telling in survey.features:
            for key in convention.image:
                facts = survey.features.get(key)
                # Flat grey pixels can pass for text, but then there are many of them, or a stored size beside them.
                if facts and _is_one_blob(facts):
                    is_text = facts.contents.keys() == {"text"} and facts.values.high < 256
                    if not is_text or _companion(survey, key, "height"):
                        return convention, key
    blobs = {key: facts for key, facts in survey.features.items() if _is_one_blob(facts) and key not in OTHER.mask}
    found = [key for key, facts in blobs.items() if facts.holds_images]
    found = found or [key for key, facts in blobs.items() if facts.contents["binary"] and facts.values.low >= 64]
    if len(found) != 1:
        what = f"{list_first(sorted(found))} could each be the image" if found else "no feature holds an image"
        raise Fault(f"{what}. tfr inspect lists the features, and tfr recipe prints a reader for them.")
    return OTHER, found[0]


def _companion(survey: Survey, key: str, role: str) -> str | None:
    kind = "bytes" if role in ("name", "dtype_key") else "int64"
    for prefix in (key[: key.rfind("/") + 1], keys.IMAGE, ""):
        for name in COMPANIONS[role]:
            facts = survey.features.get(prefix + name)
            if (
                facts
                and facts.kind == kind
                and (_always_one(facts, survey) or (role == "name" and _is_one_blob(facts)))
            ):
                return prefix + name
    return None


def _image_keys(survey: Survey, key: str, shape: Sequence[int] | None, dtype: str | None) -> ImageKeys:
    facts = survey.features[key]
    height, width, channels, name, dtype_key = (_companion(survey, key, role) for role in COMPANIONS)
    if facts.holds_images or not facts.values.high:
        known = tuple(span.only if survey.complete else None for span in facts.shape)
        formats = facts.image_formats if survey.complete else tuple(sorted({*facts.image_formats, "jpeg", "png"}))
        dtype = "uint16" if facts.deep == facts.present else "uint8"
        return ImageKeys(key, formats, known, dtype, height, width, channels, None, name)

    stated = list(survey.features[dtype_key].counts) if dtype_key else []
    mixed = sorted(stated) == ["uint16", "uint8"] and dtype is None
    dtype = dtype or (stated[0] if len(stated) == 1 and stated[0] in DTYPES else "uint8")
    if shape is not None:
        sides, height, width, channels = [*map(int, shape), None][:3], None, None, None
    else:
        sides = [survey.features[k].values.only if k and survey.complete else None for k in (height, width, channels)]
    if sides[0] and sides[1] and not channels and not sides[2] and survey.complete and facts.values.only:
        sides[2] = facts.values.only // (sides[0] * sides[1] * np.dtype(dtype).itemsize) or None
    return ImageKeys(key, ("raw",), tuple(sides), dtype, height, width, channels, dtype_key if mixed else None, name)


def black_and_white(records: Iterable[Features], key: str) -> bool:
    """Whether the masks all show only black and white, as `write` decides it for a whole data set."""
    any_white = False
    for features in records:
        try:
            white = masks.decode(features[key].values[0], strict=False).white
        except (Fault, KeyError, IndexError):
            continue
        if white is None:
            return False
        any_white |= bool(white)
    return any_white


def require_readable(layout: Layout, survey: Survey) -> None:
    """Raise where reading would fail inside TensorFlow, or would have to make something up."""
    images = [image for image in (layout.image, layout.target, layout.mask) if image]
    for key in filter(None, [layout.label, *(image.key for image in images)]):
        facts = survey.features[key]
        if facts.contents["empty"]:
            raise Fault(f"{key!r} is empty, so the records hold no image. Export them again with the images included.")
        if not _always_one(facts, survey):
            raise Fault(
                f"only some of the records have {key!r}, and a missing value is never made up. Read each split or "
                "file on its own."
            )
    for image in images:
        if image.raw:
            sizes = survey.features[image.key].sizes
            if not (image.shape[0] or image.height) or not (image.shape[1] or image.width):
                raise Fault(f"{image.key!r} holds raw pixels with no stored shape. {raw.proposal(survey, image.key)}")
            if not image.height and all(image.shape):
                expected = math.prod(side or 1 for side in image.shape) * np.dtype(image.dtype).itemsize
                if set(sizes) != {expected}:
                    raise Fault(
                        f"{image.key!r} has {list_first(f'{size:,}' for size in sizes)} bytes, but shape "
                        f"{image.shape} of {image.dtype} needs {expected:,}. {raw.proposal(survey, image.key)}"
                    )
            for features in survey.kept:
                raw.pixels_of(features, image)
