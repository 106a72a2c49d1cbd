"""The examples of the README, the manual and the notebooks run."""

import doctest
import html
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import olsformula
from olsformula.language.table import FUNCTIONS

ROOT = Path(__file__).parent.parent
# A fenced block, or Python in the last cell of a table's row.
CALLS = "|".join(olsformula.__all__)
BLOCK = r"^```(python|pycon)\n(.*?)^```"
CELL = rf"\| (?:`|<code>)((?:fit\.|(?:{CALLS})\()[^`\n]*)(?:`|</code>) \|$"
EXAMPLE = re.compile(f"{BLOCK}|{CELL}", re.S | re.M)
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if EXAMPLE.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner, scope = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE), {}
    for language, block, cell in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "pycon":
            shown = re.sub(r"^$(?=\n.)", "<BLANKLINE>", block, flags=re.M)
            session = doctest.DocTestParser().get_doctest(shown, scope, page.name, None, 0)
            assert session.examples, "a session without prompts would not run"
            assert runner.run(session, clear_globs=False).failed == 0
            scope = session.globs
        elif cell:
            str(eval(html.unescape(cell), scope))  # it runs, and its result prints
        else:
            exec(block, scope)


def test_the_listed_functions_are_those_that_exist():
    listing = (ROOT / "docs/formulas.md").read_text("utf-8").split("## Transform a variable")[1].split("\n\n")[1]
    assert set(" ".join(re.findall("`(.*?)`", listing)).split()) == set(FUNCTIONS)


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^::: olsformula\.(.*)", (ROOT / "docs/reference.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(olsformula.__all__)


@pytest.mark.parametrize("name", ["quadratic", "analysis", "assumptions", "panel", "split_plot"])
def test_a_notebook_runs_and_shows_tables_and_pictures(name):
    notebook = NotebookClient(nbformat.read(ROOT / f"docs/notebooks/{name}.ipynb", 4), timeout=120).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert {"text/html", "image/png"} <= {kind for output in outputs for kind in output.get("data", {})}
    assert not [output.text for output in outputs if "Warning" in output.get("text", "")]
