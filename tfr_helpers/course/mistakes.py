"""Making mistakes in a lesson without stopping it: on purpose, or in an exercise."""

import ast
import os
import re
import sys
import textwrap
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tfr_helpers.course.status import kernel_shell

CHECK = "# The check, which you need not change."  # in an exercise, the line that follows the answer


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


def forgive_answers() -> None:
    """From now on, an error in a cell that has the line CHECK is a wrong answer, and gets no traceback."""
    shell = kernel_shell()
    if shell and _as_attempt not in shell.input_transformers_cleanup:
        shell.register_magic_function(_attempt, "cell", "exercise")
        shell.input_transformers_cleanup.append(_as_attempt)


def _as_attempt(lines: list[str]) -> list[str]:
    is_exercise = any(line.rstrip() == CHECK for line in lines) and not lines[0].startswith("%%")
    return ["%%exercise\n", *lines] if is_exercise else lines


def _attempt(_: str, cell: str) -> None:
    shell = kernel_shell()
    answer, _, checking = cell.partition(CHECK)
    check_starts = answer.count("\n") + 1
    code = shell.transform_cell(answer + checking)  # without that line, or it would come here again
    name = shell.compile.cache(code)  # so that tf.function and %tb find the source
    try:
        exec(compile(code, name, "exec"), shell.user_ns)
    except Exception as error:
        sys.last_type, sys.last_value, sys.last_traceback = sys.exc_info()  # for %tb
        lines = [frame.lineno or 0 for frame in traceback.extract_tb(error.__traceback__) if frame.filename == name]
        said = str(error)
        if isinstance(error, SyntaxError) and error.filename == name:
            lines, said = [error.lineno or 0], error.msg
        own_lines = [line for line in lines if line < check_starts]
        where = f"Line {own_lines[-1]}" if own_lines else "Checking your answer"
        print(textwrap.shorten(f"Not yet. {where} raised {type(error).__name__}: {_gist(said)}", 240))
        if hint := _hint_in(checking):
            print(textwrap.fill(f"Hint: {hint}", 100))
        print("For the whole traceback, run %tb in a new cell.")


def _hint_in(checking: str) -> str | None:
    """The text that the cell's last line gives to `check`."""
    with suppress(SyntaxError):
        match ast.parse(checking).body:
            case [*_, ast.Expr(ast.Call(args=[_, ast.Constant(str(hint))]))]:
                return hint
    return None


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
