"""A group of by= gets the fit, and the warnings, that it gets alone."""

import warnings

import numpy as np
import pytest

from olsformula import ols
from tests.checks import close, same_fit


@pytest.fixture
def frame(df):
    return df.assign(part=np.arange(200) % 4, k=np.arange(200) // 4 % 5)


def assert_as_alone(formula, frame, **options):
    with warnings.catch_warnings(record=True) as together:
        warnings.simplefilter("always")
        fits = ols(formula, frame, by="part", **options)
    with warnings.catch_warnings(record=True) as apart:
        warnings.simplefilter("always")
        alone = {key: ols(formula, rows, **options) for key, rows in frame.groupby("part")}
    assert [str(each.message) for each in together] == [str(each.message) for each in apart]
    for key, fit in alone.items():
        same_fit(fits[key], fit, 1e-8)
        close(fits[key].residuals(), fit.residuals(), 1e-7)
        assert str(fits[key].summary()).split("\n\n")[-1] == str(fit.summary()).split("\n\n")[-1]


@pytest.mark.parametrize(
    "right",
    [
        "C(g, contr.poly, 1)",
        "C(factor(k), contr.sum, 2)",
        "x + g",
        "x:g",
        "as.numeric(factor(k))",
        "factor(k):x + as.numeric(factor(k))",
        "factor(k, labels = 'L')",
        "factor(x > mean(x))",
    ],
)
def test_a_group_that_lacks_a_level(frame, right):
    assert_as_alone(f"y ~ {right}", frame[(frame["part"] != 1) | ((frame["g"] != "a") & (frame["k"] != 1))])


def test_a_level_of_incomplete_rows_only(frame):
    frame.loc[0, ["k", "x"]] = -1, np.nan
    frame.loc[5, "x"] = np.nan
    assert_as_alone("y ~ x + factor(k, labels = 'L')", frame)


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("unit", [1e6, 1e13, 1e-140])
def test_other_groups_in_other_units(frame, column, unit):
    frame.loc[frame["part"] > 0, column] *= unit
    assert_as_alone("y ~ x * g", frame, weights="w")


def test_other_groups_far_away(frame):
    frame.loc[frame["part"] > 0, ["x", "y"]] += 1e3
    assert_as_alone("y ~ x + z", frame)


def test_each_group_warns_of_its_own_rows(frame):
    assert_as_alone("y ~ log(z + 1.5)", frame)
