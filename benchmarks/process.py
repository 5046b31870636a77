"""Measuring a whole process. Linux and macOS only."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence


def measure(command: Sequence[str | os.PathLike[str]]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes. The peak is at least that of the process that calls this."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"This failed: {command}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak
