"""Plain pictures and charts. Unlike `tfr.show`, they draw exactly what they are given, mistakes included."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, GREY, PURPLE = "#bcd9f2", "#ffd3a3", "#c3e6c0", "#e6e6e6", "#dccdf0"
INK, STRONG = "#222222", "#3b7dbd"


def grid(images: Mapping[str, Any], columns: int | None = None, side: float = 2.2, top: float | None = None) -> None:
    """Draw `images`, a dict by title, in one row or in so many `columns`. Each gets a `side` of that many inches.

    `top` is the value that is white in a grey image; the default suits its type.
    """
    arrays = {title: np.squeeze(np.asarray(image)) for title, image in images.items()}
    columns = columns or len(arrays)
    rows = math.ceil(len(arrays) / columns)
    aspect = min(1.3, max(array.shape[0] / array.shape[1] for array in arrays.values()))
    size = side * columns, (side * aspect + 0.4) * rows
    _, axes = plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)
    for axis in axes.flat:
        axis.set_axis_off()
    for axis, (title, array) in zip(axes.flat, arrays.items(), strict=False):
        array = array.clip(0, 1) if array.dtype.kind == "f" and array.ndim == 3 else array
        axis.imshow(array, cmap="gray", vmin=0, vmax=top or (255 if array.dtype == np.uint8 else 1))
        axis.set(title=title, xticks=[], yticks=[])
        axis.set_axis_on()  # its frame, or a white picture would vanish
    plt.show()


def bars(charts: Mapping[str, Mapping[str, float]]) -> None:
    """Draw bar charts side by side. `charts` has a dict of the bars' names and lengths under each title."""
    rows = max(map(len, charts.values()))
    size = max(6.5, 4.4 * len(charts)), 0.7 + 0.3 * rows
    _, axes = plt.subplots(1, len(charts), figsize=size, layout="constrained", squeeze=False)
    for axis, (title, values) in zip(axes.flat, charts.items(), strict=True):
        decimals = 0 if max(values.values()) >= 20 or all(value % 1 == 0 for value in values.values()) else 2
        drawn = axis.barh(list(values), list(values.values()), color=STRONG)
        axis.bar_label(drawn, [f"{value:,.{decimals}f}" for value in values.values()], padding=3)
        axis.invert_yaxis()
        axis.set_title(title, loc="left")
        axis.set_xticks([])
        axis.margins(x=0.18)
        axis.spines[["top", "right", "bottom"]].set_visible(False)
    plt.show()


def curves(*histories: Any) -> None:
    """Draw what Keras's `fit` returned: each metric by epoch, on the training and the validation data.

    Several histories follow each other, divided by a dotted line.
    """
    draw_curves([history.history for history in histories])
    plt.show()


def draw_curves(logs: Sequence[Mapping[str, Sequence[float]]], epochs_to_come: int = 0) -> Figure:
    """Each of the `logs` has a run's values by name. The axis leaves room for the epochs that are still to come."""
    names = [name for name in logs[0] if f"val_{name}" in logs[0]] or list(logs[0])
    size = 4.2 * len(names), 2.5
    figure, axes = plt.subplots(1, len(names), figsize=size, layout="constrained", squeeze=False)
    for axis, name in zip(axes.flat, names, strict=True):
        for key, label, color in ((name, "training", STRONG), (f"val_{name}", "validation", "#e07b22")):
            if values := [value for log in logs for value in log.get(key, ())]:
                axis.plot(range(1, len(values) + 1), values, color=color, label=label, marker=".")
        ends = np.cumsum([len(log.get(name, ())) for log in logs])
        for epoch in ends[:-1]:
            axis.axvline(epoch + 0.5, color=INK, linestyle=":", linewidth=0.8)
        axis.set_title(name, loc="left")
        axis.set(xlabel="epoch", xlim=(0.5, ends[-1] + epochs_to_come + 0.5))
        axis.locator_params(axis="x", integer=True)
        axis.spines[["top", "right"]].set_visible(False)
    axes[0, 0].legend(frameon=False)
    return figure


def confusion(counts: Any, classes: Sequence[str]) -> None:
    """Draw a confusion matrix. `counts` has a row for each of the true `classes`, and a column for each guess."""
    counts = np.asarray(counts)
    side = min(9, 1.6 + 0.42 * len(classes))
    _, axis = plt.subplots(figsize=(side, side), layout="compressed")
    axis.imshow(counts, cmap="Blues")
    for (row, column), count in np.ndenumerate(counts):
        if count:
            color = "white" if count > counts.max() / 2 else INK
            axis.text(column, row, str(count), ha="center", va="center", color=color)
    axis.set_xticks(range(len(classes)), classes, rotation=40, ha="right", parse_math=False)
    axis.set_yticks(range(len(classes)), classes, parse_math=False)
    axis.set(xlabel="predicted", ylabel="ground truth")
    plt.show()
