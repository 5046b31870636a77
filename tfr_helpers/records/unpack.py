"""The parts of one record as plain Python values, for checking and exporting them."""

from typing import Any

import numpy as np

from tfr_helpers._support.problems import Fault
from tfr_helpers.images import masks
from tfr_helpers.records import raw
from tfr_helpers.records.example import Features
from tfr_helpers.records.layout import ImageKeys, Layout
from tfr_helpers.records.survey import image_header
from tfr_helpers.sample import Array


def values(features: Features, key: str | None, kind: str) -> list[Any]:
    """A key's list; empty if the record lacks the key, as it is to TensorFlow."""
    feature = features.get(key or "")
    if feature and feature.kind not in (kind, "none"):
        raise Fault(f"{key!r} holds {feature.kind}, and in other records {kind}.")
    return list(feature.values) if feature else []


def single(features: Features, key: str, kind: str) -> Any:
    if len(found := values(features, key, kind)) != 1:
        raise Fault(f"{key!r} has {len(found)} values, and in other records one.")
    return found[0]


def image(features: Features, keys: ImageKeys) -> bytes | Array:
    """An image file's bytes, or raw pixels in their shape."""
    data = bytes(single(features, keys.key, "bytes"))
    if not data:
        raise Fault(f"{keys.key!r} is empty, so the record holds no image.")
    if not keys.raw:
        return data
    for key in filter(None, (keys.height, keys.width, keys.channels)):
        single(features, key, "int64")
    return raw.pixels_of(features, keys)


def name(features: Features, keys: ImageKeys) -> str:
    return b"".join(values(features, keys.name, "bytes")[:1]).decode(errors="replace")


def mask(features: Features, keys: ImageKeys, layout: Layout) -> Array:
    return masks.decode(image(features, keys), strict=False).ids(layout.white_is_foreground)


def boxes(features: Features, layout: Layout, size: tuple[int, int]) -> Array:
    """`[n, 4]` as ymin, xmin, ymax, xmax in fractions."""
    lists = [values(features, key, "float") for key in layout.boxes]
    if len({len(sides) for sides in lists}) > 1 or (len(lists) == 1 and len(lists[0]) % 4):
        raise Fault(
            f"the lists of box sides have {', '.join(str(len(sides)) for sides in lists)} values, which make no boxes."
        )
    result = np.array(lists, np.float64).T.reshape(-1, 4)
    if layout.box_labels and len(labels := values(features, layout.box_labels, "int64")) != len(result):
        raise Fault(f"there are {len(result)} boxes, but {len(labels)} box labels.")
    return result[:, [1, 0, 3, 2]] / (size * 2) if layout.box_order == "xyxy" else result


def size(image: bytes | Array) -> tuple[int, int]:
    shape = (image_header(image) or (None, None))[1] if isinstance(image, bytes) else image.shape
    if shape is None:
        raise Fault("the image's header is damaged, so its size is unknown.")
    return shape[0], shape[1]
