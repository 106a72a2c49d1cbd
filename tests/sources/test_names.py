"""Labels of columns and of the index as names."""

import pandas as pd
import pytest

from olsformula import DataError, ols
from tests.checks import close, same_fit


def test_labels_that_are_not_text(df):
    close(ols("`0` ~ .", pd.DataFrame(df[["y", "x"]].to_numpy())).coef(), ols("y ~ x", df).coef())


def test_a_repeated_name_matters_only_if_it_is_used(df):
    doubled = pd.concat([df, df["z"]], axis=1)
    same_fit(ols("y ~ x", doubled), ols("y ~ x", df))
    with pytest.raises(DataError, match="more than one column is called 'z'"):
        ols("y ~ z", doubled)


@pytest.mark.parametrize("levels", [["firm"], ["firm", "g", "x"]])
def test_index_levels_are_names(df, levels):
    indexed = df.set_index(levels)
    options = {"weights": "firm + 1", "subset": "firm > 2"}
    fit, expected = (ols("y ~ x + g + firm", data, **options) for data in (indexed, df))
    close(fit.coef(), expected.coef())
    close(fit.vcov(cluster="firm"), expected.vcov(cluster="firm"))
    close(fit.predict(indexed).to_numpy(), expected.predict(df).to_numpy())
    close(ols("y ~ x", indexed, by="firm").coef(), ols("y ~ x", df, by="firm").coef())


def test_a_dot_leaves_out_index_levels(df):
    assert ols("y ~ .", df[["y", "x", "firm"]].set_index("firm")).formula() == "y ~ x"


def test_a_column_wins_over_a_level(df):
    close(ols("y ~ .", df[["y", "x"]].set_axis(pd.Index(df["z"], name="x"))).coef(), ols("y ~ x", df).coef())
