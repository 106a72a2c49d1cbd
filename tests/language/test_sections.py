import pytest

from olsformula import FormulaError
from olsformula.language.formula import read_formula


def test_a_formula_may_be_one_sided_on_request():
    formula = read_formula("~ a * x", "", needs_response=False)
    assert formula.terms == (("a",), ("x",), ("a", "x"))
    assert formula.updated("~ . - a:x").tree.text == "~a + x"


@pytest.mark.parametrize(
    ("right", "message"),
    [("x | a | b", "too many"), ("x || g", "brackets"), ("x | d ~ z | g", "come last"), ("x | d ~ z ~ w", "only one")],
)
def test_misplaced_bars_and_tildes_are_named(right, message):
    with pytest.raises(FormulaError, match=message):
        read_formula(f"y ~ {right}", "")
