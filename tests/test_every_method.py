"""The manual's table of methods is true, both in its marks and in its blanks."""

import re
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import pytest

import olsformula
from olsformula import Fit, OlsFormulaError
from tests.sweep.calls import PLAIN, methods_of
from tests.sweep.fits import KINDS, VARIANTS, firms, from_parquet, in_memory, loaded

pytestmark = pytest.mark.filterwarnings("ignore::olsformula.ModelWarning")

PAGE = (Path(__file__).parent.parent / "docs/methods.md").read_text("utf-8")
TERMS_NEEDED = {"iplot": "x + i(g, ref = 'a')", "levene_test": "g"}
ARGUMENTS_OF_MARKS = {"pairs": {"pairwise": True}, "`newdata`": {"newdata": firms()}, "`data`": {"data": firms()}}
GLMS = {"glm", "absorbed glm", "glm_nb"}
NEED_ROWS = {"anova": {*GLMS, "cbind"}, "drop1": GLMS, "weights": GLMS, "confint": {"lmer"}}


def read_marks():
    """By method, the mark under each heading."""
    table = PAGE.split("\n## ")[0]
    header, _, *rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in re.findall(r"^\|.*", table, re.M)]
    return {name: dict(zip(header[1:], marks)) for names, *marks in rows for name in re.findall(r"`(\w+)`", names)}


MARKS = read_marks()


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def working_methods(kind, route, names, headings):
    """Those that give a printable result, with the arguments that their marks under the headings ask for."""
    fit, working = route(kind, firms(), Path()), set()
    for name in names:
        arguments = dict(PLAIN.get(name, {}))
        for heading in headings:
            arguments |= ARGUMENTS_OF_MARKS.get(MARKS[name][heading], {})
        asked = fit
        if name in TERMS_NEEDED and hasattr(fit, name):
            asked = route(partial(kind, terms=TERMS_NEEDED[name]), firms(), Path(mkdtemp(dir=".")))
        try:
            str(getattr(asked, name)(**arguments))
        except OlsFormulaError:
            continue
        working.add(name)
    return working


def marked(heading):
    return {name for name, marks in MARKS.items() if marks[heading]}


def test_the_table_has_every_method_and_every_class_of_fit():
    fits = [kind(firms()) for kind in (KINDS | VARIANTS).values()]
    assert {name for fit in fits for name in methods_of(fit)} == {*MARKS, "summary_lm"}
    assert list(MARKS["coef"]) == [*KINDS, "Loaded", "Stream"]
    exported = [each for each in vars(olsformula).values() if isinstance(each, type) and issubclass(each, Fit)]
    assert set(exported) - {type(fit) for fit in fits} == {Fit}


@pytest.mark.filterwarnings("ignore:More than 20 figures")
@pytest.mark.parametrize("model", KINDS)
def test_a_models_column(model):
    assert working_methods(KINDS[model], in_memory, MARKS, [model]) == marked(model)


@pytest.mark.parametrize("model", KINDS)
def test_the_column_of_loaded_fits(model):
    expected = marked(model) & marked("Loaded") - {name for name, models in NEED_ROWS.items() if model in models}
    assert working_methods(KINDS[model], loaded, marked(model), [model, "Loaded"]) == expected


@pytest.mark.parametrize("model", [model for model in KINDS if model != "gls"])
def test_the_column_of_streams(model):
    pytest.importorskip("pyarrow")
    assert working_methods(KINDS[model], from_parquet, marked(model), [model]) == marked(model) & marked("Stream")


def test_marks_with_a_condition_need_it():
    assert {name for name, marks in MARKS.items() if marks["Loaded"] == "some"} == set(NEED_ROWS)
    with_argument = [name for name, marks in MARKS.items() if marks["Loaded"] in ARGUMENTS_OF_MARKS]
    assert working_methods(KINDS["ols"], loaded, with_argument, []) == set()
    for model in ("absorbed ols", "absorbed glm"):
        assert working_methods(KINDS[model], in_memory, ["emmeans"], []) == set()


def test_the_models_that_the_legend_describes():
    assert set(methods_of(VARIANTS["aov"](firms()))) == marked("ols") | {"summary_lm"}
    assert working_methods(VARIANTS["by"], in_memory, MARKS, []) == marked("cbind") - {"anova"}
    expected = (marked("ivreg") | {"fixef"}) - {"avg_predictions", "plot_fit"}
    assert working_methods(VARIANTS["absorbed ivreg"], in_memory, MARKS, ["absorbed ols"]) == expected
