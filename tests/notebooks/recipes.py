"""The recipes, as they stand in the stored notebooks."""

from types import SimpleNamespace

import nbformat

from tests.support import ROOT

RECIPES = [
    (path.name[:2], cell.source)
    for path in sorted((ROOT / "notebooks").glob("*.ipynb"))
    for cell in nbformat.read(path, 4).cells
    if "recipe" in cell.metadata.get("tags", [])
]


def recipes(lesson):
    """The lesson's recipe functions. Each has its own namespace, so none can lean on another."""
    functions = {}
    for source in (source for number, source in RECIPES if number == lesson):
        namespace = {}
        exec(source, namespace)
        functions |= namespace
    return SimpleNamespace(**functions)


def globals_used(table):
    used = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced()}
    return used.union(*map(globals_used, table.get_children()))
