import pytest

from olsformula import FormulaError
from olsformula.language.formula import read_formula


def read(text):
    return read_formula(text, ["y", "x", "block"], accepts=["strata"])


def test_strata_are_apart_from_the_terms():
    formula = read("y ~ a * b + Error(block/a)")
    assert formula.strata.terms == (("block",), ("block", "a"))
    assert list(formula.variables) == ["a", "b"]
    assert formula.updated(". ~ . - a:b").tree.text == "y ~ a + b + Error(block/a)"
    assert read("y ~ . + Error(block)").terms == (("x",),)


@pytest.mark.parametrize("right", ["Error()", "Error(1)", "Error(a, b)", "Error(a) + Error(b)", "x * Error(a)"])
def test_slips_are_refused(right):
    with pytest.raises(FormulaError, match=r"Error\("):
        read(f"y ~ {right}")
