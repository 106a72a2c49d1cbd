import pytest

from olsformula import FormulaError
from olsformula.language.formula import read_formula, term_label


def read(text):
    return read_formula(text, "", accepts=["random_effects"])


def described(effect):
    terms = [str(int(effect.effects.intercept)), *map(term_label, effect.effects.terms)]
    return f"{'+'.join(terms)}|{effect.group_label}"


@pytest.mark.parametrize(
    ("bar", "expanded"),  # the effects, labels and order that lme4's findbars gives
    [
        ("1 | g", "1|g"),
        ("x | g", "1+x|g"),
        ("x - 1 | g", "0+x|g"),
        ("1 | a/b/c", "1|c:b:a 1|b:a 1|a"),
        ("1 | a * b", "1|a 1|b 1|a:b"),
        ("0 + x + z || g", "0+x|g 0+z|g"),
        ("x * z || a/b", "1|b:a 1|a 0+x|b:a 0+x|a 0+z|b:a 0+z|a 0+x:z|b:a 0+x:z|a"),
    ],
)
def test_bars_expand_as_in_lme4(bar, expanded):
    formula = read(f"y ~ w + ({bar})")
    assert list(map(described, formula.random_effects)) == expanded.split()
    assert list(formula.variables) == ["w"]
    assert formula.intercept
    assert formula.tree.text == f"y ~ w + ({bar})"


def test_a_condition_stays_logic():
    formula = read("y ~ (a > 1 | b > 2) + (x | g)")
    assert formula.terms == (("a > 1 | b > 2",),)
    assert list(formula.part_variables) == ["x", "g"]


def test_update_keeps_and_removes_them():
    formula = read("y ~ x + (1 | g) + (x || h)")
    assert formula.with_terms([]).tree.text == "y ~ (1 | g) + (x || h)"
    fewer = formula.updated(". ~ . - (1 | g) + z")
    assert fewer.tree.text == "y ~ x + z + (x || h)"
    assert list(fewer.part_variables) == ["h", "x"]


@pytest.mark.parametrize(
    ("right", "message"),
    [("x:(1 | g)", "interaction"), ("(0 | g)", "neither"), ("(x | 1)", "grouping"), ("x + 1 | g", "needs brackets")],
)
def test_slips_are_named(right, message):
    with pytest.raises(FormulaError, match=message):
        read(f"y ~ {right}")


@pytest.mark.parametrize("term", ["diag(x | g)", "us(1 + x | g)", "cs(0 + f | g, hom = TRUE)", "ar1(0 + t | g)"])
def test_a_covariance_structure_is_refused_by_name(term):
    with pytest.raises(FormulaError, match=r"no covariance structure.*\(x \|\| g\)"):
        read(f"y ~ x + {term}")


def test_a_spline_is_not_taken_for_a_covariance_structure():
    assert "cs(x, df = 3)" in read("y ~ cs(x, df = 3) + (1 | g)").variables
