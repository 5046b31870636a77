"""Making mistakes in a lesson without stopping it."""

import os
import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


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
