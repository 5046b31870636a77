"""The pages that are gathered from others: the front page, the recipes, and the reference."""

import re
from collections.abc import Iterable, Mapping

from nbformat import NotebookNode

import tfr_helpers
from tfr_helpers import course

# Each heading of the sidebar, with its pages.
CONTENTS = {
    "Start": ["notebooks/00_*", "running"],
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
        "docs/guarantees",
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


def front_page(readme: str) -> str:
    """The README, with a way in for a reader who has no clone, and the sidebar's contents."""
    title, rest = readme.split("\n", 1)
    start = "**[Start with lesson 00](notebooks/00_start_here.ipynb)** · [Download and run a lesson](running.md)"
    trees = (
        _directive("toctree", [":hidden:", ":glob:", f":caption: {caption}", "", *pages])
        for caption, pages in CONTENTS.items()
    )
    return "\n\n".join([title, f"{start} · [Look up an error](docs/errors.md)", rest, *trees])


def recipes(notebooks: Mapping[str, NotebookNode]) -> str:
    """A list of all the recipes, and then their code."""
    listed = [
        "# Recipes",
        "A recipe is a function to copy into your own program. It brings its own imports, and needs nothing of "
        "`tfr_helpers`. Its docstring says what it assumes, and it raises an error if that does not hold.",
    ]
    shown, seen = [], set()
    by_number = {name[:2]: name for name in notebooks}
    for task, numbers in TASKS.items():
        rows = {}
        shown.append(f"## {task}")
        for number in numbers:
            for cell in notebooks[by_number[number]].cells:
                if "recipe" not in cell.metadata.get("tags", []):
                    continue
                name = re.findall(r"^def (\w+)", cell.source, re.MULTILINE)[-1]
                purpose = cell.source.splitlines()[0].removeprefix("# Recipe, ready to copy: ")
                rows[name] = f"- [`{name}`](#recipe-{name}): {purpose}"
                if name not in seen:  # a recipe that several tasks list has its code under the first
                    seen.add(name)
                    shown.append(f"(recipe-{name})=\n### {purpose[0].upper()}{purpose[1:]}")
                    shown.append(f"[Lesson {number}](notebooks/{by_number[number]}) shows it in use.")
                    shown.append(f"```python\n{cell.source}\n```")
        listed += [f"**{task}**", "\n".join(rows.values())]
    return "\n\n".join([*listed, *shown])


def with_links_to_the_reference(markdown: str) -> str:
    """Make a link of each public name that stands alone as code, such as `write` or `tfr.write`."""
    full_names = {name: f"{module.__name__}.{name}" for module in (course, tfr_helpers) for name in module.__all__}

    def linked(found: re.Match[str]) -> str:
        name = (found["code"] or "").removeprefix("tfr.")
        return f"{{py:obj}}`{found['code']} <{full_names[name]}>`" if name in full_names else found[0]

    # Blocks of code, headings and links are matched too, so that they stay as they are.
    return re.sub(r"(?s:```.*?```)|(?m:^#.*)|\[[^]]*\]\(|`(?P<code>[^`]+)`", linked, markdown)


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
