"""Cutting a recipe out of its module, with the imports that it uses. It reads the text, and so needs no TensorFlow."""

import ast
import copy
from pathlib import Path

_RECIPES = Path(__file__).parent.parent / "recipes"


def cell(module: str, name: str) -> str:
    """The recipe as a notebook's cell: the comment above it, its imports, and its definition."""
    text = (_RECIPES / f"{module}.py").read_text("utf-8")
    statements, lines = ast.parse(text).body, text.split("\n")
    for function in statements:
        if isinstance(function, ast.FunctionDef) and function.name == name:
            title = lines[function.lineno - 2]
            definition = "\n".join(lines[function.lineno - 1 : function.end_lineno])
            return f"{title}\n{_imports_for(function, statements, lines)}\n\n\n{definition}\n"
    raise LookupError(f"There is no recipe {name} in tfr_helpers/recipes/{module}.py.")


def _imports_for(function: ast.FunctionDef, statements: list[ast.stmt], lines: list[str]) -> str:
    """Those of the module's imports that the function uses, in the module's order and paragraphs."""
    used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    paragraphs: list[list[str]] = [[]]
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            if not lines[statement.lineno - 2]:
                paragraphs.append([])
            needed = copy.copy(statement)
            needed.names = [alias for alias in statement.names if (alias.asname or alias.name) in used]
            if needed.names:
                paragraphs[-1].append(ast.unparse(needed))
    return "\n\n".join("\n".join(paragraph) for paragraph in paragraphs if paragraph)
