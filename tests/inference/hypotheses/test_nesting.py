import numpy as np
import pytest

from olsformula import ModelError, anova, ols
from tests.checks import close


def test_fits_on_different_rows_of_equal_count_are_refused(df):
    df.loc[0, "x"] = df.loc[1, "z"] = np.nan
    with pytest.raises(ModelError, match="different rows"):
        anova(ols("y ~ x", df), ols("y ~ z + w", df))


def test_nesting_is_judged_by_the_columns_and_not_by_their_names(df):
    table = anova(ols("y ~ I(x + z)", df), ols("y ~ poly(x, 1) + z", df))
    close(table["F"], ols("y ~ x + z", df).linear_hypothesis("x = z")["F"])
