"""Every lesson, opened alone on Colab's Python and package versions. Run it with `make test-colab`."""

import json
import os
import subprocess
import sys

import nbformat
import pytest

from notebooks import build
from tests.notebooks.answers import attempts
from tests.support import ROOT

BIN = ROOT / ".venv-colab/bin"
# The installed packages that a lesson cannot help replacing. Colab's tensorflow-metadata does not import. Its gcsfs fixes
# the version of s3fs, whose aiobotocore needs wrapt 1.
MAY_CHANGE = {"11_scaling_up": {"tensorflow-metadata", "wrapt"}}
RUN = """
import nbclient, nbformat
notebook = nbformat.read("lesson.ipynb", 4)
nbclient.NotebookClient(notebook, timeout=900).execute()
nbformat.write(notebook, "lesson.ipynb")
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def versions():
    return {entry["name"].lower(): entry["version"] for entry in json.loads(run(BIN / "pip", "list", "--format=json"))}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The package is not installed: the first lesson's set-up cell must do that, and the later ones add their needs."""
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    run(BIN / "pip", "uninstall", "--yes", "tfr-helpers")
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("lesson", [source.stem for source in build.sources()])
def test_a_lesson_installs_what_it_needs_and_runs(lesson, wheel, tmp_path):
    before, notebook = versions(), nbformat.read(build.HERE / f"{lesson}.ipynb", 4)
    notebook.cells[1].source = build.with_source(notebook.cells[1].source, str(wheel))
    starters, solutions = (
        [c for c in notebook.cells if tag in c.metadata.get("tags", [])] for tag in ("exercise", "solution")
    )
    for number, (starter, solution) in enumerate(zip(starters, solutions, strict=True)):
        for source in attempts(lesson[:2], number, starter.source, build.code_of(solution)).values():
            notebook.cells.append(nbformat.v4.new_code_cell(source))  # it raises at a wrong verdict
    nbformat.write(notebook, tmp_path / "lesson.ipynb")
    run(BIN / "python", "-c", RUN, cwd=tmp_path, env=os.environ | {"PATH": f"{BIN}:/usr/bin:/bin"})

    after = versions()
    assert {name for name in before if after[name] != before[name]} <= MAY_CHANGE.get(lesson, set())
    if lesson in MAY_CHANGE:
        run(BIN / "pip", "check")  # what was there must accept the new versions
