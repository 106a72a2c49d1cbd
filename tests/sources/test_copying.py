"""Copies of the data."""

import pytest

from olsformula import ols
from tests.checks import close, same_fit


@pytest.mark.parametrize("as_dict", [False, True])
def test_later_edits_do_not_reach_a_fit(df, as_dict):
    data = {name: df[name].to_numpy(copy=True) for name in "yxz"} if as_dict else df.copy()
    fit = ols("y ~ x", data)
    for name in "yxz":
        if as_dict:
            data[name][:100] = 0
        else:
            data.loc[:100, name] = 0
    residuals = fit.residuals()
    residuals.iloc[:] = 0
    close(fit.residuals(), ols("y ~ x", df).residuals())
    same_fit(fit.update(". ~ . + z"), ols("y ~ x + z", df))
