"""Laying examples out in one figure."""

import io
import math
import sys
from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from tfr_helpers.plots.examples import Example
from tfr_helpers.plots.panel import add_legend, draw


class _Grid(Figure):
    def _ipython_display_(self) -> None:
        """As a cell's value, appear once: here, and not again when the cell ends."""
        formatters = sys.modules["IPython"].get_ipython().display_formatter
        data = formatters.mimebundle_formatter(self) or {}
        data = data[0] if isinstance(data, tuple) else data
        if not data:
            picture = io.BytesIO()
            self.savefig(picture, format="png")
            data = {"image/png": picture.getvalue()}
        plt.close(self)
        sys.modules["IPython.display"].display({"text/plain": repr(self), **data}, raw=True)

    def __repr__(self) -> str:
        return f"<Figure with {len(self.axes)} Axes>"


def draw_grid(examples: list[Example], titles: list[str], classes: Sequence[str] | None, columns: int | None) -> Figure:
    first = examples[0]
    beside = next((part for part in ("target", "original") if part in first), None)
    is_small = max(first["image"].shape[:2]) <= 64 and "boxes" not in first
    if beside:
        panels, usual_columns = 2, 3
    elif is_small:
        panels, usual_columns = 1, 6
    else:
        panels, usual_columns = 1, 4
    columns = min(len(examples), columns or usual_columns)
    rows = math.ceil(len(examples) / columns)

    side = min(1.4 if is_small else 2.4, 9 / (columns * panels))  # in inches
    aspect = float(np.clip(np.median([e["image"].shape[0] / e["image"].shape[1] for e in examples]), 0.5, 1.3))
    size = side * columns * panels, (side * aspect + 0.3) * rows + 0.3 * ("mask" in first)
    figure = plt.figure(figsize=size, layout="constrained", facecolor="white", FigureClass=_Grid)
    axes = figure.subplots(rows, columns * panels, squeeze=False).ravel()
    for axis in axes:
        axis.set_axis_off()

    is_centered = min(float(example["image"].min()) for example in examples) < 0
    offset = 0.5 if is_centered else 0.0
    for number, example in enumerate(examples):
        if beside:
            draw(axes[2 * number], {"image": example[beside]}, beside, classes, offset, side)
        draw(axes[panels * number + panels - 1], example, titles[number], classes, offset, side)
    add_legend(figure, examples, classes)
    return figure
