import numpy as np

from olsformula import ols
from tests.checks import close


def test_alias_gives_the_combination(df):
    close(ols("y ~ x + z + I(3 + x - 2 * z)", df).alias(), [[3, 1, -2]])


def test_variance_inflation_is_the_diagonal_of_the_inverse_correlations(df):
    close(ols("y ~ x + z + count", df).vif(), np.diag(np.linalg.inv(df[["x", "z", "count"]].corr())))
