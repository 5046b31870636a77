"""The lessons of each release, as a learner kept them, on today's package. Run it with `make test-released`.

They come from the git history, so a shallow clone will not do. Outputs are not compared, since a message may improve;
but each cell must run, with its assertions, and each solution must still be right.
"""

import subprocess

import nbformat
import pytest

from notebooks import build
from tests.support import ROOT

RELEASES = ["7817543", "2b46c39"]


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def lessons_of(commit):
    paths = git("ls-tree", "--name-only", commit, "notebooks/").splitlines()
    return [f"{commit}:{path}" for path in paths if path.endswith(".ipynb")]


def verdicts(notebook):
    texts = [output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", [])]
    return [verdict for text in texts for verdict in ("Correct", "Not yet") if text.startswith(verdict)]


@pytest.mark.parametrize("lesson", [lesson for commit in RELEASES for lesson in lessons_of(commit)])
def test_a_released_lesson_runs(lesson, tmp_path):
    notebook = nbformat.reads(git("show", lesson), 4)
    stored = verdicts(notebook)
    build.run(notebook, tmp_path)
    assert verdicts(notebook) == stored
