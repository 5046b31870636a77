"""What `tfr new` writes."""

import ast
import re
import subprocess
import sys

import pytest

import tfr_helpers as tfr
from tests.notebooks.recipes import RECIPES, name_of
from tests.support import cli, contents, python, save

TASKS = ["classification", "segmentation", "detection"]


@pytest.mark.parametrize("task", TASKS)
def test_a_project_has_just_the_recipes_that_it_calls_as_the_lessons_show_them(out, task):
    assert cli("new", task, out).returncode == 0
    files = {name: text.decode() for name, text in contents(out).items()}
    assert sorted(files) == ["README.md", "export.py", "recipes.py", "requirements.txt", "train.py"]
    assert not any("tfr_helpers" in text for text in files.values())

    in_lessons = {name_of(source): source.split("\n\n\n", 1)[1] for _, source in RECIPES}
    defined = [node.name for node in ast.parse(files["recipes.py"]).body if isinstance(node, ast.FunctionDef)]
    assert all(in_lessons[name] in files["recipes.py"] for name in defined)
    assert set(defined) == set(re.findall(r"recipes\.(?!py)([a-z]\w+)", files["train.py"] + files["export.py"]))
    for setting in re.findall(r"`([A-Z_]{4,})\b", files["README.md"]):
        assert f"\n{setting} = " in files["train.py"]
    checked = subprocess.run(
        [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F", out], capture_output=True
    )
    assert checked.returncode == 0, checked.stdout


def test_no_file_is_overwritten_and_others_may_be_there(out):
    save(out / "photos.txt", "mine"), save(out / "README.md", "mine")
    done = cli("new", "detection", out)
    assert done.returncode == 1 and "README.md already" in done.stderr
    assert contents(out) == {"photos.txt": b"mine", "README.md": b"mine"}
    (out / "README.md").unlink()
    assert len(contents(tfr.new("detection", out))) == 6


def test_a_wrong_task_or_place_is_refused(tmp_path, out):
    with pytest.raises(tfr.UsageError, match="segmentation"):
        tfr.new("masks", out)
    with pytest.raises(tfr.DataError, match="is a file"):
        tfr.new("detection", save(tmp_path / "a.txt", ""))
    assert not out.exists()


def test_it_needs_no_tensorflow(out):
    python("import sys, tfr_helpers; sys.modules['tensorflow'] = None; tfr_helpers.new('detection', sys.argv[1])", out)
    assert (out / "train.py").exists()
