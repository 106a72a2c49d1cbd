import numpy as np
import pandas as pd
import pytest

from olsformula import ols
from tests.checks import close


@pytest.fixture(scope="module")
def table():
    x = np.linspace(0, 1, 150) ** 3
    return ols("y ~ x", {"x": x, "y": x + np.random.default_rng(0).normal(size=150)}).stress(4000, seed=1).table


def test_under_the_models_own_errors_all_is_as_promised(table):
    row = table.loc[("normal", "x")]
    for column, truth in {"bias": 0, "se.ratio": 1, "coverage": 0.95}.items():
        assert abs(row[column] - truth) < 3.5 * row[f"{column}.mcse"]


@pytest.mark.parametrize("scenario", ["fan-shaped", "autocorrelated"])
def test_robust_intervals_mend_wrong_standard_errors(table, scenario):
    row = table.loc[(scenario, "x")]
    assert row["se.ratio"] < 0.75
    assert row["robust.coverage"] > row["coverage"] + 0.1
    assert abs(row["bias"]) < 3.5 * row["bias.mcse"]


@pytest.mark.parametrize("scenario", ["omitted curve", "omitted confounder"])
def test_nothing_mends_bias(table, scenario):
    row = table.loc[(scenario, "x")]
    assert row["bias"] > 50 * row["bias.mcse"]
    assert row["robust.coverage"] < 0.2


def test_a_seed_repeats_the_study(df):
    fit = ols("y ~ x + g", df, weights="w")
    pd.testing.assert_frame_equal(fit.stress(50, seed=2).table, fit.stress(50, seed=2).table)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e160, 1e160), (1e-170, 1e-170), (1e160, 1), (1, 1e-170)])
def test_only_the_bias_depends_on_the_units(df, x_unit, y_unit):
    expected = ols("y ~ x", df).stress(50, seed=2).table
    table = ols("y ~ x", df.assign(x=df["x"] * x_unit, y=df["y"] * y_unit)).stress(50, seed=2).table
    close(table["bias"] / np.tile([y_unit, y_unit / x_unit], 7), expected["bias"], 1e-4)
    unitless = ["se.ratio", "coverage", "robust.coverage"]
    close(table[unitless], expected[unitless], 1e-4)


def test_robust_coverage_is_that_of_refitting_each_replicate(df):
    df = df.head(25)
    table = ols("y ~ x", df).stress(100, seed=3, level=0.6).table
    normal = np.random.default_rng(3).standard_normal((100, 25), dtype=np.float32).astype(float)
    serial = normal.copy()
    for row in range(1, 25):
        serial[:, row] = 0.6 * serial[:, row - 1] + 0.8 * normal[:, row]
    for scenario, kind, errors in (("normal", "HC3", normal), ("autocorrelated", "NW", serial)):
        ends = np.array([ols("y ~ x", df.assign(y=each)).robust(kind).confint(level=0.6) for each in errors])
        close(table.loc[scenario, "robust.coverage"], (ends.prod(axis=2) < 0).mean(axis=0))
