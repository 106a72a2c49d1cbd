import numpy as np
import pandas as pd
import pytest

from olsformula import ols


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
