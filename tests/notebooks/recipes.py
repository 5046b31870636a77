"""The recipes, as they stand in the stored notebooks."""

import ast
from functools import wraps
from types import SimpleNamespace

import nbformat

from tests.support import ROOT

RECIPES = [
    (path.name[:2], cell.source)
    for path in sorted((ROOT / "notebooks").glob("*.ipynb"))
    for cell in nbformat.read(path, 4).cells
    if "recipe" in cell.metadata.get("tags", [])
]
COVERED, _RETURNED = set(), set()


def recipes(lesson):
    """The lesson's recipe functions. Each has its own namespace, so none can lean on another."""
    functions = {}
    for source in (source for number, source in RECIPES if number == lesson):
        namespace = {}
        exec(source, namespace)
        name = name_of(source)
        functions |= namespace | {name: _noting(namespace[name])}
    return SimpleNamespace(**functions)


def name_of(source):
    """A recipe is known by its last function."""
    return ast.parse(source).body[-1].name


def _noting(recipe):
    @wraps(recipe)
    def noted(*arguments, **options):
        result = recipe(*arguments, **options)
        _RETURNED.add(recipe.__name__)
        return result

    return noted


def covers(*names):
    """Mark a test as that of these recipes. It then fails unless each of them has run to its end in it."""
    COVERED.update(names)

    def decorate(test):
        @wraps(test)
        def checked(*arguments, **options):
            _RETURNED.clear()
            test(*arguments, **options)
            assert set(names) <= _RETURNED, "The test has not run all the recipes that it claims to cover."

        return checked

    return decorate


def globals_used(table):
    used = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced()}
    return used.union(*map(globals_used, table.get_children()))
