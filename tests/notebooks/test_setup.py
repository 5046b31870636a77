"""The set-up cell and `make colab`, as far as they can be tried without installing anything."""

import importlib.metadata
import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from notebooks import build
from tests.support import ROOT, python

CELL = build.SETUP.read_text("utf-8")


@pytest.fixture
def no_pip(monkeypatch):
    calls = []
    monkeypatch.setattr(subprocess, "run", lambda *arguments, **options: calls.append(arguments))
    return calls


def test_it_does_nothing_where_the_package_is_present(no_pip, capsys):
    exec(CELL, {})
    assert (no_pip, capsys.readouterr().out) == ([], "")


@pytest.mark.parametrize("source", ["", "tfr-helpers"])
def test_without_a_source_it_says_what_to_enter_and_never_installs_a_bare_name(no_pip, monkeypatch, tmp_path, source):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(RuntimeError, match="SOURCE field"):
        exec(build.with_source(CELL, source), {})
    assert no_pip == []


@pytest.mark.slow
def test_make_colab_fills_in_the_field_adds_badges_and_keeps_the_outputs(tmp_path):
    copy = shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks", ignore=shutil.ignore_patterns("scratch"))
    for repo in ("old/home", "owner/name"):
        subprocess.run([sys.executable, copy / "build.py", "--repo", repo], check=True)
    for path in copy.glob("*.ipynb"):
        cells, before = nbformat.read(path, 4).cells, nbformat.read(build.HERE / path.name, 4).cells
        assert f"github/owner/name/blob/main/notebooks/{path.name})" in cells[
            0
        ].source and "old/home" not in path.read_text("utf-8")
        assert 'SOURCE = "https://github.com/owner/name"' in cells[1].source
        assert [cell.get("outputs") for cell in cells] == [cell.get("outputs") for cell in before]


@pytest.fixture
def broken(tmp_path, monkeypatch):
    """A module that is present and fails. pip is replaced by a function, which cures it at the given call."""
    (tmp_path / "needed.py").write_text("raise ImportError('needs a later protobuf')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    real_run, state = subprocess.run, {"cured_at": None, "calls": []}

    def run(command, **options):
        if "pip" not in command:
            return real_run(command, **options)
        state["calls"].append(command[6:])
        state["pins"] = Path(command[5]).read_text()
        if len(state["calls"]) == state["cured_at"]:
            (tmp_path / "needed.py").write_text("")
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", run)
    return state


NEEDING = CELL.replace("install({})", 'install({"needed": "needed<2", "json": "fine"})')


@pytest.mark.parametrize("cured_at", [1, 2])
def test_a_package_that_is_present_but_unusable_is_installed_again(broken, cured_at):
    broken["cured_at"] = cured_at
    exec(NEEDING, {})
    assert broken["calls"] == [["needed<2"], ["--force-reinstall", "--no-deps", "needed<2"]][:cured_at]
    assert "tensorflow==" in broken["pins"] and "tensorflow-metadata" not in broken["pins"]


def test_a_package_that_stays_unusable_is_named_with_its_error(broken):
    with pytest.raises(RuntimeError, match="needed was installed, but cannot be imported: ImportError: needs a later"):
        exec(NEEDING, {})


def test_a_lesson_goes_on_without_litert_where_that_has_no_wheel(tmp_path, monkeypatch, capsys):
    (tmp_path / "ai_edge_litert.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    exec(CELL.replace("install({})", 'install({"ai_edge_litert": "ai-edge-litert==0"})'), {})
    assert "The lesson goes on without ai-edge-litert==0. ERROR: No matching" in capsys.readouterr().out


def test_requirements_that_are_missing_or_too_old_are_installed_and_no_others(broken, monkeypatch):
    required = ["numpy", "pillow>=999", "not-there", "opencv-python-headless", "tensorflow", "other; extra == 'dev'"]
    monkeypatch.setattr(importlib.metadata, "requires", lambda name: required)
    exec(CELL, {})
    assert broken["calls"] == [["pillow>=999", "not-there"]]


def test_the_installer_needs_none_of_what_it_installs():
    code = "import sys, tfr_helpers.course.installing; print(*{name.split('.')[0] for name in sys.modules})"
    assert not {"numpy", "PIL", "matplotlib", "tqdm", "fsspec"} & set(python(code).split())
