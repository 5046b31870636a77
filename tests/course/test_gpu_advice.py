"""What `course.start()` says on a machine with an NVIDIA driver. A stand-in for `nvidia-smi` plays the driver."""

import re
import subprocess

import matplotlib
import pytest
import tensorflow as tf
from nbval.plugin import get_sanitize_patterns

from tests.support import ROOT, save
from tfr_helpers import course
from tfr_helpers.course import gpu

ON_THE_CPU = f"TensorFlow {tf.__version__}, on the CPU.\n"


@pytest.fixture
def start(tmp_path, monkeypatch, capsys):
    """Gives what `start` prints, on Linux with a build for CUDA that finds no GPU."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind=None: [])
    monkeypatch.setattr(tf.test, "is_built_with_cuda", lambda: True)
    monkeypatch.setattr(tf.keras.utils, "set_random_seed", lambda seed: None)  # other tests share this process

    def printed():
        with matplotlib.rc_context():
            course.start()
        return capsys.readouterr().out

    return printed


@pytest.fixture
def driver(tmp_path):
    save(tmp_path / "nvidia-smi", "").chmod(0o755)


def test_without_a_driver_there_is_no_advice(start):
    assert start() == ON_THE_CPU


def test_with_a_driver_it_names_the_libraries_for_this_tensorflow(start, driver):
    printed = start()
    assert printed.startswith(ON_THE_CPU) and f'%pip install "tensorflow[and-cuda]=={tf.__version__}"' in printed


@pytest.mark.slow
@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this build does not look for a GPU")
def test_the_advised_command_shows_tensorflows_own_log(start, driver):
    command = start().splitlines()[-1].strip().removeprefix("!")
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert done.returncode == 0 and re.search(r"\w\.cc:\d+\]", done.stderr)


def test_a_gpu_that_is_found_needs_no_advice(start, driver, monkeypatch):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind=None: ["a GPU"])
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", lambda *_: None)
    assert start() == f"TensorFlow {tf.__version__}, on 1 GPU.\n"


@pytest.mark.parametrize("value", ["", "-1"])
def test_nor_does_one_that_the_user_has_hidden(start, driver, monkeypatch, value):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", value)
    assert start() == ON_THE_CPU


def test_windows_is_sent_to_wsl2(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with monkeypatch.context() as patch:
        patch.setattr("shutil.which", lambda name: name)
        patch.setattr("sys.platform", "win32")
        advice = gpu.missing_gpu_advice(tf)
    assert "WSL2" in advice and "pip" not in advice


def test_a_build_for_the_cpu_is_not_told_to_add_libraries(start, driver, monkeypatch):
    monkeypatch.setattr(tf.test, "is_built_with_cuda", lambda: False)
    printed = start()
    assert "for the CPU alone" in printed and "%pip" not in printed


def test_the_advice_does_not_fail_the_lessons_under_nbval(start, driver):
    printed = start()
    for pattern, replacement in get_sanitize_patterns((ROOT / "notebooks/sanitize.cfg").read_text()):
        printed = re.sub(pattern, replacement, printed)
    assert printed == "TensorFlow VERSION, on DEVICE.\n"
