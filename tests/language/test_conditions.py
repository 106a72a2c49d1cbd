import pytest

from olsformula import FormulaError, glm, gls, ols
from tests.checks import close

RANDOM_EFFECTS = ["1 | g", "1 | firm", "x || g", "x | firm", "0 + x | g", "-1 + x | firm", "1 | g/firm", "event | g"]


@pytest.mark.parametrize("term", [*RANDOM_EFFECTS, "1 | event", "x * z | g:firm", "log(x) | firm", "g | firm"])
def test_a_random_effect_is_refused(df, term):
    for fitting in (ols, glm, gls):
        with pytest.raises(FormulaError, match="is a random effect"):
            fitting(f"y ~ z + ({term})", df)
    with pytest.raises(FormulaError, match="is a random effect"):
        ols("y ~ z", df).update(f". ~ . + x:({term})")


@pytest.mark.parametrize("term", ["x > 7 | z > 1", "high | z > 1", "dummy | (z > 1)", "!(x <= 7) | z - 1 > 0"])
def test_a_condition_is_still_logic(df, term):
    df = df.assign(high=df["x"] > 7, dummy=1 * (df["x"] > 7), either=(df["x"] > 7) | (df["z"] > 1))
    fit, expected = ols(f"y ~ w + ({term})", df), ols("y ~ w + either", df)
    assert fit.coef().index[-1] == f"{term}TRUE"
    close(fit.coef(), expected.coef())
    close(fit.predict(df[:2]), expected.fitted()[:2])
    close(fit.update(". ~ . - w").coef(), ols("y ~ either", df).coef())


def test_numbers_are_logic_inside_a_call_and_in_a_subset(df):
    either = (df["firm"] > 0) | (df["count"] > 0)
    close(ols("y ~ I(firm | count)", df).coef(), ols("y ~ either", df.assign(either=either)).coef())
    assert ols("y ~ x", df, subset="firm | count").nobs() == either.sum()
