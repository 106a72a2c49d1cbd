import pytest

from olsformula import FormulaError, ModelWarning, ols


def test_logit_says_when_it_moves_the_ends(df):
    with pytest.warns(ModelWarning, match="remapped"):
        ols("logit(pmin(x / 8, 1)) ~ z", df)


def test_logit_keeps_the_units_of_the_fit(df):
    fit = ols("y ~ logit(x / 10)", df)
    with pytest.raises(FormulaError, match="between 0 and 1"):
        fit.predict({"x": [500]})


@pytest.mark.parametrize("term", ["qnorm(x/8)", "qlogis(x/8)", "gamma(round(x) - 2)"])
def test_rows_lost_outside_the_domain_are_reported(df, term):
    with pytest.warns(ModelWarning, match="is undefined"):
        ols(f"y ~ {term}", df)
