"""Tests of autocorrelation on a shuffled panel with gaps, against their definitions in dense matrices."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from olsformula import ModelError, ols

PANEL = ("unit", "time")


@pytest.fixture
def df():
    random = np.random.default_rng(3)
    rows = pd.DataFrame({"unit": np.repeat(list("abcdefgh"), 12), "time": np.tile(np.arange(12), 8)})
    rows["x"], rows["y"] = random.normal(size=(2, 96))
    rows["w"] = random.integers(0, 6, 96)
    rows.loc[rows.time == 5, "x"] = np.nan
    return rows.sample(90, random_state=1)


def dense(df):
    """The residual maker, the residuals, and the matrices that lag by one and two periods."""
    used = df.dropna().query("w > 0")
    unit, time, root = used.unit.to_numpy(), used.time.to_numpy(), np.sqrt(used.w.to_numpy())
    design = np.column_stack([root, root * used.x])
    maker = np.eye(len(used)) - design @ np.linalg.pinv(design)
    lags = [((unit[:, None] == unit) & (time[:, None] == time + gap)).astype(float) for gap in (1, 2)]
    return maker, maker @ (root * used.y.to_numpy()), lags


def test_durbin_watson_goes_by_unit_and_time(df):
    maker, residuals, (lag, _) = dense(df)
    differences = (np.eye(len(lag)) - lag)[lag.any(axis=1)]
    statistic = np.sum((differences @ residuals) ** 2) / (residuals @ residuals)
    roots = np.linalg.eigvalsh(maker @ differences.T @ differences @ maker)[2:]
    fit = ols("y ~ x", df, weights="w", panel=PANEL)
    assert fit.dwtest().statistic == pytest.approx(statistic)
    deviation = np.sqrt(2 * roots.var() / (len(roots) + 2))
    assert fit.dwtest(exact=False).p_value == pytest.approx(stats.norm.cdf(statistic, roots.mean(), deviation))
    draws = np.random.default_rng(0).chisquare(1, (50_000, len(roots))) @ (roots - statistic)
    assert fit.dwtest(exact=True).p_value == pytest.approx(np.mean(draws < 0), abs=0.007)


def test_breusch_godfrey_goes_by_unit_and_time(df):
    maker, residuals, lags = dense(df)
    added = maker @ np.column_stack([lag @ residuals for lag in lags])
    share = residuals @ added @ np.linalg.pinv(added) @ residuals / (residuals @ residuals)
    assert ols("y ~ x", df, weights="w", panel=PANEL).bgtest(2).statistic == pytest.approx(len(residuals) * share)


def test_check_finds_dependence_within_shuffled_units(df):
    df["y"] += 3 * np.sin(pd.factorize(df.unit)[0] * 2)
    assert ols("y ~ x", df[["y", "x"]]).check().table["verdict"]["independence"] == "ok"
    checked = ols("y ~ x", df, panel=PANEL).check()
    assert checked.table["verdict"]["independence"] == "warning"
    assert 'robust(cluster="unit")' in str(checked)


def test_a_panel_without_consecutive_periods_has_no_test(df):
    fit = ols("y ~ x", df, subset="time %% 2 == 0", panel=PANEL)
    for test in (fit.dwtest, fit.bgtest):
        with pytest.raises(ModelError, match="no unit has two rows"):
            test()
    assert fit.check().table["verdict"]["independence"] == "untestable"
    assert not fit.check().plot().axes[1].collections


def test_the_plot_of_check_pairs_consecutive_periods(df):
    _, _, (lag, _) = dense(df)
    fit = ols("y ~ x", df.query("w > 0"), panel=PANEL)
    standardized = fit.rstandard().dropna().to_numpy()
    expected = np.column_stack([lag @ standardized, standardized])[lag.any(axis=1)]
    np.testing.assert_allclose(fit.check().plot().axes[1].collections[0].get_offsets(), expected)
