"""The second half of a lesson's set-up cell. It runs before the package's own requirements are there."""

import importlib
import importlib.metadata
import importlib.util
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.requirements import Requirement  # each kernel has it, and so has matplotlib

from tfr_helpers.course import status

# Any build of these will do, and a second one beside it would overwrite its files.
_BUILDS = {"tensorflow": "tensorflow", "opencv-python-headless": "cv2"}
_KEPT = {"tensorflow", "tensorflow-cpu", "tensorflow_cpu", "keras", "numpy", "protobuf"}
_OPTIONAL = {"ai_edge_litert"}  # some machines have no build of it, and its lesson says what it then skips


def install(needs: Mapping[str, str]) -> None:
    """Install what the package lacks, and what a lesson `needs`, as {module: what pip calls it}."""
    status.watch_cells()
    if lacking := [text for text in importlib.metadata.requires("tfr-helpers") or () if _is_lacking(text)]:
        _pip([], lacking)

    _provide({module: name for module, name in needs.items() if module not in _OPTIONAL})
    for module in _OPTIONAL & needs.keys():
        try:
            _provide({module: needs[module]})
        except RuntimeError as error:
            print(f"The lesson goes on without {needs[module]}. {str(error).strip().splitlines()[-1]}")


def _provide(needs: Mapping[str, str]) -> None:
    failing = _unusable(needs)
    for options in ([], ["--force-reinstall", "--no-deps"]):
        if failing:
            _pip(options, [needs[module] for module in failing])
            failing = _unusable(failing)
    if failing:
        reason = _python("-c", f"import {failing[0]}").stderr.strip().splitlines()[-1:]
        raise RuntimeError(f"{failing[0]} was installed, but cannot be imported: {''.join(reason)}")


def _is_lacking(text: str) -> bool:
    wanted = Requirement(text)
    if wanted.marker:  # it belongs to an extra
        return False
    if wanted.name in _BUILDS:
        return importlib.util.find_spec(_BUILDS[wanted.name]) is None
    try:
        return not wanted.specifier.contains(importlib.metadata.version(wanted.name), prereleases=True)
    except importlib.metadata.PackageNotFoundError:
        return True


def _python(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def _pip(options: list[str], names: list[str]) -> None:
    """It leaves TensorFlow, and what that was built against, as they are."""
    print("Installing", ", ".join(names))
    installed = {(found.name or "").lower(): found.version for found in importlib.metadata.distributions()}
    kept = [name for name in installed if name in _KEPT or name.startswith("opencv")]
    if {"gcsfs", "fsspec"} <= installed.keys():  # each release of gcsfs needs its own fsspec
        kept.append("fsspec")
    with tempfile.TemporaryDirectory() as folder:
        pins = Path(folder, "pins.txt")
        pins.write_text("".join(f"{name}=={installed[name]}\n" for name in kept))
        done = _python("-m", "pip", "install", "--constraint", str(pins), *options, *names)
    importlib.invalidate_caches()
    if done.returncode:
        raise RuntimeError(f"pip failed:\n{done.stderr[-2000:]}")


def _unusable(modules: Iterable[str]) -> list[str]:
    """A package can be there and yet fail. It is tried apart, so that nothing half-loaded stays."""
    return [module for module in modules if _python("-c", f"import {module}").returncode]
