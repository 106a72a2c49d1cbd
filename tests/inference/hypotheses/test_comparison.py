import pytest

from olsformula import ModelError, anova, gls, ols


def test_fits_that_are_not_nested_get_no_test(df):
    table = anova(ols("y ~ x", df), ols("y ~ z + w", df))
    assert table["F"].isna().all()
    assert "not nested" in str(table)
    assert "Pr(>F)" not in str(table)


def test_gls_fits_have_no_f_test_between_them(df):
    with pytest.raises(ModelError, match="Chisq"):
        gls("y ~ x", df).anova(gls("y ~ x", df, weights="varExp(~ x)"), test="F")
