"""Additions to nbval's run of the lessons.

Each exercise is also given a wrong answer. A cell fails if it tries to reach another host. And what needs the
pretrained network is skipped where that cannot be had, except in CI.
"""

import copy
import os
import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

import pytest

from tests.support import SWITCHES, offline

os.environ.update(dict.fromkeys(SWITCHES, "true"))


@cache
def why_not_pretrained():
    from tfr_helpers import DataError
    from tfr_helpers.course.pretrained import weights_file

    try:
        weights_file()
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
        report.result = list(with_wrong_answers(report.result, collector))
    return report


def with_wrong_answers(items, notebook):
    """The notebook's cells, and before each solution a spoilt copy, which must print what the starter printed."""
    from tests.notebooks.wrong_answers import MISTAKES, with_mistake

    mistakes = iter(MISTAKES[notebook.path.name[:2]])
    for position, item in enumerate(items):
        if "solution" in item.cell.metadata.get("tags", []):
            attempt = copy.deepcopy(items[position - 1].cell)
            attempt.source = with_mistake(item.cell.source, next(mistakes))
            name = f"{item.name}, answered wrongly"
            yield type(item).from_parent(
                notebook, name=name, cell_num=item.cell_num, cell=attempt, options=item.options
            )
        yield item


def pytest_collection_modifyitems(items):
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
