import pytest

from olsformula import ModelWarning, ols


def test_marginal_means_of_an_empty_cell_are_nan(df):
    fit = ols("y ~ g * event", df, subset="!(g == 'a' & event)")
    with pytest.warns(ModelWarning, match="cannot determine"):
        assert fit.emmeans("g")["emmean"].isna().tolist() == [True, False, False]
