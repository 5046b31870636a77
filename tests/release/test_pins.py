"""`constraints.txt` fits each machine that the README names. It asks the package index: run it with `make test-pins`.

Nothing is installed. uv resolves for the other machine, and takes only wheels, since a learner has no compiler.
"""

import os
import re
import subprocess
import sys

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT

README = " ".join((ROOT / "README.md").read_text("utf-8").split())
FIRST, LAST = map(int, re.search(r"Python 3\.(\d+) to 3\.(\d+)", README).groups())
PYTHONS = [f"3.{minor}.0" for minor in range(FIRST, LAST + 1)]  # the oldest of each, since some packages refuse it
GLIBC = re.search(r"glibc 2\.(\d+) or later", README)[1]
MACOS = re.search(r"macOS (\d+) or later", README)[1]

# name: uv's platform, and the version of macOS
MACHINES = {
    "Linux": (f"x86_64-manylinux_2_{GLIBC}", ""),
    "Linux on Arm": (f"aarch64-manylinux_2_{GLIBC}", ""),
    "Windows": ("x86_64-pc-windows-msvc", ""),
    **{f"macOS {version}": ("aarch64-apple-darwin", f"{version}.0") for version in range(int(MACOS), 16)},
}
NOT_SERVED = {
    f"Python 3.{LAST + 1}": (f"3.{LAST + 1}", MACHINES["Linux"]),
    "Intel Macs": (PYTHONS[1], ("x86_64-apple-darwin", "15.0")),
    "Windows on Arm": (PYTHONS[1], ("aarch64-pc-windows-msvc", "")),
}
PURE_PYTHON = ["promise", "tfrecord"]  # they have no wheel, and need no compiler
LINES = (ROOT / "constraints.txt").read_text().splitlines()
PINNED = {canonicalize_name(Requirement(line).name) for line in LINES if line and not line.startswith("#")}


def resolve(python, machine, *arguments, **options):
    platform, macos = machine
    command = [sys.executable, "-m", "uv", "pip", "compile", "--python-version", python, "--python-platform", platform]
    command += ["--only-binary=:all:", *(f"--no-binary={name}" for name in PURE_PYTHON), *arguments]
    environment = os.environ | ({"MACOSX_DEPLOYMENT_TARGET": macos} if macos else {})
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, **options)


def packages(python, machine, *extras):
    done = resolve(python, machine, "pyproject.toml", "--constraint=constraints.txt", *(f"--extra={e}" for e in extras))
    assert done.returncode == 0, done.stderr
    return set(re.findall(r"^([\w.-]+)==", done.stdout, re.MULTILINE))


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("machine", MACHINES)
def test_all_that_make_installs_has_a_wheel_and_a_pin(python, machine):
    found = packages(python, MACHINES[machine], "dev")
    assert "tensorflow" in found and found - PINNED == set()


@pytest.mark.parametrize("python", PYTHONS)
def test_the_extra_gpu_brings_cuda_on_linux(python):
    found = packages(python, MACHINES["Linux"], "dev", "gpu")
    assert any(name.startswith("nvidia-cudnn") for name in found) and found - PINNED == set()


@pytest.mark.parametrize("machine", ["Windows", f"macOS {MACOS}"])
def test_the_extra_gpu_does_no_harm_where_there_is_no_cuda(machine):
    assert packages(PYTHONS[0], MACHINES[machine], "gpu") == packages(PYTHONS[0], MACHINES[machine])


@pytest.mark.parametrize("name", NOT_SERVED)
def test_tensorflow_has_no_build_for_what_the_readme_leaves_out(name):
    done = resolve(*NOT_SERVED[name], "-", input="tensorflow>=2.19")
    assert name in README and "No solution found" in done.stderr


def test_conda_installs_the_same_pins_on_a_python_that_is_named():
    python, *_, from_pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    assert f"{python.removeprefix('python=')}.0" in PYTHONS
    assert "--constraint constraints.txt" in from_pip["pip"]
