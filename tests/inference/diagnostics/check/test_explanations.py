import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

import olsformula
from olsformula import ols


def first_remedy(report):
    return report.table.loc[report.start, "remedy"]


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_an_excursion_of_a_wandering_series_is_not_cured_by_deleting_it(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=40)
    errors = lfilter([0.8], [1, -0.6], random.normal(size=40))
    errors[10:15] += 5.5
    report = ols("y ~ x", {"year": np.arange(1950, 1990), "x": x, "y": x + errors}).check()
    assert report.start == "independence"
    assert '"NW"' in first_remedy(report)


def test_a_block_of_wild_rows_gets_a_bisquare_fit_that_resists_it():
    x = np.arange(24.0)
    df = pd.DataFrame({"x": x, "y": x + np.random.default_rng(0).normal(size=24)})
    df.loc[14:19, "y"] += 80
    call = 'rlm("y ~ x", df, psi="bisquare")'
    assert call in str(ols("y ~ x", df).check())
    assert eval(call, vars(olsformula) | {"df": df}).coef()["x"] == pytest.approx(1, abs=0.1)


def test_no_robust_fit_is_offered_against_a_row_that_captures_it():
    x = np.append(np.arange(20.0), 500)
    y = np.append(x[:20] + np.random.default_rng(0).normal(size=20), -500)
    report = ols("y ~ x", {"x": x, "y": y}).check()
    assert report.start == "influence"
    assert "rlm(" not in str(report)


@pytest.mark.parametrize("seed", range(3))
def test_a_scale_that_fits_far_better_comes_before_a_square_though_a_slight_curve_remains(seed):
    x = np.linspace(0, 105, 14)
    y = np.exp(20 * x / (290 + x) + np.random.default_rng(seed).normal(size=14) / 100)
    assert "log(y) ~ ." in first_remedy(ols("y ~ x", {"x": x, "y": y}).check())


@pytest.mark.parametrize("seed", [0, 2])
def test_a_scale_that_bends_the_mean_does_not_hide_the_log_of_both_sides(seed):
    random = np.random.default_rng(seed)
    x = np.exp(1.4 * random.normal(size=100))
    y = np.exp(random.normal(size=100) / 2) / np.sqrt(x)
    y[x.argsort()[70]] *= 20
    assert "log(y) ~ log(x)" in str(ols("y ~ x", {"x": x, "y": y}).check())


@pytest.mark.parametrize("seed", range(4))
def test_a_scale_that_narrows_a_fan_is_a_remedy_for_the_fan_and_not_for_its_skewness(seed):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 2, 600)
    y = np.exp(0.25 * x + random.normal(size=600) * (0.15 + 0.08 * x))
    assert ols("y ~ x", {"x": x, "y": y}).check().start == "constant variance"


def test_stress_is_not_offered_without_a_predictor():
    report = ols("y ~ 1", {"y": np.random.default_rng(0).normal(size=30)}).check()
    assert "stress" not in report.table.loc["exogeneity"].to_string()


def with_one_far_row(quantiles, distance):
    random = np.random.default_rng(0)
    errors, x = random.permutation(quantiles), random.normal(size=len(quantiles))
    errors[0], x[0] = distance * errors.std(), 2.5
    return ols("y ~ x", {"x": x, "y": x + errors}).check()


def test_the_end_of_a_long_tail_does_not_explain_the_tail():
    report = with_one_far_row(stats.t.ppf((np.arange(4000) + 0.5) / 4000, 10), distance=5.4)
    assert report.table.loc["influence", "effect"] < 0.05
    assert report.table.loc["influence", "verdict"] == "look"
    assert report.start == "normality"


def test_one_wild_row_among_normal_ones_explains_their_kurtosis():
    report = with_one_far_row(stats.norm.ppf((np.arange(4000) + 0.5) / 4000), distance=10)
    assert report.start == "influence"
    assert report.table.loc["normality", "explained by"] == "influence"
    assert "falls by 1%" in " ".join(str(report).split())
