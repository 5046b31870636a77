"""The rules that every stored notebook keeps. nbval checks that its outputs are what its code gives."""

import ast
import builtins
import re
import symtable

import nbformat
import pytest

from notebooks import build
from tests.notebooks.recipes import globals_used
from tests.support import FENCED, PRIVATE_WORDS
from tfr_helpers.course.mistakes import CHECK

TAGS = {"setup", "recipe", "exercise", "solution", "own-data", "nbval-ignore-output"}
PROJECTS = ("12", "13", "14", "15", "16", "17")
NOISE = r"\b[IWEF]\d{4} \d\d:\d\d|WARNING|Warning:|it/s|images/s\]|━|\x1b\[|\r|oneDNN|\bat 0x[0-9a-f]{6}"
ABSOLUTE_PATH = r"(?<![\w.<*])/(home|root|tmp|work|usr|var|opt|Users|content)/|\b[A-Z]:\\\w"


@pytest.fixture(params=build.sources(), ids=lambda source: source.stem)
def source(request):
    return request.param


@pytest.fixture
def path(source):
    return build.HERE / f"{source.stem}.ipynb"


@pytest.fixture
def cells(path):
    return nbformat.read(path, 4).cells


def code(cells, tag=None):
    return [c for c in cells if c.cell_type == "code" and (tag is None or tag in c.metadata.get("tags", []))]


def test_every_notebook_has_a_source():
    assert sorted(path.stem for path in build.HERE.glob("*.ipynb")) == [source.stem for source in build.sources()]


def test_the_notebook_is_what_its_source_builds(source, path):
    def without_outputs(notebook):
        return notebook.metadata, [(cell.id, cell.cell_type, cell.source, cell.metadata) for cell in notebook.cells]

    assert without_outputs(nbformat.read(path, 4)) == without_outputs(build.assemble(source)), "run make notebooks"


def test_every_cell_ran_once_and_in_order(cells):
    assert [cell.execution_count for cell in code(cells)] == list(range(1, len(code(cells)) + 1))


def test_outputs_hold_no_noise_error_or_absolute_path(cells, path):
    assert path.stat().st_size < 700_000
    for output in (output for cell in code(cells) for output in cell.outputs):
        assert output.output_type != "error" and output.get("name") != "stderr"
        texts = [output.get("text", ""), *(v for k, v in output.get("data", {}).items() if not k.startswith("image/"))]
        assert not re.search(f"{NOISE}|{ABSOLUTE_PATH}", "\n".join(texts))


def test_tags_are_known_and_an_ignored_output_is_asserted_instead(cells):
    assert {tag for cell in cells for tag in cell.metadata.get("tags", [])} <= TAGS
    assert not any("NBVAL_" in cell.source for cell in cells)
    for cell in code(cells, "nbval-ignore-output"):
        assert re.search(r"^\s*assert ", cell.source, re.MULTILINE), cell.source


def test_each_picture_is_described(cells):
    for cell in code(cells):
        pictures = [out for out in cell.outputs if any(kind.startswith("image/") for kind in out.get("data", {}))]
        assert len(cell.metadata.get("alt", [])) == len(pictures), cell.source


def test_the_lesson_has_its_parts_in_order(source, cells):
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    parts = ["## .*[Mm]istake", "## Recipe", "## .*`tfr_helpers`", "## Your own data", "## Summary", "## Exercises"]
    if source.name.startswith("00"):  # a tour: it has the index of the recipes instead of its own
        del parts[1:3]
    if source.name[:2] in PROJECTS:  # it uses the package throughout, and has its recipes where they are needed
        del parts[1:3]
        assert code(cells, "recipe")
    assert re.search(r"(?s:.*)".join(parts), prose)
    assert code(cells)[0] is code(cells, "setup")[0] and code(cells)[1].source.startswith(
        f'from tfr_helpers import course\n\ncourse.start("{source.name[:2]}")'
    )
    tags = [tag for cell in cells for tag in cell.metadata.get("tags", [])]
    assert tags[-6:] == ["exercise", "solution"] * 3


