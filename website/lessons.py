"""A stored notebook in its three published forms: to download, to open in Colab, and as a page."""

import copy
import posixpath
import re
from collections.abc import Callable

from nbformat import NotebookNode

from notebooks.build import with_source
from website.downloads import WHEEL

COLAB_BRANCH = "colab"  # where the workflow pushes the notebooks, since Colab opens them from GitHub


def to_download(notebook: NotebookNode, repo: str | None) -> NotebookNode:
    """With the set-up cell's SOURCE filled in: the repository if it is known, and otherwise the site's wheel."""
    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        if "setup" in cell.metadata.get("tags", []):
            cell.source = with_source(cell.source, f"https://github.com/{repo}" if repo else WHEEL)
    return notebook


def for_colab(notebook: NotebookNode, repo: str) -> NotebookNode:
    """As to download, and with full links, since Colab follows no relative one."""

    def full(path: str, anchor: str) -> str:
        if path.endswith(".ipynb"):
            return colab_url(repo, path)
        return f"https://github.com/{repo}/blob/HEAD/{posixpath.normpath('notebooks/' + path)}{anchor}"

    return _with_links(to_download(notebook, repo), full)


def as_page(notebook: NotebookNode, name: str, repo: str | None) -> NotebookNode:
    """With the set-up cell folded, and links to the other two forms under the title."""
    notebook = to_download(notebook, repo)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = with_site_anchors(cell.source)
        if "setup" in cell.metadata.get("tags", []):
            title, cell.source = cell.source.removeprefix("# @title ").split("\n", 1)
            prompts = {"code_prompt_show": title, "code_prompt_hide": title}
            cell.metadata.update(tags=["setup", "hide-cell"], mystnb=prompts)

    links = [f"{{download}}`Download this notebook </downloads/{name}>`", "[How to run it](../running.md)"]
    if repo:
        links.append(f"[Open it in Colab]({colab_url(repo, name)})")
    title, rest = notebook.cells[0].source.split("\n", 1)
    rest = rest.partition("[![Open in Colab]")[0]  # the badge of `make colab` is a picture from the network
    unsearched = f"```{{container}} no-search\n{' · '.join(links)}\n```"
    notebook.cells[0].source = f"{title}\n\n{unsearched}\n{rest}"
    return notebook


def with_site_anchors(markdown: str) -> str:
    """Jupyter keeps a heading's capitals and punctuation in its anchor, and the site does not."""

    def changed(found: re.Match[str]) -> str:
        return re.sub(r"[^\w-]", "", found[0].lower())

    return re.sub(r"(?<=\.ipynb#)[^)\s]+", changed, markdown)


def colab_url(repo: str, name: str) -> str:
    return f"https://colab.research.google.com/github/{repo}/blob/{COLAB_BRANCH}/{name}"


def _with_links(notebook: NotebookNode, change: Callable[[str, str], str]) -> NotebookNode:
    """Replace each relative link by change(its path, its anchor). Code such as `table["key"](x)` has no links."""

    def changed(found: re.Match[str]) -> str:
        return f"]({change(found['path'], found['anchor'])})" if found["path"] else found[0]

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(
                r"(?s)```.*?```|`[^`]*`|\]\((?P<path>[^):#]+)(?P<anchor>#[^)]*|)\)", changed, cell.source
            )
    return notebook
