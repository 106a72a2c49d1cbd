import pytest

from olsformula import FormulaError
from olsformula.language.formula import read_formula


def read(text):
    return read_formula(text, "yxgt", accepts=["absorbed"])


@pytest.mark.parametrize(
    ("written", "factors", "slopes", "intercept"),
    [
        ("g", "g", "", True),
        ("a^b^c", "abc", "", True),
        ("g[t, u]", "g", "tu", True),
        ("g[[t]]", "g", "t", False),
        ("a^b[t]", "ab", "t", True),
    ],
)
def test_each_notation(written, factors, slopes, intercept):
    formula = read(f"y ~ x | {written}")
    (absorbed,) = formula.absorbed
    assert [node.text for node in absorbed.factors] == list(factors)
    assert [node.text for node in absorbed.slopes] == list(slopes)
    assert absorbed.intercept is intercept
    assert list(formula.part_variables) == list(factors + slopes)
    assert formula.tree.text == f"y ~ x | {written}"


@pytest.mark.parametrize(
    ("change", "result"),
    [
        (". ~ . + z", "y ~ x + z | g + h"),
        (". ~ . | year", "y ~ x | year"),
        ("log(.) ~ . | . - g + a^b", "log(y) ~ x | h + a^b"),
        (". ~ . | 0", "y ~ x"),
    ],
)
def test_update(change, result):
    assert read("y ~ x | g + h").updated(change).tree.text == result


def test_a_dot_leaves_out_what_is_absorbed():
    assert read("y ~ . | g[t]").terms == (("x",),)


@pytest.mark.parametrize("written", ["a * b", "a:b", "g[]", "g[1]", "g[t]^h", "2"])
def test_what_is_no_factor_is_refused(written):
    with pytest.raises(FormulaError, match=r"g\[t\]"):
        read(f"y ~ x | {written}")
