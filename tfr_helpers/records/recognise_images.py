"""How other writers have stored an image: as a file or as raw pixels, and with which keys beside it."""

from collections.abc import Iterable, Sequence

import numpy as np

from tfr_helpers._support.problems import Fault
from tfr_helpers.images import masks
from tfr_helpers.images.pixels import DTYPES
from tfr_helpers.records.conventions import COMPANIONS
from tfr_helpers.records.example import Features
from tfr_helpers.records.forms import Image
from tfr_helpers.records.parts import IMAGE
from tfr_helpers.records.survey import KeyFacts, Survey


def is_one_blob(facts: KeyFacts) -> bool:
    return facts.kind == "bytes" and facts.lengths.high == 1


def companion(survey: Survey, image_key: str, role: str) -> str | None:
    """The key that holds an image's height, name or other fact."""
    kind = "bytes" if role in ("name", "dtype") else "int64"
    for prefix in (image_key[: image_key.rfind("/") + 1], IMAGE, ""):
        for name in COMPANIONS[role]:
            facts = survey.features.get(prefix + name)
            if facts is None or facts.kind != kind:
                continue
            if survey.always(facts, 1) or (role == "name" and is_one_blob(facts)):
                return prefix + name
    return None


def image_form(survey: Survey, key: str, shape: Sequence[int] | None, dtype: str | None) -> Image:
    facts = survey.features[key]
    shape_keys = [companion(survey, key, side) for side in ("height", "width", "channels")]
    if not facts.holds_images and facts.values.high:
        return _raw_image(survey, key, shape_keys, shape, dtype)
    dtype = "uint16" if facts.deep == facts.present else "uint8"
    if survey.complete:
        return Image(key, facts.image_formats, tuple(span.only for span in facts.shape), dtype, *shape_keys)
    formats = tuple(sorted({*facts.image_formats, "jpeg", "png"}))
    return Image(key, formats, (None, None, None), dtype, *shape_keys)


def _raw_image(
    survey: Survey, key: str, shape_keys: list[str | None], shape: Sequence[int] | None, dtype: str | None
) -> Image:
    dtype_key = companion(survey, key, "dtype")
    stated = sorted(survey.features[dtype_key].counts) if dtype_key else []
    if dtype or stated != ["uint16", "uint8"]:
        dtype_key = None
    if not dtype:
        dtype = stated[0] if len(stated) == 1 and stated[0] in DTYPES else "uint8"

    sides: list[int | None] = [None, None, None]
    if shape is not None:
        sides[: len(shape)] = map(int, shape)
        shape_keys = [None, None, None]
    elif survey.complete:
        sides = [survey.features[side].values.only if side else None for side in shape_keys]
    height, width, channels = sides
    height_key, width_key, channels_key = shape_keys
    size = survey.features[key].values.only
    if height and width and not channels and not channels_key and survey.complete and size:
        channels = size // (height * width * np.dtype(dtype).itemsize) or None
    return Image(key, ("raw",), (height, width, channels), dtype, height_key, width_key, channels_key, dtype_key)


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
