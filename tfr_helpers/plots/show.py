"""`show`: a grid of examples with their labels, masks, boxes or targets."""

import io
import math
import os
import sys
from collections.abc import Sequence
from itertools import islice
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from tfr_helpers._support.problems import DataError, PathLike, UsageError, check_count, check_optional_count, local_path
from tfr_helpers._support.reports import in_notebook
from tfr_helpers.plots.examples import Example, examples_in
from tfr_helpers.plots.panel import add_legend, draw, title_of
from tfr_helpers.records.opening import SplitNames, open_records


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


def show(
    source: Any,
    split: SplitNames = None,
    *,
    n: int = 12,
    classes: Sequence[str] | None = None,
    titles: Sequence[str] | None = None,
    columns: int | None = None,
    shape: Sequence[int] | None = None,
    dtype: str | None = None,
    file: PathLike | None = None,
) -> Figure:
    """Draw the first examples with their labels, mask overlays, boxes or targets, and return the figure.

    Args:
        source: A path, a dataset from `read` or `batches`, or one batch or example.
        split: For a path, the split to draw, or a list of splits. The default is the first.
        n: How many examples to draw at most.
        classes: Names for the ids. A path brings its own.
        titles: Your own title for each example, such as a prediction.
        columns: How many examples stand in a row.
        shape: For raw pixels that are stored without one: (height, width, channels), or (height, width).
        dtype: For raw pixels that are stored without one, if it is not "uint8".
        file: Save the figure here, instead of showing it.
    """
    check_count("n", n)
    check_optional_count("columns", columns)
    if _is_path(source):
        from tfr_helpers.reading import dataset

        records = open_records(source, split, shape, dtype)
        if split is None:
            records = records.of_split(next(iter(records.splits), None))
        records.require_readable()
        if classes is None:
            classes = records.classes
        source = dataset.examples(records)
    examples = list(islice(examples_in(source), n))
    if not examples:
        raise DataError("There is nothing to show: the dataset or batch is empty.")
    own_titles = [] if titles is None else [str(title) for title in titles[:n]]
    figure = _draw_grid(examples, own_titles, classes, columns)

    if file is not None:
        try:
            figure.savefig(local_path(file))
        except (OSError, ValueError) as error:
            raise UsageError(f"{file}: the figure cannot be saved ({error}). Name a .png file in a folder.") from None
        finally:
            plt.close(figure)
    elif not in_notebook():
        if figure.canvas.required_interactive_framework:
            plt.show()
        else:
            plt.close(figure)
    return figure


def _is_path(source: Any) -> bool:
    paths = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(path, str | os.PathLike) for path in paths)


def _draw_grid(
    examples: list[Example], titles: list[str], classes: Sequence[str] | None, columns: int | None
) -> Figure:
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
        title = titles[number] if number < len(titles) else title_of(example, classes)
        if beside:
            draw(axes[2 * number], {"image": example[beside]}, beside, classes, offset, side)
        draw(axes[panels * number + panels - 1], example, title, classes, offset, side)
    add_legend(figure, examples, classes)
    return figure
