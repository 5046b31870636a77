"""Drawing one example: its pixels, its title, and any mask or boxes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from tfr_helpers.images.masks import IGNORE
from tfr_helpers.plots.examples import Example
from tfr_helpers.plots.text import literal
from tfr_helpers.plots.titles import class_name
from tfr_helpers.records.parts import NO_LABEL
from tfr_helpers.sample import Array

_COLORS = ("#bcbd22", "#ff5a36", "#00b7eb", "#ffd400", "#3ddc84", "#ff6ec7", "#b388ff", "#ff9f1c", "#2ec4b6", "#d7ccc8")


def _displayable(image: Array, offset: float) -> Array:
    """Pixels in 0..1, from any of the scalings; other ranges are stretched."""
    image = np.atleast_3d(image)[..., : 3 if image.shape[-1] > 2 else 1]
    pixels = np.nan_to_num(image.astype(np.float32))
    low, high = float(pixels.min()), float(pixels.max())
    if image.dtype == np.uint8 or (image.dtype.kind == "f" and low >= 0 and 1.01 < high <= 255.01):
        pixels /= 255
    elif image.dtype.kind == "f" and low + offset >= -0.01 and high + offset <= 1.01:
        pixels += offset
    else:
        pixels = (pixels - low) / (high - low or 1)
    return np.broadcast_to(pixels.clip(0, 1), (*pixels.shape[:2], 3))


def _color(number: int) -> str:
    return "#ffffff" if number == IGNORE else _COLORS[number % len(_COLORS)]


def draw(axis: Axes, example: Example, title: str, classes: Sequence[str] | None, offset: float, side: float) -> None:
    pixels = _displayable(example["image"], offset).copy()
    height, width = pixels.shape[:2]
    labels = example.get("box_labels")
    if labels is not None and labels.ndim == 2:  # one-hot, and all zeros where padded
        labels = np.where(labels.any(1), labels.argmax(1), NO_LABEL)
    for number, region in _regions(example, labels):
        if region.shape == (height, width):
            pixels[region] = 0.5 * pixels[region] + 0.5 * np.array(to_rgb(_color(int(number))))
    axis.imshow(pixels, extent=(0, width, height, 0))

    for index, box in enumerate(np.reshape(example.get("boxes", []), (-1, 4)).tolist()):
        if labels is None:
            _draw_box(axis, box, (height, width), _color(IGNORE), None)
        elif (number := int(labels[index])) >= 0:
            _draw_box(axis, box, (height, width), _color(number), class_name(number, classes))

    room = int(side * 14)  # characters
    lines = [line if len(line) <= room else "…" + line[1 - room :] for line in title.split("\n")]
    style = literal("\n".join(lines))
    axis.set_title(style.pop("s"), **style, size=9, color="black")


def _regions(example: Example, box_labels: Array | None) -> list[tuple[int, Array]]:
    """Each class id that is to be tinted, and its pixels."""
    regions = []
    if "mask" in example:
        regions += [(number, example["mask"] == number) for number in np.unique(example["mask"]).tolist() if number]
    if box_labels is not None and "box_masks" in example:
        regions += zip(box_labels.tolist(), example["box_masks"] > 0, strict=True)
    return regions


def _draw_box(axis: Axes, box: list[float], size: tuple[int, int], color: str, name: str | None) -> None:
    top, left, bottom, right = box
    height, width = size
    corner = left * width, top * height
    axis.add_patch(Rectangle(corner, (right - left) * width, (bottom - top) * height, fill=False, color=color, lw=1.5))
    if name is not None:
        tag = {"facecolor": color, "edgecolor": "none", "pad": 0.8}
        place = "top" if top < 0.1 else "bottom"  # inside the box, where there is no room above it
        text = axis.text(*corner, **literal(name), size=7, va=place, color="black", bbox=tag)
        text.set_in_layout(False)


def add_legend(figure: Figure, examples: list[Example], classes: Sequence[str] | None) -> None:
    ids = sorted({int(n) for example in examples if "mask" in example for n in np.unique(example["mask"])} - {0})[:24]
    if ids:
        handles = [Patch(facecolor=_color(number), edgecolor="grey") for number in ids]
        legend = figure.legend(handles, [""] * len(ids), loc="outside lower center", ncols=6, frameon=False, fontsize=9)
        for number, text in zip(ids, legend.get_texts(), strict=True):
            style = literal("ignore" if number == IGNORE else class_name(number, classes))
            text.set(text=style.pop("s"), color="black", **style)
