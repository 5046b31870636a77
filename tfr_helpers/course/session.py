"""Starting a lesson, and making mistakes in one without stopping it."""

import glob
import importlib
import io
import os
import re
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from tfr_helpers._support.problems import DataError, PathLike, local_path
from tfr_helpers._support.quiet import import_tensorflow
from tfr_helpers._support.reports import in_notebook
from tfr_helpers.course.gpu import missing_gpu_advice

_DRIVE = Path("/content/drive")


@cache
def scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="tfr-lesson-", ignore_cleanup_errors=True)


@cache
def notebook_folder() -> Path:
    """Where Python was working before `start` moved it."""
    return Path.cwd()


def beside_notebook(path: PathLike, must_exist: bool = True) -> Path:
    """A learner's file, folder or pattern, as a path that works from here. A relative one starts beside the notebook.

    In Colab, Drive is mounted if the path leads into it. With `must_exist`, a path that leads nowhere is an error.
    """
    full = notebook_folder() / local_path(path)
    if in_colab() and full.is_relative_to(_DRIVE) and not (_DRIVE / "MyDrive").exists():
        importlib.import_module("google.colab.drive").mount(str(_DRIVE))
    if must_exist and not full.exists() and not glob.glob(str(local_path(path)), root_dir=notebook_folder()):
        fix = "Put it beside the notebook, or give its full path."
        if in_colab():
            fix = f"Upload a zip with the folder icon on the left, or give a path that starts with {_DRIVE}/MyDrive."
        raise DataError(f"{full}: there is no such file or folder. {fix}")
    return full.relative_to(Path.cwd()) if full.is_relative_to(Path.cwd()) else full


def in_colab() -> bool:
    return "google.colab" in sys.modules


def start() -> None:
    """Import TensorFlow quietly, fix the random seeds, move to a scratch folder, and say which device will train.

    Where there is an NVIDIA driver and TensorFlow finds no GPU, it says what to install. The scratch folder is removed
    when the kernel stops.
    """
    tf = import_tensorflow()
    gpus = tf.config.list_physical_devices("GPU")
    for gpu in gpus:
        with suppress(RuntimeError):  # it is in use already, and keeps its setting
            tf.config.experimental.set_memory_growth(gpu, True)  # so that two open lessons can share it
    tf.keras.utils.set_random_seed(0)
    notebook_folder()
    os.chdir(scratch().name)
    plt.close(plt.figure())  # starts the notebook's backend, which would otherwise undo what follows
    plt.rcParams.update({"figure.facecolor": "white", "figure.dpi": 90, "font.size": 9, "axes.titlesize": 9})
    if in_notebook():
        formatter = sys.modules["IPython"].get_ipython().display_formatter
        formatter.formatters["image/png"].pop(Figure, None)
        formatter.mimebundle_formatter.for_type(Figure, _compact)
    print(f"TensorFlow {tf.__version__}, on {f'{len(gpus)} GPU' if gpus else 'the CPU'}.")
    if not gpus and (advice := missing_gpu_advice(tf)):
        print(advice)


def _compact(figure: Figure, **_: Any) -> dict[str, bytes]:
    """PNG for drawings and JPEG for photographs, which keeps a notebook small enough for GitHub to show at once."""
    png, jpeg = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", bbox_inches="tight")
    if png.tell() < 25_000:
        return {"image/png": png.getvalue()}
    figure.savefig(
        jpeg, format="jpeg", bbox_inches="tight", pil_kwargs={"quality": 80, "subsampling": 2, "optimize": True}
    )
    return {"image/jpeg": jpeg.getvalue()} if jpeg.tell() < png.tell() else {"image/png": png.getvalue()}


@contextmanager
def expect_error(kind: type[BaseException]) -> Iterator[None]:
    """Print the error of this `kind` that the block raises, without its traceback. It is a failure if none is."""
    try:
        yield
    except kind as error:
        name = type(error).__name__
        print(textwrap.fill(f"{name}: {_gist(str(error)).removeprefix(name + ': ')}", 100, break_on_hyphens=False))
    else:
        raise AssertionError(f"Expected {kind.__name__}, but nothing was raised.")


def check(is_right: Any, hint: str) -> None:
    """End an exercise: print "Correct" if `is_right`, and otherwise "Not yet" with the `hint`. It never raises."""
    print("Correct" if is_right else textwrap.fill(f"Not yet. {hint}", 100))


def _gist(message: str) -> str:
    """TensorFlow's own sentence, without the stack traces, node names and devices around it."""
    message = re.sub(r"\x1b\[\d+m", "", message).split("Original stack trace")[0].split("=== Source Location")[0]
    message = re.sub(r"\{\{function_node .*?\}\}|\[\[.*?\]\]|\[Op:.*|(?<=Queue ')_\d+_", "", message)
    # With several devices, TensorFlow lists an error from each, and the first one says it all.
    if several := re.search(r"\d+ root error\(s\) found\.\s*\(0\) (?:[A-Z_]+:)?\s*(.*)", message):
        message = several[1]
    noise = (" ", "\t", "Graph execution error", "Detected at node", "Node:", "<stack", "in user code", "Error in user")
    lines = message.strip().split("\n")
    if lines[0].startswith(noise):
        lines = [line for line in lines if line.strip() and not line.startswith(noise)][:1] or lines[-1:]
    sentence = re.sub(r"^Error in user-defined function passed to .*?: (?=[A-Z][a-z]+ )(?!Iter)", "", " ".join(lines))
    return " ".join(sentence.replace(os.getcwd() + os.sep, "").split())
