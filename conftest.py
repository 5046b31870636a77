"""The order of the tests, the choice of `make quick`, and additions to nbval's run of the lessons.

Each exercise is also given wrong and right answers. A cell fails if it tries to reach another host. And what needs
the pretrained network is skipped where that cannot be had, except in CI.
"""

import copy
import json
import os
import subprocess
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path
from unittest import mock

import pytest

from tests.support import SWITCHES, offline

os.environ.update(dict.fromkeys(SWITCHES, "true"))
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers fill the cores, so more threads would only wait for each other
    for name in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")


@cache
def why_not_pretrained():
    from tfr_helpers import DataError
    from tfr_helpers.course.pretrained import weights_file

    try:
        weights_file()
        weights_file("facebook/dinov2-small")
    except DataError as error:
        return str(error)
    return None


def needs_pretrained(item):
    if item.path.suffix == ".ipynb":
        return "safetensors" in item.parent.nb.cells[1].source  # the set-up cell's NEEDS
    return item.get_closest_marker("pretrained") is not None


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if collector.path.suffix == ".ipynb" and report.passed:
        report.result = list(with_answers(report.result, collector))
    return report


def with_answers(items, notebook):
    """The notebook's cells, and after each exercise the answers that learners give."""
    from notebooks.build import code_of
    from tests.notebooks.answers import attempts

    solutions = [code_of(cell) for cell in notebook.nb.cells if "solution" in cell.metadata.get("tags", [])]
    starters = [item for item in items if "exercise" in item.cell.metadata.get("tags", [])]
    for item in items:
        yield item
        if item in starters:
            number = starters.index(item)
            for name, source in attempts(notebook.path.name[:2], number, item.cell.source, solutions[number]).items():
                cell = copy.deepcopy(item.cell)
                cell.source, cell.outputs = source, []
                yield type(item).from_parent(
                    notebook, name=f"{item.name}, {name}", cell_num=item.cell_num, cell=cell, options=item.options
                )


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out slow tests, and lessons whose code is committed")


@cache
def has_changed(lesson):
    """Whether a notebook's code differs from that of the last commit."""

    def code(text):
        return [cell["source"] for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]

    committed = subprocess.run(["git", "show", f"HEAD:./{lesson.name}"], cwd=lesson.parent, capture_output=True)
    return committed.returncode != 0 or code(committed.stdout) != code(lesson.read_bytes())


def is_slow(item):
    return item.path.suffix == ".ipynb" or item.get_closest_marker("slow") is not None


def is_for_quick(item):
    return has_changed(item.path) if item.path.suffix == ".ipynb" else not is_slow(item)


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not is_for_quick(item)])
        items[:] = filter(is_for_quick, items)
    # The long files come first, so that no worker is left alone with one at the end.
    slow_tests = Counter(item.path for item in items if is_slow(item))
    items.sort(key=lambda item: (item.path.suffix != ".ipynb", -slow_tests[item.path]))
    for item in filter(needs_pretrained, items):
        reason = why_not_pretrained()  # fetches it, in CI too, since a lesson's kernel cannot
        if reason and not os.environ.get("CI"):
            item.add_marker(pytest.mark.skip(reason=reason))


@cache
def log_folder():
    return tempfile.TemporaryDirectory(prefix="tfr-outside-")


def outside_log(item):
    return Path(log_folder().name, item.path.stem)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """nbval starts a lesson's kernel here, before its first cell."""
    if item.path.suffix != ".ipynb":
        return (yield)
    with mock.patch.dict(os.environ, offline(outside_log(item))):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    yield
    if item.path.suffix == ".ipynb" and (log := outside_log(item)).exists():
        attempts = log.read_text("utf-8")
        log.unlink()
        pytest.fail(f"The lesson tried to leave this machine, for:\n{attempts}")


def pytest_terminal_summary(terminalreporter):
    reasons = {str(report.longrepr[-1]) for report in terminalreporter.stats.get("skipped", [])}
    for reason in sorted(reason for reason in reasons if "HF_ENDPOINT" in reason):
        terminalreporter.write_line(f"The lessons on the pretrained network did not run. {reason}")
