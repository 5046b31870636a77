"""A Sphinx extension that gives a lesson's pictures their descriptions, and keeps its set-up cell out of the search."""

from docutils import nodes
from sphinx.application import Sphinx


def mark_cells(app: Sphinx, doctree: nodes.document) -> None:
    for cell in doctree.findall(nodes.container):
        metadata = cell.get("cell_metadata")
        if metadata is None:
            continue
        if "setup" in metadata.get("tags", []):
            cell["classes"].append("no-search")
        for image, description in zip(cell.findall(nodes.image), metadata.get("alt", []), strict=True):
            image["alt"] = description


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", mark_cells)
