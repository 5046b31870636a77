"""Cutting recipes out of their modules, with the imports that they use. It reads the text, and needs no TensorFlow."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

_RECIPES = Path(__file__).parent.parent / "recipes"


class _Recipe(NamedTuple):
    title: str  # the comment above it
    definition: str
    imports: list[tuple[str, str]]  # (the module or, for a plain import, ""; the name, as the statement has it)


def cell(name: str) -> str:
    """The recipe as a notebook's cell: the comment above it, its imports, and its definition."""
    recipe = _recipes()[name]
    return f"{recipe.title}\n{_import_lines(recipe.imports)}\n\n\n{recipe.definition}\n"


def module(names: Iterable[str]) -> str:
    """Several recipes as one file: all their imports, and then each one once, in the given order."""
    recipes = [_recipes()[name] for name in dict.fromkeys(names)]
    imports = _import_lines(pair for recipe in recipes for pair in recipe.imports)
    return "\n\n\n".join([imports, *(f"{recipe.title}\n{recipe.definition}" for recipe in recipes)]) + "\n"


@cache
def _recipes() -> dict[str, _Recipe]:
    found = {}
    for file in _RECIPES.glob("*.py"):
        text = file.read_text("utf-8")
        statements, lines = ast.parse(text).body, text.split("\n")
        for function in statements:
            if isinstance(function, ast.FunctionDef):
                definition = "\n".join(lines[function.lineno - 1 : function.end_lineno])
                imports = list(_imports_for(function, statements))
                found[function.name] = _Recipe(lines[function.lineno - 2], definition, imports)
    return found


def _imports_for(function: ast.FunctionDef, statements: list[ast.stmt]) -> Iterator[tuple[str, str]]:
    used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for alias in statement.names:
                if (alias.asname or alias.name) in used:
                    yield getattr(statement, "module", ""), ast.unparse(alias)


def _import_lines(imports: Iterable[tuple[str, str]]) -> str:
    """In the usual order: Python's own modules, and then a paragraph of the others."""
    names = defaultdict(list)
    for origin, name in sorted(set(imports), key=lambda pair: (pair[0].lower(), pair[1])):
        names[origin].append(name)
    lines = [f"import {name}" for name in names.pop("", [])]
    lines += [f"from {origin} import {', '.join(found)}" for origin, found in names.items()]
    standard = [line for line in lines if line.split()[1].split(".")[0] in sys.stdlib_module_names]
    others = [line for line in lines if line not in standard]
    return "\n\n".join("\n".join(paragraph) for paragraph in (standard, others) if paragraph)
