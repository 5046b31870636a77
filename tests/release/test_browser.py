"""The course in real JupyterLab. Run it with `make test-browser`."""

import os
import shutil
import socket
import subprocess
import sys
import time

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import ROOT


@pytest.fixture
def lab(tmp_path):
    """A function that opens a notebook of `tmp_path / "notebooks"`."""
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")  # JupyterLab saves as it goes
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = [f"--port={port}", "--ip=127.0.0.1", "--no-browser", "--allow-root", "--IdentityProvider.token=test"]
    flags += [
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    environment = os.environ | {"JUPYTER_CONFIG_DIR": str(tmp_path / "config")}
    del environment["PYTEST_CURRENT_TEST"]  # with it, the kernel hides what C++ prints, and a learner's does not
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *flags], cwd=tmp_path, env=environment)
    try:
        for _ in range(300):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        with sync_playwright() as playwright:
            chromium = shutil.which("chromium") or shutil.which("chromium-browser")
            page = playwright.chromium.launch(executable_path=chromium).new_page(
                viewport={"width": 1200, "height": 12000}
            )
            expect.set_options(timeout=180_000)

            def open_notebook(name):
                page.goto(f"http://127.0.0.1:{port}/lab/tree/notebooks/{name}?token=test")
                expect(page.get_by_text("| Idle")).to_be_visible()
                return page

            yield open_notebook
    finally:
        server.terminate()
        server.wait()


def test_a_learner_runs_a_lesson_unfolds_a_solution_and_follows_a_link(lab):
    page = lab("00_start_here.ipynb")
    notebook = page.locator(".jp-NotebookPanel:not(.lm-mod-hidden)")
    expect(notebook.locator("h1")).to_contain_text("Start here")
    page.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
    expect(notebook.locator(".jp-OutputArea-output")).to_have_count(0)
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    expect(notebook.locator(".jp-CodeCell").last.locator(".jp-OutputArea")).to_contain_text("Correct")
    expect(notebook.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
    expect(notebook.locator(".jp-OutputArea table").first).to_contain_text("480")

    solution = notebook.locator(".jp-CodeCell", has_text="Solution 1")
    expect(solution).not_to_contain_text("np.zeros")
    solution.locator(".jp-InputPlaceholder").click()
    expect(solution).to_contain_text("np.zeros")

    notebook.get_by_role("link", name="04 · Classification").click()
    expect(page.locator("h1", has_text="Classification")).to_be_visible()


@pytest.mark.parametrize("name", ["03_encoded_or_raw", "09_tf_data", "10_debugging_records"])
def test_a_slider_redraws_its_picture_and_nothing_is_red(lab, name):
    page = lab(f"{name}.ipynb")
    expect(page.locator(".jp-OutputArea img").first).to_be_visible()
    expect(page.get_by_text("Error displaying widget")).to_have_count(0)
    page.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    expect(page.locator(".jp-CodeCell").last.locator(".jp-OutputArea")).to_contain_text("Correct")
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)

    picture = page.locator("img.widget-image")
    before = picture.get_attribute("src")
    page.locator(".widget-slider .noUi-handle").press("ArrowRight")
    expect(picture).not_to_have_attribute("src", before)


def test_a_learner_pages_through_records_and_filters_them(lab, tmp_path):
    cell = """import tfr_helpers as tfr
tfr.write(tfr.sample_data("clothes"), "records", split={"train": 0.8, "val": 0.2})
tfr.browse("records")"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "notebooks/browse.ipynb")
    page = lab("browse.ipynb")
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")

    expect(page.get_by_text("1 to 12 of 1,600")).to_be_visible()
    first = page.locator("img.widget-image").screenshot()
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text("13 to 24 of 1,600")).to_be_visible()
    assert page.locator("img.widget-image").screenshot() != first
    page.get_by_label("Split", exact=True).select_option("val")
    expect(page.get_by_text("1 to 12 of 400")).to_be_visible()
    page.get_by_label("Class", exact=True).select_option(index=1)
    expect(page.get_by_text("1 to 12 of 40", exact=True)).to_be_visible()
    expect(page.locator(".jp-OutputArea img")).to_have_count(1)  # no figure is shown a second time
    page.locator(".jp-CodeCell").first.screenshot(path=tmp_path / "browse.png")
    page.get_by_label("Name has").fill("nothing")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No record matches.")).to_be_visible()
