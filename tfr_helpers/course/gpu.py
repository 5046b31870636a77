"""Saying why TensorFlow does not use the machine's NVIDIA card."""

import os
import shlex
import shutil
import sys
from typing import Any

_UNUSED = "This machine has an NVIDIA driver, but TensorFlow finds no GPU."
_FIND_DEVICES = "import tensorflow as tf; tf.config.list_physical_devices()"


def missing_gpu_advice(tf: Any) -> str | None:
    """What to install, given that TensorFlow finds no GPU. None if there is no driver, or the GPUs are hidden."""
    if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    if sys.platform == "win32":
        return (
            f"{_UNUSED}\n"
            "On Windows it can use one only inside WSL2. Install that with `wsl --install`, and the course in it,\n"
            "with `make gpu lab`."
        )
    if not tf.test.is_built_with_cuda():
        return (
            f"{_UNUSED}\n"
            "This build of TensorFlow is for the CPU alone. Install the course in a new environment, with its\n"
            "extra `gpu`. That needs Linux on x86-64."
        )
    return (
        f"{_UNUSED}\n"
        "It needs the CUDA libraries. Run this in a cell, and then restart the kernel:\n"
        f'    %pip install "tensorflow[and-cuda]=={tf.__version__}"\n'
        "If they are there already, this shows TensorFlow's own reason:\n"
        f'    !TF_CPP_MIN_LOG_LEVEL=0 {shlex.quote(sys.executable)} -c "{_FIND_DEVICES}"'
    )
