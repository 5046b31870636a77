"""The recipes: as the package has them, and as they stand in the stored notebooks."""

import ast
import importlib
import pkgutil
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


def _all_recipes():
    for found in pkgutil.iter_modules([ROOT / "tfr_helpers/recipes"]):
        module = importlib.import_module(f"tfr_helpers.recipes.{found.name}")
        yield from (value for value in vars(module).values() if getattr(value, "__module__", "") == module.__name__)


recipes = SimpleNamespace(**{recipe.__name__: _noting(recipe) for recipe in _all_recipes()})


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
