"""Build the web site from the stored notebooks, the manual and the docstrings. It runs no lesson, and is offline.

python -m website.build                      writes _site/html
python -m website.build --repo owner/name    also links each lesson to Colab, and writes Colab's copies to _site/colab
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from sphinx.cmd.build import build_main

from notebooks.build import repository
from website import downloads, lessons, pages

HERE = Path(__file__).parent
ROOT = HERE.parent
OUT = ROOT / "_site"
# What the pages are made of, or link to. Each keeps its place, so that relative links still work.
COPIED = ["LICENSE", "docs/*", "data_samples/*.md", "data_samples/*.py", "data_samples/*/*.txt"]


def gather(source: Path, notebooks: dict[str, NotebookNode], repo: str | None) -> None:
    """Lay out Sphinx's source folder."""
    for path in (path for pattern in COPIED for path in ROOT.glob(pattern)):
        copy = source / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    for path in source.glob("docs/*.md"):
        text = path.read_text("utf-8").replace("](../README.md", "](../index.md")
        if path.name == "api.md":
            text = pages.with_links_to_the_reference(text)
        path.write_text(lessons.with_site_anchors(text), "utf-8")

    readme = (ROOT / "README.md").read_text("utf-8")
    (source / "index.md").write_text(pages.front_page(readme), "utf-8")
    (source / "recipes.md").write_text(pages.recipes(notebooks), "utf-8")
    (source / "reference.md").write_text(pages.reference(), "utf-8")
    running = (HERE / "running.md").read_text("utf-8")
    (source / "running.md").write_text(running.replace("WHEEL", downloads.WHEEL), "utf-8")
    downloads.write(source / "downloads")
    for name, notebook in notebooks.items():
        save(lessons.as_page(notebook, name, repo), source / "notebooks" / name)
        save(lessons.to_download(notebook, repo), source / "downloads" / name)


def save(notebook: NotebookNode, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)


def build(out: Path, repo: str | None = None) -> int:
    """Write out/html, and with a repository out/colab. Return Sphinx's exit code; a warning is an error."""
    notebooks = {path.name: nbformat.read(path, 4) for path in sorted(ROOT.glob("notebooks/*.ipynb"))}
    for folder in ("html", "colab"):
        shutil.rmtree(out / folder, ignore_errors=True)  # or a page that has gone would stay
    if repo:
        for name, notebook in notebooks.items():
            save(lessons.for_colab(notebook, repo), out / "colab" / name)

    with tempfile.TemporaryDirectory() as folder:
        source, html = Path(folder, "source"), Path(folder, "html")
        gather(source, notebooks, repo)
        options = ["--quiet", "--fail-on-warning", "--conf-dir", str(HERE), "--doctree-dir", f"{folder}/doctrees"]
        code = build_main([*options, str(source), str(html)])
        shutil.copytree(html, out / "html")
    return code


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repo", type=repository)
    sys.exit(build(OUT, parser.parse_args().repo))


if __name__ == "__main__":
    main()