def test_links_lead_to_files_that_exist(cells):
    prose = "\n".join(re.sub(FENCED, "", cell.source) for cell in cells if cell.cell_type == "markdown")
    links = re.findall(r"\]\(([^)#:]+)[)#]", prose)
    assert links and [link for link in links if not (build.HERE / link).exists()] == []


def test_one_line_leads_to_the_learners_data(cells):
    (cell,) = code(cells, "own-data")
    assert re.fullmatch(r"MY_DATA = .*", cell.source)


def test_every_recipe_is_called(cells):
    taught = [cell for cell in code(cells) if "exercise" not in cell.metadata.get("tags", [])]
    for recipe in code(cells, "recipe"):
        others = [ast.parse(cell.source) for cell in taught if cell is not recipe]
        used = {node.id for tree in others for node in ast.walk(tree) if isinstance(node, ast.Name)}
        assert ast.parse(recipe.source).body[-1].name in used


def test_the_learners_result_owes_nothing_to_the_lessons_own(source, cells):
    """Or the lesson's score, classes or model could pass for theirs. Functions and settings may be shared."""
    if not any("my_model" in cell.source for cell in code(cells)):
        return
    start = cells.index(code(cells, "own-data")[0])
    stop = cells.index(code(cells, "exercise")[0])
    before, own = (
        [node for cell in code(part) for node in ast.parse(cell.source).body]
        for part in (cells[2:start], cells[start:stop])
    )
    shared = [node for node in before if isinstance(node, ast.FunctionDef | ast.Import | ast.ImportFrom)]
    shared += [node for node in before if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).isupper()]
    functions = {node.name: node for node in shared if isinstance(node, ast.FunctionDef)}
    known = names_bound(shared) | names_bound(own) | set(dir(builtins))
    waiting, seen = names_read(own), set()
    while waiting:
        name = waiting.pop()
        seen.add(name)
        assert name in known
        waiting |= (names_read([functions[name]]) if name in functions else set()) - seen
    assert {"my_model", "my_score"} <= names_bound(own)


def table_of(nodes):
    return symtable.symtable("\n".join(map(ast.unparse, nodes)), "cells", "exec")


def names_bound(nodes):
    return {
        symbol.get_name() for symbol in table_of(nodes).get_symbols() if symbol.is_assigned() or symbol.is_imported()
    }


def names_read(nodes):
    return globals_used(table_of(nodes))


def test_a_starter_is_not_yet_right_and_raises_nothing(cells):
    for cell in code(cells, "exercise"):
        (output,) = cell.outputs
        assert output.text.startswith("Not yet. ") and " raised " not in output.text


def test_a_solution_is_folded_text_and_one_is_several_lines_long(cells):
    added, solutions = [], [cell for cell in cells if "solution" in cell.metadata.get("tags", [])]
    for starter, solution in zip(code(cells, "exercise"), solutions, strict=True):
        assert solution.cell_type == "markdown" and solution.source.startswith("<details>")
        given, check = starter.source.split(CHECK)
        assert "course.check(" in check
        lines = set(build.code_of(solution).splitlines()) - set(given.splitlines())
        added.append(sum(bool(line.strip()) and not line.strip().startswith("#") for line in lines))
    assert max(added) >= 3


def test_the_set_up_cell_is_short(cells):
    assert len(code(cells, "setup")[0].source.splitlines()) < 25


def test_each_score_of_own_data_names_its_data(cells):
    for cell in code(cells):
        for line in cell.source.splitlines():
            assert "{my_score" not in line or "{mine.name}" in line


def test_the_summary_has_further_reading(cells):
    (summary,) = (cell.source for cell in cells if "## Summary" in cell.source)
    assert 2 <= summary.partition("Further reading:")[2].count("](https://") <= 3


def test_the_lesson_uses_the_fields_words(cells):
    assert re.findall(PRIVATE_WORDS, "\n".join(cell.source for cell in cells), re.IGNORECASE) == []


def test_a_slider_is_stored_as_its_still_picture(cells):
    for cell in code(cells):
        if "course.slider(" in cell.source:
            ((kind, _),) = (sorted(output.data) for output in cell.outputs)
            assert kind.startswith("image/") and "ipywidgets" in code(cells, "setup")[0].source
