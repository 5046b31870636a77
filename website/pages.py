"""The pages that are gathered from others: the contents, the recipes, and the reference."""

from collections.abc import Iterable, Mapping

from nbformat import NotebookNode

import tfr_helpers
from tfr_helpers import course

# Each heading of the sidebar, with its pages.
CONTENTS = {
    "Start": ["notebooks/00_*"],
    "Foundations": ["notebooks/0[123]_*"],
    "Tasks, by hand": ["notebooks/0[4567]_*"],
    "Readers": ["notebooks/0[89]_*"],
    "Living with records": ["notebooks/1[01]_*"],
    "Projects": ["notebooks/1[2-9]_*", "docs/projects"],
    "To look up": ["recipes", "docs/cheatsheet", "docs/glossary", "docs/errors"],
    "The package": [
        "docs/api",
        "reference",
        "docs/inputs",
        "docs/format",
        "docs/performance",
        "data_samples/README",
        "docs/contributing",
    ],
}
# Each task of the page of recipes, with the lessons whose recipes it takes.
TASKS = {
    "Writing and parsing any record": ["02", "03"],
    "Classification": ["04", "12"],
    "Tags and numbers as labels; run-length masks": ["15"],
    "Segmentation": ["05", "13"],
    "Detection": ["06", "14"],
    "Tracking pairs": ["07"],
    "Experiments, wrong labels and a stronger backbone": ["16"],
    "Exporting: SavedModel and LiteRT": ["17"],
    "Input pipelines, large data sets and checkpoints": ["09", "11"],
    "Debugging a file": ["10"],
    "GPU settings, and TensorFlow 1": ["01", "08"],
}


def contents() -> str:
    """What follows the README on the front page."""
    trees = (
        _directive("toctree", [":hidden:", ":glob:", f":caption: {caption}", "", *pages])
        for caption, pages in CONTENTS.items()
    )
    return "\n\n".join(trees)


def recipes(notebooks: Mapping[str, NotebookNode]) -> str:
    parts = [
        "# Recipes",
        "Each recipe brings its own imports, and needs nothing of `tfr_helpers`. Its docstring says what it assumes, "
        "and outside those assumptions it raises. The lesson shows each one in use.",
    ]
    by_number = {name[:2]: name for name in notebooks}
    for task, numbers in TASKS.items():
        lesson_of: dict[str, str] = {}  # a recipe that both lessons have stands once
        for number in numbers:
            for cell in notebooks[by_number[number]].cells:
                if "recipe" in cell.metadata.get("tags", []):
                    lesson_of.setdefault(cell.source, number)
        parts.append(f"## {task}")
        for source, number in lesson_of.items():
            title = source.splitlines()[0].removeprefix("# Recipe, ready to copy: ")
            parts.append(f"### {title[0].upper()}{title[1:]}")
            parts.append(f"From [lesson {number}](notebooks/{by_number[number]}).")
            parts.append(f"```python\n{source}\n```")
    return "\n\n".join(parts)


def reference() -> str:
    parts = ["# API reference", "Each public name, from its docstring. [The overview](docs/api.md) sorts them by use."]
    for module in (tfr_helpers, course):
        parts.append(f"## `{module.__name__}`")
        lines = []
        for name in sorted(module.__all__, key=str.lower):
            if isinstance(getattr(module, name), type):
                lines += [f".. autoclass:: {module.__name__}.{name}", "   :members:", ""]
            else:
                lines += [f".. autofunction:: {module.__name__}.{name}", ""]
        parts.append(_directive("eval-rst", lines))
    return "\n\n".join(parts)


def _directive(name: str, lines: Iterable[str]) -> str:
    return "\n".join([f"```{{{name}}}", *lines, "```"])
