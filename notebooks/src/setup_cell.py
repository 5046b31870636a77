# Installs what this lesson needs and does not find. As in Colab, that may be the package itself,
# which then comes from SOURCE: a git URL, a folder on Drive, or an uploaded zip or wheel.
SOURCE = ""  # @param {type:"string"}
# What this lesson needs beside the package, as {module: what pip calls it}.
NEEDS = {}

import importlib.metadata
import importlib.util
import os
import subprocess
import sys
import tempfile


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def pip(*arguments):
    """Leaves TensorFlow, and what it was built against, as they are."""
    installed = {(d.name or "").lower(): d.version for d in importlib.metadata.distributions()}
    kept = {"tensorflow", "tensorflow-cpu", "tensorflow_cpu", "keras", "numpy", "protobuf"}
    kept |= {"fsspec"} if "gcsfs" in installed else set()  # each release of gcsfs needs its own
    kept = [name for name in installed if name in kept or name.startswith("opencv")]
    with tempfile.TemporaryDirectory() as folder:
        pins = os.path.join(folder, "pins.txt")
        with open(pins, "w") as file:
            file.writelines(f"{name}=={installed[name]}\n" for name in kept)
        done = python("-m", "pip", "install", "--constraint", pins, *arguments)
    importlib.invalidate_caches()
    if done.returncode:
        raise RuntimeError(f"pip failed:\n{done.stderr[-2000:]}")


def unusable(modules):
    """A package can be there and yet fail. It is tried apart, so that nothing half-loaded stays."""
    return [module for module in modules if python("-c", f"import {module}").returncode]


# A mere folder of that name, such as a clone, has no origin.
if not getattr(importlib.util.find_spec("tfr_helpers"), "origin", None):
    source = SOURCE.strip()
    if "://" in source and not source.startswith("git+") and not source.endswith((".zip", ".whl")):
        source = "git+" + source
    elif "://" not in source and not os.path.exists(source):
        raise RuntimeError(
            "Enter where the course is in the SOURCE field, then run this cell again: its git URL, "
            "its folder on a mounted Drive, or the path of a zip or wheel that you have uploaded."
            + (f" There is nothing at {source!r}." if source else "")
        )
    elif "://" not in source:
        source = os.path.abspath(source)  # or pip would look a bare name up online
    pip("--no-deps", source)
    # Any build of these will do, and a second one beside it would overwrite its files.
    builds = {"tensorflow": "tensorflow", "opencv": "cv2"}
    present = tuple(name for name, module in builds.items() if importlib.util.find_spec(module))
    required = importlib.metadata.requires("tfr-helpers")
    try:
        pip(*(name for name in required if "extra" not in name and not name.startswith(present)))
    except BaseException:
        python("-m", "pip", "uninstall", "--yes", "tfr-helpers")  # so that the next run tries again
        raise

failing = unusable(NEEDS)
for options in ([], ["--force-reinstall", "--no-deps"]):
    if failing:
        pip(*options, *(NEEDS[module] for module in failing))
        failing = unusable(failing)
if failing:
    reason = python("-c", f"import {failing[0]}").stderr.strip().splitlines()[-1:]
    raise RuntimeError(f"{failing[0]} was installed, but cannot be imported: {''.join(reason)}")
