import pytest

from olsformula import FormulaError
from olsformula.language.formula import read_formula


def read(text):
    return read_formula(text, "ydxz", accepts=["instruments", "absorbed"])


@pytest.mark.parametrize(
    "right", ["d + x | z + x", "d + x | . - d + z", ". - z | . - d", "x | d ~ z", "x | g | d ~ z", ". | d ~ z"]
)
def test_all_notations_mean_the_same(right):
    formula = read(f"y ~ {right}")
    assert formula.terms == (("d",), ("x",))
    assert formula.instruments.endogenous == (("d",),)
    assert formula.instruments.excluded == (("z",),)
    assert sorted(formula.instruments.first_stage.terms) == [("x",), ("z",)]
    assert len(formula.absorbed) == right.count("g")
    assert read(formula.tree.text).tree.text == formula.tree.text


@pytest.mark.parametrize("right", ["d + x | z + x", "d + x | . - d + z", "d + x * w | z + w * x", "x | d ~ z"])
def test_instruments_are_never_read_as_fixed_effects(right):
    with pytest.raises(FormulaError, match="ivreg"):
        read_formula(f"y ~ {right}", "ydxz", accepts=["absorbed"])


@pytest.mark.parametrize(
    ("right", "change", "result"),
    [
        ("d + x | z + x", ". ~ . + w | . + w", "d + x + w | z + x + w"),
        ("d + x | z + x", ". ~ x | d ~ w", "x | d ~ w"),
        ("x | g | d ~ z", ". ~ . + w - 1", "x + w - 1 | g | d ~ z"),
        ("x | d ~ z", ". ~ . | g", "x | g | d ~ z"),
        ("x | g | d ~ z", "~ . | . + e ~ . + w", "x | g | d + e ~ z + w"),
    ],
)
def test_update(right, change, result):
    assert read(f"y ~ {right}").updated(change).tree.text == f"y ~ {result}"


@pytest.mark.parametrize("right", ["x + d | d ~ z", "x | d ~ z + d", "x | 1 ~ z"])
def test_an_endogenous_regressor_has_one_role(right):
    with pytest.raises(FormulaError, match="endogenous regressor"):
        read(f"y ~ {right}")


@pytest.mark.parametrize("right", ["d | y", "d | z + y:x", "x | d ~ y", "y + x | d ~ z", "x | g | d ~ z + y"])
def test_the_response_is_no_instrument(right):
    with pytest.raises(FormulaError, match="the response cannot be an instrument"):
        read(f"y ~ {right}")


def test_a_lag_of_the_response_may_be_an_instrument():
    assert read("y ~ d | l(y, 2)").instruments.excluded == (("l(y, 2)",),)
