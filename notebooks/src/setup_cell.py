# Installs what is missing. In Colab that includes the course, whose place you give as SOURCE.
SOURCE = ""  # @param {type:"string"}
import importlib.util
import os
import subprocess
import sys

if not getattr(importlib.util.find_spec("tfr_helpers"), "origin", None):  # a mere folder has none
    source = SOURCE.strip() if "://" in SOURCE else os.path.abspath(SOURCE.strip() or "?")
    if "://" not in source and not os.path.exists(source):
        advice = "Upload the course's wheel or zip, and enter its name in the SOURCE field."
        raise RuntimeError(f"There is no file {SOURCE!r} here. {advice} A git URL works too.")
    if "://" in source and not source.startswith("git+") and not source.endswith((".zip", ".whl")):
        source = "git+" + source
    print("Installing the course from", source)
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", source, "lazy-loader"]
    if (done := subprocess.run(pip, capture_output=True, text=True)).returncode:
        raise RuntimeError(f"pip failed:\n{done.stderr[-2000:]}")
    importlib.invalidate_caches()

from tfr_helpers.course.installing import install

install({})
