"""A lesson opened alone, in an environment like Colab's. This downloads packages: run it with `make test-install`.

The wheel is built from the working tree, and the git URL and the zip from the last commit.
"""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import nbformat
import pytest
from bs4 import BeautifulSoup

from notebooks import build
from tests.support import ROOT
from website.build import build as build_site
from website.downloads import WHEEL

RUN = "import nbclient, nbformat; nbclient.NotebookClient(nbformat.read('lesson.ipynb', 4), timeout=900).execute()"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def hosted(tmp_path_factory):
    """An older TensorFlow, and another build of OpenCV than the one that the package asks for."""
    folder = tmp_path_factory.mktemp("hosted")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "tensorflow==2.19.*", "opencv-contrib-python-headless", "ipykernel", "nbclient")
    return folder / "bin"


def installed(hosted):
    return {
        entry["name"].lower().replace("_", "-"): entry["version"]
        for entry in json.loads(run(hosted / "pip", "list", "--format=json"))
    }


def source_of(kind, folder):
    if kind == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
        (wheel,) = folder.glob("*.whl")
        assert {"tfr_helpers/py.typed", "tfr_helpers/data_samples/clothes.zip"} <= set(
            zipfile.ZipFile(wheel).namelist()
        )
        return wheel.name
    if kind == "zip":
        run("git", "archive", "--prefix=course-main/", "-o", folder / "course.zip", "HEAD", cwd=ROOT)
        return "course.zip"
    return ROOT.as_uri() if kind == "git" else str(ROOT)


@pytest.mark.parametrize(("kind", "lesson"), [("wheel", "04"), ("git", "04"), ("zip", "08"), ("folder", "11")])
def test_a_lone_lesson_installs_what_it_needs_and_runs(hosted, tmp_path, kind, lesson):
    run(hosted / "pip", "uninstall", "--yes", "tfr-helpers")
    before, notebook = installed(hosted), nbformat.read(next(build.HERE.glob(f"{lesson}_*.ipynb")), 4)
    notebook.cells[1].source = build.with_source(notebook.cells[1].source, source_of(kind, tmp_path))
    nbformat.write(notebook, tmp_path / "lesson.ipynb")
    environment = {"PATH": f"{hosted}:/usr/bin:/bin", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    run(hosted / "python", "-c", RUN, cwd=tmp_path, env=os.environ | environment)

    after = installed(hosted)
    assert all(after[name] == before[name] for name in ("tensorflow", "numpy", "opencv-contrib-python-headless"))
    assert "opencv-python-headless" not in after and "jupyterlab" not in after
    assert ({"tf-slim", "distributed"} & (after.keys() - before.keys())) == {
        "04": set(),
        "08": {"tf-slim"},
        "11": {"distributed"},
    }[lesson]
    assert "Wrote 4 records" in run(hosted / "tfr", "convert", ROOT / "data_samples/photos", "out", cwd=tmp_path)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    out = tmp_path_factory.mktemp("site")
    assert build_site(out) == 0
    return out / "html"


def download(page, folder):
    """Save each file that a page of the site offers, and return the page."""
    parsed = BeautifulSoup(page.read_text("utf-8"), "html.parser")
    for link in parsed.select("a.download"):
        shutil.copy(page.parent / link["href"], folder)
    return parsed


def test_the_sites_commands_run_a_downloaded_lesson_in_a_new_environment(site, tmp_path):
    page = download(site / "running.html", tmp_path)
    commands = page.select_one("#on-your-computer pre").text
    assert "jupyter lab 00_start_here.ipynb" in commands
    commands = commands.replace("jupyter lab", "jupyter execute")  # Run All Cells; it fails if a cell does
    path = f"{sys.base_prefix}/bin:/usr/bin:/bin"
    run("bash", "-ec", commands, cwd=tmp_path, env=os.environ | {"PATH": path})
    assert list(tmp_path.glob("scratch/00/work/*/model/model.keras"))


def test_a_downloaded_lesson_installs_the_sites_wheel_beside_it_as_in_colab(hosted, site, tmp_path):
    run(hosted / "pip", "uninstall", "--yes", "tfr-helpers")
    shutil.copy(next(site.rglob(WHEEL)), tmp_path)
    download(site / "notebooks/09_tf_data.html", tmp_path)
    (tmp_path / "09_tf_data.ipynb").rename(tmp_path / "lesson.ipynb")
    run(hosted / "python", "-c", RUN, cwd=tmp_path, env=os.environ | {"PATH": f"{hosted}:/usr/bin:/bin"})
    assert "tfr-helpers" in installed(hosted)
