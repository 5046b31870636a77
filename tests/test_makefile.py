"""The Makefile's targets, run with programs that only say what they were given."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, SWITCHES, save

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="there is no make")

TARGETS = re.findall(r"^([a-z][a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
FOR_LEARNERS = {"install", "gpu", "lab"}
PROGRAM = f'#!/bin/sh\necho "ran with [{" ".join(f"${name}" for name in SWITCHES)}]"\n'


@pytest.fixture
def make(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    environment = {"PATH": os.environ["PATH"]}

    def run(*arguments, **variables):
        command = ["make", "--silent", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True)

    return run


@pytest.fixture
def installed(tmp_path):
    for venv in (".venv", ".venv-oldest", ".venv-colab"):
        for name in ("python", "pip", "jupyter", "pytest", "ruff", "mypy"):
            save(tmp_path / venv / "bin" / name, PROGRAM).chmod(0o755)
    save(tmp_path / ".venv/installed", "")


def seen(done):
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines())


def test_jupyterlab_gets_the_users_environment_as_it_is(make, installed):
    assert seen(make("lab")) == {"ran with [ ]"}
    assert seen(make("lab", NO_GCE_CHECK="mine")) == {"ran with [mine ]"}


@pytest.mark.parametrize("target", sorted(set(TARGETS) - FOR_LEARNERS))
def test_no_test_or_build_looks_for_cloud_credentials(make, installed, target):
    assert seen(make(target, "PYTHON=true", "COLAB_PYTHON=true")) == {"ran with [true true]"}


@pytest.mark.parametrize("version", [(3, 9), (3, 10), (3, 15)], ids=str)
def test_a_python_that_is_not_served_is_refused_before_anything_is_made(make, tmp_path, version):
    pretend = f"#!{sys.executable}\nimport sys\nsys.version_info = {version}\nexec(sys.argv[2])\n"
    save(tmp_path / "other", pretend).chmod(0o755)
    done = make("lab", "PYTHON=./other")
    assert done.returncode and "3.11 to 3.14" in done.stderr and "make lab PYTHON=python3.1" in done.stderr
    assert not (tmp_path / ".venv").exists()


def test_new_pins_go_into_the_environment_that_is_there_whatever_python3_is(make, installed, tmp_path):
    os.utime(tmp_path / ".venv/installed", (0, 0))
    assert seen(make("install", "PYTHON=false")) == {"ran with [ ]"}
    assert (tmp_path / ".venv/installed").stat().st_mtime > 0
