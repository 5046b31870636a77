"""Running a project's scripts as its owner would, and photos in the forms that it must get right."""

import csv
import os
import re
import subprocess
import sys

import numpy as np
from PIL import Image

import tfr_helpers as tfr
from tests.support import save


def project(task, folder, **settings):
    """A new project with these settings. Importing the package fails there."""
    script = tfr.new(task, folder) / "train.py"
    text = script.read_text("utf-8")
    for name, value in settings.items():
        text, changed = re.subn(rf"^{name} = .*", f"{name} = {value!r}", text, flags=re.MULTILINE)
        assert changed == 1
    script.write_text(text, "utf-8")
    save(folder / "barred/tfr_helpers.py", "raise ImportError('A project must run without the package.')")
    return folder


def start(folder, *arguments, python=sys.executable):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    variables = os.environ | {"PYTHONPATH": str(folder / "barred"), "PYTHONUNBUFFERED": "1"}
    return subprocess.Popen([python, *map(str, arguments)], cwd=folder, env=variables, **options)


def run(folder, *arguments, status=0, **options):
    process = start(folder, *arguments, **options)
    printed, _ = process.communicate()
    assert process.returncode == status and "Traceback" not in printed, printed[-3000:]
    return printed


def predictions(folder, photos, **options):
    """{each photo's path from `photos`: its rows}"""
    run(folder, "work/model/predict.py", photos, "--out", "answers", **options)
    rows = {path.relative_to(photos).as_posix(): [] for path in photos.rglob("*.*")}
    with open(folder / "answers/predictions.csv", encoding="utf-8", newline="") as table:
        for row in csv.DictReader(table):
            rows[os.path.relpath(row["file"], photos)].append(row)
    return rows


def save_forms(image, folder, name):
    """Save it as it is, turned by EXIF, in grey, and stretched very wide. Returns {path from folder: its stretch}."""
    save(folder / f"plain/{name}.png", image)
    save(folder / f"turned/{name}.jpg", image.rotate(90, expand=True), orientation=6, quality=95)
    save(folder / f"grey/{name}.png", image.convert("L"))
    save(folder / f"wide/{name}.png", image.resize((6 * image.width, image.height), Image.BICUBIC))
    return {f"plain/{name}.png": 1, f"turned/{name}.jpg": 1, f"grey/{name}.png": 1, f"wide/{name}.png": 6}


def iou(row, corners, stretch):
    a, b = np.array([float(row[side]) for side in ("x1", "y1", "x2", "y2")]), np.multiply(corners, [stretch, 1] * 2)
    overlap = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return overlap / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - overlap)
