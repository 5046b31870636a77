"""Build the notebooks from their sources in `src/`, and run them.

python notebooks/build.py            every lesson
python notebooks/build.py 04 05      these lessons
python notebooks/build.py --changed  run only lessons whose code has changed; the rest keep their outputs
python notebooks/build.py --repo owner/name    point the set-up cells and Colab badges at this GitHub repository
"""

import argparse
import ast
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

from tfr_helpers.projects import cutting

HERE = Path(__file__).parent
SETUP = HERE / "src" / "setup_cell.py"
METADATA = {
    "accelerator": "GPU",  # asks Colab for one
    "colab": {"gpuType": "T4", "toc_visible": True},
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
FOLDED = {"cellView": "form", "jupyter": {"source_hidden": True}}  # for Colab, and for JupyterLab
# No progress bars, and no search of the network for a cloud machine's credentials.
ENVIRONMENT = {"TQDM_DISABLE": "1", "NO_GCE_CHECK": "true", "AWS_EC2_METADATA_DISABLED": "true"}
WIDGET = "application/vnd.jupyter.widget-view+json"


def sources() -> list[Path]:
    return sorted((HERE / "src").glob("[0-9][0-9]_*.py"))


def _text(source: Path) -> str:
    """A lesson's source. It imports each of its recipes, whose text is pasted in here."""
    recipe = re.compile(r"^from tfr_helpers\.recipes\.\w+ import (\w+)\n", re.MULTILINE)
    return recipe.sub(lambda found: cutting.cell(found[1]), source.read_text("utf-8"))


def _link(source: Path) -> str:
    title = re.search(r'^"""\n# (.+)', source.read_text("utf-8"), re.MULTILINE)
    return f"[{title[1] if title else source.stem}]({source.stem}.ipynb)"


def _course_map() -> str:
    rows = ["| Lesson | The question it answers | Recipes to copy |", "|:--|:--|:--|"]
    for source in sources()[1:]:
        text = _text(source)
        question = " ".join(re.findall(r"\*\*(.+?)\*\*", text, re.DOTALL)[0].split())
        recipes = re.findall(r"^# Recipe, ready to copy: (.+)", text, re.MULTILINE)
        rows.append(f"| {_link(source)} | {question} | {'; '.join(recipes)} |")
    return "\n".join(rows)


def _navigation(source: Path) -> str:
    lessons = sources()
    at = lessons.index(source)
    before = [f"Before: {_link(lessons[at - 1])}"] if at else []
    after = [f"Next: {_link(lessons[at + 1])}"] if at + 1 < len(lessons) else []
    return " · ".join(
        [*before, *([f"[The map of the course]({lessons[0].stem}.ipynb#The-course)"] if at else []), *after]
    )


def with_source(cell: str, source: str) -> str:
    """The set-up cell with its SOURCE field filled in."""
    return re.sub(r'^SOURCE = ".*?"', lambda _: f"SOURCE = {json.dumps(source)}", cell, count=1, flags=re.MULTILINE)


def _badge(setup: str, source: Path) -> str:
    if not (home := re.search(r'^SOURCE = "https://github.com/(.+?)"', setup, re.MULTILINE)):
        return ""
    colab = "https://colab.research.google.com"
    return (
        "\n\n[![Open in "
        f"Colab]({colab}/assets/colab-badge.svg)]({colab}/github/{home[1]}/blob/main/notebooks/{source.stem}.ipynb)"
    )


def _folded(solution: NotebookNode) -> NotebookNode:
    """As text, so that Run All neither runs it nor lets it answer for the learner."""
    title, code = solution.source.removeprefix("# @title ").split("\n", 1)
    text = f"<details>\n<summary>{title}</summary>\n\n```python\n{code.strip()}\n```\n\n</details>"
    return nbformat.v4.new_markdown_cell(text, id=solution.id, metadata=solution.metadata)


def code_of(solution: NotebookNode) -> str:
    return solution.source.partition("```python\n")[2].rpartition("```")[0]


def assemble(source: Path) -> NotebookNode:
    """The notebook that a source stands for, not yet run."""
    cells = jupytext.reads(_text(source), fmt="py:percent").cells
    setup = SETUP.read_text("utf-8").strip()
    navigation = _navigation(source)
    cells[0].source += f"\n\n{navigation}{_badge(setup, source)}"
    cells.append(nbformat.v4.new_markdown_cell(f"---\n\n{navigation}"))
    for number, cell in enumerate(cells):
        tags = cell.metadata.get("tags", [])
        cell.id = f"cell-{number:03d}"  # jupytext would make new random ones at every build
        cell.metadata = nbformat.from_dict({key: cell.metadata[key] for key in ("alt", "tags") if key in cell.metadata})
        if "setup" in tags:  # the source has only the lesson's NEEDS
            needs = ast.literal_eval(cell.source.removeprefix("NEEDS = "))
            cell.source = "# @title Set-up\n" + setup.replace("install({})", f"install({needs!r})")
            cell.metadata.update(FOLDED)
        if "solution" in tags:
            cells[number] = _folded(cell)
        if "<!-- course map -->" in cell.source:
            cell.source = cell.source.replace("<!-- course map -->", _course_map())
    return nbformat.v4.new_notebook(cells=cells, metadata=METADATA)


def _code(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _keep_outputs(notebook: NotebookNode, path: Path) -> bool:
    """Take over the stored outputs, if they came from the very same code. The set-up cell has none."""

    def running(cells: list[NotebookNode]) -> list[str]:
        return ["" if "setup" in cell.metadata.get("tags", []) else cell.source for cell in cells]

    stored = _code(nbformat.read(path, 4)) if path.exists() else []
    if running(stored) != running(_code(notebook)):
        return False
    for cell, old in zip(_code(notebook), stored, strict=True):
        cell.outputs, cell.execution_count = old.outputs, old.execution_count
    return True


def run(notebook: NotebookNode, folder: str | Path) -> None:
    """Run it as if it lay in this folder."""
    NotebookClient(
        notebook,
        timeout=600,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        # nbval does not see what C++ libraries print, so it must not be stored either.
        extra_arguments=["--IPKernelApp.capture_fd_output=False", "--HistoryManager.enabled=False"],
    ).execute(cwd=folder, env=os.environ | ENVIRONMENT)
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in _code(notebook):  # a slider ends with its kernel, and would be shown as an error
        cell.outputs = [output for output in cell.outputs if WIDGET not in output.get("data", {})]


def repository(text: str) -> str:
    if not re.fullmatch(r"[\w-]+/[\w.-]+", text):
        raise argparse.ArgumentTypeError("Give the repository as owner/name, as in REPO=owner/name.")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lessons", nargs="*")
    parser.add_argument("--changed", action="store_true")
    parser.add_argument("--repo", type=repository)
    arguments = parser.parse_args()
    if arguments.repo:
        SETUP.write_text(with_source(SETUP.read_text("utf-8"), f"https://github.com/{arguments.repo}"), "utf-8")
        arguments.changed = True
    chosen = [source for source in sources() if source.name.startswith(tuple(arguments.lessons) or "")]
    if not chosen:
        sys.exit(f"No lesson starts with {' or '.join(arguments.lessons)}. Give its number, such as 04.")
    for source in chosen:
        notebook, path = assemble(source), HERE / f"{source.stem}.ipynb"
        if not (arguments.changed and _keep_outputs(notebook, path)):
            print(f"Running {path.name}", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                run(notebook, folder)
        nbformat.write(notebook, path)


if __name__ == "__main__":
    main()
