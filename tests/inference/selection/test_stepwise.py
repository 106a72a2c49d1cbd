import numpy as np
import pytest

from olsformula import ModelWarning, ols
from tests.checks import close, same_fit


def test_step_searches_the_rows_that_are_complete_for_the_whole_scope(df):
    df.loc[:19, "w"] = np.nan
    with pytest.warns(ModelWarning, match="180 rows that are complete"):
        chosen = ols("y ~ 1", df).step("~ x + z + g + w", trace=False)
    expected = ols("y ~ 1", df.dropna()).step("~ x + z + g + w", trace=False)
    assert chosen.formula() == expected.formula()
    close(chosen.coef(), expected.coef())


def test_a_chosen_model_keeps_its_rows_until_other_data_are_given(df):
    df["junk"] = df["w"].mask(df.index < 5)
    with pytest.warns(ModelWarning, match="195 rows"):
        forward = ols("y ~ x", df).step("~ . + junk", k=20, trace=False)
    for chosen in (forward, ols("y ~ x + junk", df).step(k=20, trace=False)):
        same_fit(chosen.update(". ~ . + z"), ols("y ~ x + z", df.iloc[5:]))
        same_fit(chosen.update(data=df[["x", "y"]]), ols("y ~ x", df))
