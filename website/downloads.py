"""What the site hands out beside the lessons: the package, its pins, the projects, and photos to try them on."""

import shutil
import subprocess
import sys
from pathlib import Path

import tfr_helpers as tfr

ROOT = Path(__file__).parent.parent
WHEEL = f"tfr_helpers-{tfr.__version__}-py3-none-any.whl"
TASKS = ("classification", "segmentation", "detection")


def write(folder: Path) -> None:
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder],
        cwd=ROOT,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    shutil.copy(ROOT / "constraints.txt", folder)
    shutil.copy(ROOT / "data_samples/flowers.zip", folder)
    for task in TASKS:
        project = f"{task}_project"
        tfr.new(task, folder / project)
        shutil.make_archive(str(folder / project), "zip", folder, project)
