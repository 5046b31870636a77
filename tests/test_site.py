"""The web site, as the workflow builds it for a fork."""

import os
import re
import shutil
import subprocess
import zipfile
from functools import cache
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
import yaml
from bs4 import BeautifulSoup

import tfr_helpers as tfr
from notebooks import build as lessons
from tests.notebooks.recipes import RECIPES
from tests.support import FENCED, ROOT, save
from tfr_helpers import course
from website.build import OUT, build
from website.downloads import TASKS, WHEEL
from website.lessons import COLAB_BRANCH, to_download

pytestmark = pytest.mark.slow

NAMES = [source.stem for source in lessons.sources()]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    out = tmp_path_factory.mktemp("checkout") / OUT.name
    assert build(out, repo="someone/fork") == 0
    return out / "html"


@cache
def parsed(page):
    return BeautifulSoup(page.read_text("utf-8"), "html.parser")


@cache
def anchors(page):
    return {element["id"] for element in parsed(page).select("[id]")}


def test_no_link_is_broken_and_nothing_is_loaded_from_the_network(site):
    pages, broken = list(site.rglob("*.html")), []
    assert len(pages) > len(NAMES) + 10
    for page in pages:
        for element in parsed(page).select("[href], [src]"):
            url = urlsplit(element.get("href") or element.get("src") or "")
            if url.scheme or url.netloc:
                assert element.name == "a", (page, element)
            elif element.name != "use":  # an icon of the theme's
                target = (page.parent / unquote(url.path)).resolve() if url.path else page
                if not target.is_file() or (url.fragment and unquote(url.fragment) not in anchors(target)):
                    broken.append((page.name, url.geturl()))
    assert broken == []


@pytest.mark.parametrize("name", NAMES)
def test_a_lesson_has_its_pictures_and_folds_its_solutions(site, name):
    page = parsed(site / f"notebooks/{name}.html")
    outputs = [
        out for cell in nbformat.read(lessons.HERE / f"{name}.ipynb", 4).cells for out in cell.get("outputs", [])
    ]
    pictures = sum(any(kind.startswith("image/") for kind in output.get("data", {})) for output in outputs)
    images = page.select(".cell_output img")
    assert len(images) == pictures > 0
    assert all(len(image["alt"].split()) > 4 for image in images)

    folded = page.select("article details:not([open])")
    assert [(one.summary.p or one.summary).text for one in folded] == [
        "Set-up",
        "Solution 1",
        "Solution 2",
        "Solution 3",
    ]
    assert all(one.select(".highlight-python") for one in folded[1:])


@pytest.mark.parametrize("name", NAMES)
def test_a_forks_lesson_opens_in_colab_or_downloads_with_nothing_to_fill_in(site, name):
    page = parsed(site / f"notebooks/{name}.html")
    stored = nbformat.read(lessons.HERE / f"{name}.ipynb", 4)
    colab = f"https://colab.research.google.com/github/someone/fork/blob/{COLAB_BRANCH}/"
    assert page.find("a", string="Open it in Colab")["href"] == f"{colab}{name}.ipynb"
    assert page.find("a", string="How to run it")["href"] == "../running.html"

    downloaded = nbformat.read(site / "notebooks" / page.select_one("a.download")["href"], 4)
    in_colab = nbformat.read(site.parent / f"colab/{name}.ipynb", 4)
    for notebook in (downloaded, in_colab):
        assert 'SOURCE = "https://github.com/someone/fork"' in notebook.cells[1].source
        assert [c for c in notebook.cells[2:] if c.cell_type == "code"] == [
            c for c in stored.cells[2:] if c.cell_type == "code"
        ]

    prose = "".join(cell.source for cell in in_colab.cells if cell.cell_type == "markdown")
    assert re.findall(FENCED, prose) == re.findall(
        FENCED, "".join(c.source for c in stored.cells if c.cell_type == "markdown")
    )
    for link in re.findall(r"\]\(([^)#]+)", re.sub(FENCED, "", prose)):
        if link.startswith(colab):
            assert (site.parent / "colab" / link.removeprefix(colab)).is_file()
        elif "/someone/fork/" in link:
            assert (ROOT / link.removeprefix("https://github.com/someone/fork/blob/HEAD/")).is_file()
        else:
            assert link.startswith("https://")


