import pytest

from olsformula import FormulaError, ModelWarning, ols
from olsformula.language.formula import read_formula, term_label


@pytest.mark.parametrize(
    ("right", "labels"),
    [
        ("a * b * c", "a b c a:b a:c b:c a:b:c"),
        ("(a + b + c)^2 - a:c", "a b c a:b b:c"),
        ("a/b/c", "a a:b a:b:c"),
        ("b:a + a", "a b:a"),
        ("a + b %in% a", "a a:b"),
        (". - b + offset(a)", "a c"),
        (".^2 - c", "a b a:b a:c b:c"),
    ],
)
def test_terms_come_in_rs_order(right, labels):
    assert [term_label(term) for term in read_formula(f"y ~ {right}", "yabc").terms] == labels.split()


@pytest.mark.parametrize(
    ("right", "intercept"), [("a - 1", False), ("0 + a", False), ("0 + a + 1", True), ("-0", True)]
)
def test_the_last_word_on_the_intercept_counts(right, intercept):
    assert read_formula(f"y ~ {right}", "").intercept is intercept


def test_update_simplifies():
    assert read_formula("y ~ a * b", "").updated("log(.) ~ . - a:b + c - 1").tree.text == "log(y) ~ a + b + c - 1"


def test_a_bare_power_is_the_same_as_its_base_and_says_so(df):
    with pytest.warns(ModelWarning, match=r"I\(x\^2\)"):
        assert ols("y ~ x + x^2", df).coef().index.tolist() == ["(Intercept)", "x"]


def test_a_long_sum_needs_no_recursion():
    assert len(read_formula("y ~ " + " + ".join(f"x{j}" for j in range(5000)), "").terms) == 5000


@pytest.mark.parametrize("formula", ["~ x", "y ~ x ~ z", "y ~ x + 2", "y ~ x | g", "y ~ 'x'"])
def test_what_is_no_model_is_refused(formula):
    with pytest.raises(FormulaError):
        read_formula(formula, "")
