"""Functions that depend on the other rows."""

import pytest

from olsformula import FormulaError, ols


@pytest.mark.parametrize("term", ["matrix(x)", "rev(x)", "rep(x, 1)", "x[firm + 1]", "seq(x)"])
def test_what_follows_the_order_of_the_rows_is_refused_on_as_many_new_rows(df, term):
    with pytest.raises(FormulaError, match="cannot be computed for new rows"):
        ols(f"y ~ {term}", df).predict(df[::-1])


def test_a_missing_value_in_new_rows_has_no_rank_if_the_fit_had_none(df):
    predicted = ols("y ~ rank(x)", df).predict({"x": [None, 5.0]})
    assert predicted.isna().tolist() == [True, False]
