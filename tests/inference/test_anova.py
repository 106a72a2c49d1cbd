import numpy as np
import pytest

from olsformula import ModelError, ModelWarning, anova, ols
from tests.checks import close


def test_type_three_does_not_depend_on_the_contrasts(df):
    close(*(ols("y ~ g * event", df, contrasts={"g": name}).anova(type=3) for name in ("contr.SAS", "contr.helmert")))


def test_fits_on_different_rows_of_equal_count_are_refused(df):
    df.loc[0, "x"] = df.loc[1, "z"] = np.nan
    with pytest.raises(ModelError, match="different rows"):
        anova(ols("y ~ x", df), ols("y ~ z + w", df))


def test_fits_that_are_not_nested_get_no_test(df):
    table = anova(ols("y ~ x", df), ols("y ~ z + w", df))
    assert table["F"].isna().all()
    assert "not nested" in str(table)
    assert "Pr(>F)" not in str(table)


def test_nesting_is_judged_by_the_columns_and_not_by_their_names(df):
    table = anova(ols("y ~ I(x + z)", df), ols("y ~ poly(x, 1) + z", df))
    close(table["F"], ols("y ~ x + z", df).linear_hypothesis("x = z")["F"])


def test_a_hypothesis_as_text_or_as_a_matrix(df):
    fit = ols("y ~ x + I(x^2) + g", df)
    close(fit.linear_hypothesis("x + 2 * I(x**2) = 1"), fit.linear_hypothesis([0, 1, 2, 0, 0], rhs=1))


def test_step_searches_the_rows_that_are_complete_for_the_whole_scope(df):
    df.loc[:19, "w"] = np.nan
    with pytest.warns(ModelWarning, match="180 rows that are complete"):
        chosen = ols("y ~ 1", df).step("~ x + z + g + w", trace=False)
    expected = ols("y ~ 1", df.dropna()).step("~ x + z + g + w", trace=False)
    assert chosen.formula() == expected.formula()
    close(chosen.coef(), expected.coef())


def test_marginal_means_of_an_empty_cell_are_nan(df):
    fit = ols("y ~ g * event", df, subset="!(g == 'a' & event)")
    with pytest.warns(ModelWarning, match="cannot determine"):
        assert fit.emmeans("g")["emmean"].isna().tolist() == [True, False, False]