def test_one_page_has_every_recipe_as_it_is_in_its_lesson(site):
    shown = {block.text.strip() for block in parsed(site / "recipes.html").select("article pre")}
    assert shown == {source for _, source in RECIPES}


def test_the_list_of_recipes_leads_to_each_ones_code(site):
    page = parsed(site / "recipes.html")
    links = page.select("article li a")
    assert len({link.text for link in links}) == len({source for _, source in RECIPES})
    for link in links:
        target = page.find(id=link["href"].removeprefix("#"))
        assert f"def {link.text}(" in target.find_next("pre").text


def test_the_set_up_cell_is_not_in_the_index(site):
    index = (site / "searchindex.js").read_text("utf-8")
    assert "invalidate_caches" in lessons.SETUP.read_text("utf-8") and "invalidate_cach" not in index
    assert "assert_cardin" in index  # the code of other cells is


def test_each_name_on_the_api_page_links_to_its_reference(site):
    links = {link["href"].partition("reference.html#")[2] for link in parsed(site / "docs/api.html").select("a[href]")}
    assert {f"{module.__name__}.{name}" for module in (tfr, course) for name in module.__all__} <= links


def test_the_site_carries_the_package_and_the_projects(site, tmp_path):
    links = parsed(site / "running.html").select("a.download")
    files = {(site / link["href"]).name: site / link["href"] for link in links}
    assert "tfr_helpers/data_samples/flowers.zip" in zipfile.ZipFile(files[WHEEL]).namelist()
    for task in TASKS:
        archive = zipfile.ZipFile(files[f"{task}_project.zip"])
        for path in tfr.new(task, tmp_path / task).iterdir():
            assert archive.read(f"{task}_project/{path.name}") == path.read_bytes()


def test_without_a_repository_a_download_names_the_sites_wheel():
    stored = nbformat.read(lessons.HERE / f"{NAMES[0]}.ipynb", 4)
    assert f'SOURCE = "{WHEEL}"' in to_download(stored, None).cells[1].source


def test_the_reference_has_every_public_name(site):
    names = {f"{module.__name__}.{name}" for module in (tfr, course) for name in module.__all__}
    assert names <= anchors(site / "reference.html")


def test_the_workflow_publishes_the_site_and_pushes_each_lesson_to_where_its_link_leads(site, tmp_path):
    """The publishing script runs as it is written, on the built artifact, with a folder in place of GitHub."""
    jobs = yaml.safe_load((ROOT / ".github/workflows/course.yml").read_text("utf-8"))["jobs"]
    steps = {step.get("uses", "script").split("@")[0]: step for job in jobs.values() for step in job["steps"]}
    checkout = site.parent.parent
    assert (checkout / steps["actions/upload-pages-artifact"]["with"]["path"] / "index.html").is_file()
    uploaded, downloaded = (steps[f"actions/{way}-artifact"]["with"] for way in ("upload", "download"))
    artifacts = {uploaded["name"]: checkout / uploaded["path"]}
    workspace = shutil.copytree(artifacts[downloaded["name"]], tmp_path / "workspace")

    fork = tmp_path / "github/someone/fork"
    subprocess.run(["git", "init", "--quiet", "--bare", fork], check=True)
    save(tmp_path / "bin/gh", "#!/bin/sh\n").chmod(0o755)
    environment = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    environment |= {"GITHUB_SERVER_URL": str(tmp_path / "github"), "GITHUB_REPOSITORY": "someone/fork"}
    subprocess.run(["bash", "-ec", steps["script"]["run"]], cwd=workspace, env=environment, check=True)

    for name in NAMES:
        link = parsed(site / f"notebooks/{name}.html").find("a", string="Open it in Colab")["href"]
        branch, path = link.partition("/someone/fork/blob/")[2].split("/", 1)
        pushed = subprocess.run(["git", "show", f"{branch}:{path}"], cwd=fork, capture_output=True, check=True).stdout
        assert b"https://github.com/someone/fork" in pushed
