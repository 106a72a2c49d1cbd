import pytest

from olsformula import FormulaError, ols
from tests.checks import close


def test_a_hypothesis_as_text_or_as_a_matrix(df):
    fit = ols("y ~ x + I(x^2) + g", df)
    close(fit.linear_hypothesis("x + 2 * I(x**2) = 1"), fit.linear_hypothesis([0, 1, 2, 0, 0], rhs=1))


@pytest.mark.parametrize("text", ["2 x - z = 1", "x * 2 = z + 1", "-(z - 4 * x / 2) == 1"])
def test_spellings_of_one_equation(df, text):
    fit = ols("y ~ x + z", df)
    close(fit.linear_hypothesis(text), fit.linear_hypothesis([0, 2, -1], rhs=1))


@pytest.mark.parametrize("text", ["x * z = 1", "1 / x = 1", "x / 0 = 1", "x = z = 1"])
def test_what_is_not_one_linear_equation_is_refused(df, text):
    with pytest.raises(FormulaError, match="not one linear equation"):
        ols("y ~ x + z", df).linear_hypothesis(text)
