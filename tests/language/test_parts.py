import pytest

from olsformula import FormulaError, glm, gls, ols


@pytest.mark.parametrize(
    ("right", "function"),
    [
        ("x + (1 | g)", "lmer"),
        ("x + (z | g)", "lmer"),
        ("x + Error(firm/g)", "aov"),
    ],
)
def test_a_part_that_a_model_lacks_names_the_function(df, right, function):
    for fitting in (ols, glm, gls):
        with pytest.raises(FormulaError, match=f"Use {function}"):
            fitting(f"y ~ {right}", df)
    with pytest.raises(FormulaError, match=function):
        ols("y ~ x", df).update(f". ~ {right}")


@pytest.mark.parametrize("right", ["x + z | w + z", "x + z:g | w + g:z", "z | x ~ w", "z | firm | x ~ w"])
def test_instruments_name_ivreg(df, right):
    for fitting in (ols, glm, gls):
        with pytest.raises(FormulaError, match="Use ivreg"):
            fitting(f"y ~ {right}", df)
    with pytest.raises(FormulaError, match="Use ivreg"):
        ols("y ~ x", df).update(f". ~ {right}")


def test_absorbed_factors_name_the_functions_that_fit_them(df):
    with pytest.raises(FormulaError, match=r"asks for absorbed factors .* Use ols or glm"):
        gls("y ~ x | firm", df)
