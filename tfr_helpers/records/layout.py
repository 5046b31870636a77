"""Which keys hold what. Writing and reading both go through this module."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from tfr_helpers.records.example import Feature

Shape: TypeAlias = tuple[int | None, ...]  # None where records differ

OURS = "tfr_helpers"
IMAGE, TARGET = "image/", "image/target/"
SOURCE_ID, LABEL = "image/source_id", "image/class/label"
MASK, MASK_FORMAT = "image/segmentation/class/encoded", "image/segmentation/class/format"
BOX_KEYS = tuple(f"image/object/bbox/{side}" for side in ("ymin", "xmin", "ymax", "xmax"))
BOX_LABELS, BOX_TEXTS = "image/object/class/label", "image/object/class/text"
DIFFICULT, IS_CROWD, BOX_MASKS = "image/object/difficult", "image/object/is_crowd", "image/object/mask"
EXTRA = "extra/"
# The keys of the dicts that readers give. An extra cannot take one of these names.
OUTPUTS = ("image", "name", "label", "mask", "boxes", "box_labels", "box_masks", "target", "target_name", "original")


class Extra(NamedTuple):
    dtype: str  # a NumPy name, or "string"
    shape: Shape

    @property
    def kind(self) -> str:
        return "bytes" if self.dtype == "string" else "float" if self.dtype.startswith("float") else "int64"


@dataclass(frozen=True)
class ImageKeys:
    """Where one image of a record is, and what is known of it before decoding."""

    key: str
    formats: tuple[str, ...]  # ("raw",), or the file formats that occur
    shape: Shape = (None, None, None)
    dtype: str = "uint8"  # as readers give it
    height: str | None = None
    width: str | None = None
    channels: str | None = None
    dtype_key: str | None = None  # set only where raw records differ in type
    name: str | None = None

    @property
    def raw(self) -> bool:
        return self.formats == ("raw",)


@dataclass(frozen=True)
class Layout:
    """The parts that every record of a split has, and their keys."""

    image: ImageKeys
    name: str = OURS
    target: ImageKeys | None = None
    label: str | None = None
    mask: ImageKeys | None = None
    white_is_foreground: bool = False  # the stored masks are black and white pictures, not ids
    boxes: tuple[str, ...] = ()  # the keys of ymin, xmin, ymax, xmax; or one key that holds all, see `box_order`
    box_order: str = "yxyx"  # for one key: "yxyx" in fractions, or "xyxy" in pixels
    box_labels: str | None = None
    box_masks: str | None = None
    extras: Mapping[str, Extra] = field(default_factory=dict)  # by key

    @property
    def task(self) -> str:
        parts = {"target": self.target, "boxes": self.boxes, "mask": self.mask, "label": self.label}
        return task_of([part for part, keys in parts.items() if keys])


def task_of(parts: Collection[str]) -> str:
    tasks = {"target": "pairs", "boxes": "detection", "mask": "segmentation", "label": "classification"}
    return next((task for part, task in tasks.items() if part in parts), "unlabelled")


def own_layout(described: Mapping[str, Any], parts: Collection[str]) -> Layout:
    """The layout of one of our own splits, from the manifest's `layout` and the split's `parts`."""

    def image_keys(prefix: str, image: Mapping[str, Any]) -> ImageKeys:
        dtypes = image["dtypes"]
        return ImageKeys(
            prefix + "encoded",
            tuple(image["formats"]),
            tuple(image["shape"]),
            dtypes[0] if len(dtypes) == 1 else "uint8",
            prefix + "height",
            prefix + "width",
            prefix + "channels",
            prefix + "dtype" if len(dtypes) > 1 and image["formats"] == ["raw"] else None,
            prefix + "filename",
        )

    image = image_keys(IMAGE, described["image"])
    extras = {EXTRA + name: Extra(extra["dtype"], tuple(extra["shape"])) for name, extra in described["extras"].items()}
    return Layout(
        image,
        target=image_keys(TARGET, described["target"]) if "target" in parts else None,
        label=LABEL if "label" in parts else None,
        mask=ImageKeys(MASK, ("png",), (*image.shape[:2], 1)) if "mask" in parts else None,
        boxes=BOX_KEYS if "boxes" in parts else (),
        box_labels=BOX_LABELS if "box_labels" in parts else None,
        box_masks=BOX_MASKS if "box_masks" in parts else None,
        extras={key: extra for key, extra in extras.items() if key in parts},
    )


def text_feature(*texts: str) -> Feature:
    return Feature("bytes", [text.encode("utf-8", "backslashreplace") for text in texts])


def image_features(
    prefix: str, name: str, data: bytes, format: str, shape: Sequence[int], dtype: str
) -> dict[str, Feature]:
    features = {
        prefix + "encoded": Feature("bytes", (data,)),
        prefix + "format": text_feature(format),
        prefix + "filename": text_feature(name),
        prefix + "height": Feature("int64", shape[:1]),
        prefix + "width": Feature("int64", shape[1:2]),
        prefix + "channels": Feature("int64", shape[2:]),
    }
    if format == "raw":
        features[prefix + "dtype"] = text_feature(dtype)
    return features
