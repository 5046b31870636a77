"""The manual's examples run, and its links and names exist."""

import re
import shlex
from operator import attrgetter

import keras
import nbformat
import pytest

import tfr_helpers as tfr
from tests.support import PRIVATE_WORDS, ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "data_samples/README.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_examples_run(page, pets, monkeypatch):
    monkeypatch.chdir(pets.parent)
    monkeypatch.setenv("XDG_CACHE_HOME", str(pets.parent / "cache"))
    model = keras.Sequential([keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(2, "softmax")])
    model.compile("sgd", "sparse_categorical_crossentropy")
    namespace = {"model": model}
    exec("\n".join(blocks(page, "python")), namespace)
    assert namespace["tfr"] is tfr
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("tfr "):
            done = cli(*shlex.split(line, comments=True)[1:])
            assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_that_exist(page):
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_public_name_and_every_lesson_is_listed():
    assert [name for name in tfr.__all__ if f"`{name}`" not in (ROOT / "docs/api.md").read_text("utf-8")] == []
    assert [path for path in (ROOT / "notebooks").glob("*.ipynb") if path.name not in PAGES[0].read_text("utf-8")] == []


def test_the_cheat_sheets_old_and_new_names_exist():
    import tensorflow as tf

    table = (ROOT / "docs/cheatsheet.md").read_text("utf-8").partition("| TensorFlow 1 | TensorFlow 2 |")[2]
    table = table.partition("\n\n")[0]
    columns = zip(*re.findall(r"^\| (.+) \| (.+) \|$", table, re.MULTILINE), strict=True)
    for module, cells in zip((tf.compat.v1, tf), columns, strict=True):
        names = re.findall(r"`tf\.([\w.]+)`", " ".join(cells))
        assert len(names) > 5 and all(attrgetter(name)(module) for name in names)


def test_the_manual_and_the_package_use_the_fields_words():
    for path in [*PAGES, *(ROOT / "tfr_helpers").rglob("*.py")]:
        assert re.findall(PRIVATE_WORDS, path.read_text("utf-8"), re.IGNORECASE) == [], path


def sections(path):
    """The prose under each heading of a lesson, by the anchor that Jupyter gives it."""
    prose = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
    parts = re.findall(r"^#{2,} ([^\n]+)(.*?)(?=^## |^### |\Z)", prose, re.MULTILINE | re.DOTALL)
    return {
        heading.replace("`", "").replace(" ", "-"): " ".join(f"{heading} {text}".split()) for heading, text in parts
    }


def test_each_term_of_the_glossary_is_in_the_section_that_it_links_to():
    glossary = (ROOT / "docs/glossary.md").read_text("utf-8")
    rows = re.findall(r"^\| `?([^|`]+)`? \| .+ \| \[\d\d\]\((.+)#(.+)\) \|$", glossary, re.MULTILINE)
    assert len(rows) == glossary.count(".ipynb") > 40
    for term, link, anchor in rows:
        stem = term.lower().removesuffix("e")  # "serialize" may be "serializing"
        assert stem in sections(ROOT / "docs" / link)[anchor].lower(), term
