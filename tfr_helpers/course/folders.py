"""Where a lesson's files go, and where a learner's are found."""

import glob
import importlib
import sys
import tempfile
from functools import cache
from pathlib import Path

from tfr_helpers._support.problems import DataError, PathLike, local_path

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
