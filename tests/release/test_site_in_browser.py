"""The site that `make site` has built, in Chromium. Run it with `make test-browser`."""

import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import error_messages as messages
from tests.support import ROOT

SITE = ROOT / "_site/html"
PAGES = [f"/{path.relative_to(SITE).as_posix()}" for path in sorted(SITE.rglob("*.html"))]
MEASURING = ROOT / "tests/release/measure_page.js"


@pytest.fixture(params=[1280, 390], ids=["desktop", "phone"])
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


def first_result(page, text):
    page.goto("/docs/glossary.html")
    if (menu := page.locator("label.nav-overlay-icon")).is_visible():
        menu.click()
    page.get_by_placeholder("Search").fill(text)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Search finished")).to_be_visible()
    return page.locator("ul.search li > a").first


@pytest.mark.parametrize(("words", "lesson"), [("bounding box", "06 · Detection"), ("DataLossError", "10 · Debugging")])
def test_a_search_leads_to_the_lesson(page, words, lesson):
    first_result(page, words).click()
    expect(page.locator("article h1")).to_contain_text(lesson)


def with_other_numbers(text):
    """All but the 0 that marks the start of a file, which has a cause of its own."""
    return re.sub(r"(?<!record at )\b0\b|[1-9]\d*", lambda number: str(int(number[0]) + 37), text)


def test_each_message_as_it_is_printed_leads_to_its_heading(page, tmp_path):
    pasted = [(part, messages.provoked(part, tmp_path)) for part in messages.CAUSES]
    pasted += [
        (part, f"2026-01-05 09:33:20.815367: I file.cc:31] {messages.heading_with(part)}")
        for part in messages.AT_THE_START
    ]
    for part, text in pasted:
        first_result(page, with_other_numbers(text)).click()
        expect(page.locator("section:target > h3")).to_contain_text(part)
        expect(page.locator("section:target > h3")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("typed", "part"),
    [
        ("Input to reshape is a tensor with", "Input to reshape"),
        ("corrupted record at 0", "Is this even"),
        ("DataLossError: truncated record at 4096 [Op:IteratorGetNext]", "truncated"),
        ("Feature: image/class/label (data type: string) is required but could not be found.", "is required"),
        ("Key: image/object/bbox/xmin.  Can't parse serialized Example. [Op:ParseExampleV2]", "Can't parse"),
        ("AttributeError: module 'tensorflow' has no attribute 'Session'", "placeholder"),
        ("Unknown image file format. One of JPEG, PNG, GIF, BMP required.", "Unknown image"),
        ("must have the same rank", "same rank"),
        ("NaN loss", "Errors"),
    ],
)
def test_a_part_of_a_message_or_another_versions_wording_is_enough(page, typed, part):
    expect(first_result(page, typed)).to_contain_text(part)


def test_a_long_message_can_be_pasted_on_the_page_of_results(page):
    first_result(page, "shuffle")
    for message in ("Invalid PNG data, size 5", "All shapes must be fully defined"):
        if (menu := page.locator("label.nav-overlay-icon")).is_visible():
            menu.click()
        page.get_by_placeholder("Search").fill('File "train.py", line 3, in main ' * 100 + message)
        page.keyboard.press("Enter")
        expect(page.locator("ul.search li > a").first).to_contain_text(message[:16])


@pytest.mark.parametrize(("typed", "repeated"), [("subprocess", "SOURCE"), ("notebook", "How to run it")])
def test_no_summary_shows_what_every_lesson_repeats(page, typed, repeated):
    first_result(page, typed)
    expect(page.locator("ul.search p.context").first).to_be_visible()
    page.wait_for_load_state("networkidle")
    assert repeated not in page.locator("ul.search").inner_text()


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


def measured(page, function):
    """What a function of measure_page.js finds on each page, with all that is folded opened."""
    found = {}
    for url in [*PAGES, "/search.html?q=shuffle", "/notebooks/09_tf_data.html?highlight=shuffle"]:
        page.goto(url)
        page.add_style_tag(content="* { transition: none !important; }")
        page.add_script_tag(path=MEASURING)
        if "?" in url:
            page.wait_for_selector(".highlighted")
        page.evaluate("document.querySelectorAll('details').forEach((one) => one.open = true)")
        found[url] = page.evaluate(f"{function}()")
    return {url: faults for url, faults in found.items() if faults}


def test_nothing_is_cut_off_or_covered(page):
    assert measured(page, "cutOff") == {}


@pytest.mark.parametrize("system", ["light", "dark"])
@pytest.mark.parametrize("button", ["light", "dark"])
def test_all_text_has_a_contrast_of_four_and_a_half(page, system, button):
    page.emulate_media(color_scheme=system)
    page.goto("/index.html")
    while page.evaluate("document.body.dataset.theme") != button:
        page.locator("button.theme-toggle:visible").click()
    assert measured(page, "faintText") == {}


def test_a_figure_can_be_enlarged(page):
    page.goto("/notebooks/08_queue_readers.html")
    figure = page.locator(".cell_output img").first
    figure.click()
    enlarged = page.locator("dialog img")
    assert enlarged.bounding_box()["width"] > 1.4 * figure.bounding_box()["width"]
    page.get_by_role("button", name="Close").click()
    expect(enlarged).to_have_count(0)
