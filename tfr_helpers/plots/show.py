"""`show`: a grid of examples with their labels, masks, boxes or targets."""

import io
import math
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from tfr_helpers._support.problems import DataError, PathLike, UsageError, check_count, local_path
from tfr_helpers._support.reports import in_notebook
from tfr_helpers.images.masks import IGNORE
from tfr_helpers.plots.panel import Example, add_legend, draw, title_of
from tfr_helpers.records.opening import open_records
from tfr_helpers.records.parts import PARTS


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
    split: str | None = None,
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
        split: For a path, the split to draw. The default is the first.
        n: How many examples to draw at most.
        classes: Names for the ids. A path brings its own.
        titles: Your own title for each example, such as a prediction.
        columns: How many examples stand in a row.
        shape: For raw pixels that are stored without one: (height, width, channels), or (height, width).
        dtype: For raw pixels that are stored without one, if it is not "uint8".
        file: Save the figure here, instead of showing it.
    """
    check_count("n", n)
    check_count("columns", 1 if columns is None else columns)
    if _is_path(source):
        from tfr_helpers.reading import dataset

        records = open_records(source, split, shape, dtype)
        records = records.of_split(next(iter(records.splits), None))
        records.require_readable()
        classes = records.classes if classes is None else classes
        source = dataset.examples(records)
    elements = source if hasattr(source, "element_spec") or isinstance(source, Iterator) else [source]
    examples = list(islice((example for element in elements for example in _examples(element)), n))
    if not examples:
        raise DataError("There is nothing to show: the dataset or batch is empty.")

    first = examples[0]
    beside = next((part for part in ("target", "original") if part in first), None)
    panels = 2 if beside else 1
    small = max(first["image"].shape[:2]) <= 64 and "boxes" not in first
    columns = min(len(examples), columns or (3 if beside else 6 if small else 4))
    rows = math.ceil(len(examples) / columns)
    side = min(2.4, 9 / (columns * panels), 1.4 if small else 9)
    aspect = float(np.clip(np.median([e["image"].shape[0] / e["image"].shape[1] for e in examples]), 0.5, 1.3))
    size = side * columns * panels, (side * aspect + 0.3) * rows + 0.3 * ("mask" in first)
    figure = plt.figure(figsize=size, layout="constrained", facecolor="white", FigureClass=_Grid)
    axes = figure.subplots(rows, columns * panels, squeeze=False).ravel()
    for axis in axes:
        axis.set_axis_off()
    offset = 0.5 if min(float(example["image"].min()) for example in examples) < 0 else 0.0
    for number, example in enumerate(examples):
        title = titles[number] if titles is not None and number < len(titles) else title_of(example, classes)
        if beside:
            draw(axes[2 * number], {"image": example[beside]}, beside, classes, offset, side)
        draw(axes[panels * number + panels - 1], example, str(title), classes, offset, side)
    add_legend(figure, examples, classes)

    if file is not None:
        try:
            figure.savefig(local_path(file))
        except (OSError, ValueError) as error:
            raise UsageError(f"{file}: the figure cannot be saved ({error}). Name a .png file in a folder.") from None
        finally:
            plt.close(figure)
    elif not in_notebook():
        plt.show() if figure.canvas.required_interactive_framework else plt.close(figure)
    return figure


def _is_path(source: Any) -> bool:
    paths = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(path, str | os.PathLike) for path in paths)


def _examples(element: Any) -> Iterable[Example]:
    """Whatever `read` or `batches` gives, as `read`'s dicts of arrays."""
    inputs, answers = element[:2] if isinstance(element, tuple) else (element, None)
    parts = dict(inputs) if isinstance(inputs, Mapping) else {"image": inputs}
    if "search" in parts and "image" not in parts:
        parts["image"] = parts.pop("search")
    if "image" not in parts:
        raise UsageError(f"show needs a dict with an 'image', but this has {list(parts)}. Rename the key.")
    if isinstance(answers, Mapping):
        names = {part.per_box: part.name for part in PARTS.values() if part.per_box}
        parts |= {names[name]: value for name, value in answers.items() if name in names}
    elif answers is not None:
        parts["boxes" if "target" in parts else "mask" if np.ndim(answers) > 2 else "label"] = answers
    images = parts["image"]
    batched = np.ndim(images[0]) == 3 or (np.ndim(images[0]) == 2 and np.shape(images[0])[-1] > 4)
    for index in range(len(images)) if batched else [None]:
        example = {name: np.asarray(value if index is None else value[index]) for name, value in parts.items()}
        if "mask" in example:
            mask = np.atleast_3d(example["mask"])
            example["mask"] = mask[..., 0] if mask.shape[2] == 1 else np.where(mask.any(2), mask.argmax(2), IGNORE)
        yield example
