"""Each message in docs/errors.md is provoked in the way that the page says, and has the wording of its heading."""

import platform
import re
import shutil

import keras
import pytest
import tensorflow as tf

from tests import error_messages as messages
from tests.support import ROOT

PINS = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
IS_PINNED = {f"tensorflow=={tf.__version__}", f"keras=={keras.__version__}"} <= set(PINS)
IS_WITHOUT_A_GPU = (platform.system(), platform.machine()) == ("Linux", "x86_64") and not shutil.which("nvidia-smi")


def wording(text):
    """Without the numbers, which vary, and the marks around code."""
    return re.sub(r"\d+", "N", " ".join(text.replace("`", "").split()))


def test_each_heading_has_a_cause():
    parts = [*messages.CAUSES, *messages.AT_THE_START]
    assert sorted(map(messages.heading_with, parts)) == sorted(messages.HEADINGS)


@pytest.mark.parametrize("part", messages.CAUSES)
def test_the_cause_gives_the_message(part, tmp_path):
    expected = messages.heading_with(part) if IS_PINNED else part
    assert wording(expected) in wording(messages.provoked(part, tmp_path))


def test_the_input_also_runs_out_if_the_steps_fall_short_of_its_end():
    with pytest.raises(UserWarning, match="Your input ran out of data"):
        messages.fit([0, 1], batches=5, steps_per_epoch=3, epochs=2)


@pytest.mark.parametrize("fix", [{"compile": False}, {"custom_objects": {"my_loss": messages.my_loss}}])
def test_a_model_with_a_loss_of_its_own_loads_as_the_page_says(fix, tmp_path):
    assert messages.save_and_load(tmp_path, **fix).output_shape == (None, 1)


@pytest.mark.slow
@pytest.mark.skipif(not IS_WITHOUT_A_GPU, reason="these lines come on Linux on x86-64, with no GPU")
@pytest.mark.parametrize("part", messages.AT_THE_START)
def test_a_harmless_line_is_printed_at_the_start_and_can_be_hidden(part):
    if part == "Could not find cuda drivers" and not tf.__version__.startswith("2.20"):
        pytest.skip("the page gives this line for TensorFlow 2.20")
    assert wording(messages.heading_with(part)) in wording(messages.start_up_lines())
    assert part not in messages.start_up_lines(level="3")
