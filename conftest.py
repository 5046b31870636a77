"""What needs the pretrained network is skipped where that cannot be had, except in CI."""

import os
from functools import cache

import pytest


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


def pytest_collection_modifyitems(items):
    if not os.environ.get("CI"):
        for item in filter(needs_pretrained, items):
            if reason := why_not_pretrained():
                item.add_marker(pytest.mark.skip(reason=reason))


def pytest_terminal_summary(terminalreporter):
    reasons = {str(report.longrepr[-1]) for report in terminalreporter.stats.get("skipped", [])}
    for reason in sorted(reason for reason in reasons if "HF_ENDPOINT" in reason):
        terminalreporter.write_line(f"The lessons on the pretrained network did not run. {reason}")
