"""`show`: a grid of examples with their labels, masks, boxes or targets."""

import os
from collections.abc import Sequence
from itertools import islice
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from tfr_helpers._support.problems import DataError, PathLike, UsageError, check_count, check_optional_count, local_path
from tfr_helpers._support.reports import in_notebook
from tfr_helpers.plots.examples import examples_in
from tfr_helpers.plots.grid import draw_grid
from tfr_helpers.records.opening import SplitNames, open_records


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
    figure = draw_grid(examples, own_titles, classes, columns)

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
