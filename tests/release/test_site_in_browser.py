"""The site that `make site` has built, in Chromium. Run it with `make test-browser`."""

import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import ROOT

SITE = ROOT / "_site/html"


@pytest.fixture(params=[1440, 375], ids=["desktop", "phone"])
def page(request):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=SITE))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-browser")
        )
        is_phone = request.param < 500
        yield browser.new_page(
            base_url=f"http://127.0.0.1:{server.server_port}",
            viewport={"width": request.param, "height": 800},
            is_mobile=is_phone,
            has_touch=is_phone,
            permissions=["clipboard-read", "clipboard-write"],
        )
        server.shutdown()


@pytest.mark.parametrize(("words", "lesson"), [("bounding box", "06 · Detection"), ("DataLossError", "10 · Debugging")])
def test_a_search_leads_to_the_lesson(page, words, lesson):
    page.goto("/index.html")
    if (menu := page.locator("label.nav-overlay-icon")).is_visible():
        menu.click()
    page.get_by_placeholder("Search").fill(words)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Search finished")).to_be_visible()
    page.locator("ul.search li > a").first.click()
    expect(page.locator("article h1")).to_contain_text(lesson)


def test_a_copied_recipe_runs(page, pets):
    page.goto("/recipes.html")
    copied = []
    for title in (
        "list class folders",
        "store an image with its label",
        "write records into shards",
        "read labelled images",
    ):
        block = page.locator("div.highlight", has_text=f"ready to copy: {title}").first
        block.hover()
        block.locator("button.copybtn").click()
        copied.append(page.evaluate("navigator.clipboard.readText()"))

    use = """
classes, train, val = split_class_folders("pets")
write_shards((labelled_record(*item) for item in train), "records", "train")
print(classes, next(iter(labelled_batches("records/train-*", (8, 8))))[0].shape)"""
    done = subprocess.run(
        [sys.executable, "-c", "\n".join([*copied, use])], cwd=pets.parent, capture_output=True, text=True
    )
    assert done.stdout == "['cat', 'dog'] (16, 8, 8, 3)\n", done.stderr


def test_a_solution_unfolds_and_the_lesson_downloads(page):
    page.goto("/notebooks/02_inside_a_tfrecord.html")
    solution = page.locator("details", has_text="Solution 1")
    expect(solution.locator("pre")).to_be_hidden()
    solution.locator("summary").click()
    expect(solution.locator("pre")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_text("Download this notebook").click()
    assert download.value.suggested_filename == "02_inside_a_tfrecord.ipynb"


def test_no_page_is_wider_than_the_screen(page):
    for path in SITE.rglob("*.html"):
        page.goto(f"/{path.relative_to(SITE).as_posix()}")
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], path.name
