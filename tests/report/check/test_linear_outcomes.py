import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

import olsformula
from olsformula import ols
from tests.checks import close


@pytest.fixture
def random():
    return np.random.default_rng(3)


def remedied(fit, df, assumption):
    return eval(fit.check().table.loc[assumption, "remedy"], vars(olsformula) | {"fit": fit, "df": df})


def test_one_wild_row_in_tiny_exact_data_is_named_and_left_out_by_label():
    x = np.arange(1.0, 12)
    df = pd.DataFrame({"x": x, "y": 2 + x / 2 + 0.003 * np.cos(5 * x)}, index=list("abcdefghijk"))
    df.loc["j", "y"] += 4
    fit = ols("y ~ x", df)
    report = fit.check()
    assert report.start == "influence"
    assert 'drop(["j"])' in report.table.loc["influence", "remedy"]
    slopes = [np.polyfit(rows.x, rows.y, 1)[0] for rows in (df, df.drop(index="j"))]
    assert "x goes from {:.3g} to {:.3g}".format(*slopes) in report.table.loc["influence", "outcome"]
    close(remedied(fit, df, "influence").coef()["x"], slopes[1])


def test_rows_that_hide_each_other_are_found_together(random):
    df = pd.DataFrame({"x": random.normal(size=50)})
    df["y"] = df.x + 0.3 * random.normal(size=50)
    df.loc[:4, "x"] = 5 + 0.1 * random.normal(size=5)
    df.loc[:4, "y"] = -4 + 0.1 * random.normal(size=5)
    fit = ols("y ~ x", df)
    assert fit.cooks_distance().max() < 0.5
    assert fit.check().start == "influence"
    assert remedied(fit, df, "influence").residuals().index.tolist() == list(range(5, 50))


@pytest.mark.parametrize("formula", ["log(x) ~ x", "I(x^2) ~ x", "sqrt(x) ~ x"])
@pytest.mark.parametrize("rows", [11, 100])
def test_a_curve_without_noise_is_a_curve(formula, rows):
    report = ols(formula, {"x": np.arange(1.0, rows + 1)}).check()
    assert report.start == "linearity"
    assert '"NW"' not in str(report)


@pytest.mark.parametrize(
    ("truth", "remedy"),
    [
        (lambda x, z, e: np.exp(x / 3 + z / 4 + e / 5), "log(y) ~ ."),
        (lambda x, z, e: 1 / (x + z + 2 + e / 5), "1/y ~ ."),
        (lambda x, z, e: x**2 * z * np.exp(e / 10), "log(y) ~ log(x) + log(z)"),
        (lambda x, z, e: 5 * np.log(x) + z - 9 + e / 2, ". ~ log(x) + z"),
        (lambda x, z, e: (x - 5) ** 2 + z - 9 + e, ". ~ . + I(x^2)"),
        (lambda x, z, e: x * z - 9 + e, ". ~ . + x:z"),
    ],
)
def test_the_true_form_is_the_first_remedy(random, truth, remedy):
    df = pd.DataFrame({"x": random.uniform(0.5, 10, 150), "z": random.uniform(1, 5, 150)})
    df["y"] = truth(df.x, df.z, random.normal(size=150))
    fit = ols("y ~ x + z", df)
    report = fit.check()
    assert report.table.loc[report.start, "remedy"] == f'fit.update("{remedy}")'
    assert remedied(fit, df, report.start).check().start is None


def test_an_omitted_factor_is_offered_as_a_term_with_what_it_does_to_the_slope(random):
    df = pd.DataFrame({"site": np.resize(["a", "b"], 80), "x": random.normal(size=80)})
    df["y"] = df.x + 4 * (df.site == "b") + random.normal(size=80)
    row = ols("y ~ x", df).check().table.loc["independence"]
    assert row["remedy"].endswith('.update(". ~ . + site")')
    assert f"to {ols('y ~ x + site', df).coef()['x']:.3g}" in row["outcome"]


def test_what_the_covariance_covers_is_handled(random):
    df = pd.DataFrame({"school": np.repeat(np.arange(40), 8), "x": random.uniform(size=320)})
    df["y"] = df.x + (random.normal(size=40)[df.school] + random.normal(size=320)) * (0.3 + 2 * df.x)
    fit = ols("y ~ x", df)
    faults = ["independence", "constant variance"]
    assert fit.check().table.loc[faults, "verdict"].tolist() == ["warning", "warning"]
    assert fit.robust("HC3").check().table.loc[faults, "verdict"].tolist() == ["warning", "handled"]
    assert fit.robust(cluster="school").check().table.loc[faults, "verdict"].tolist() == ["handled", "handled"]


def test_no_covariance_handles_serial_correlation_beside_a_lagged_response(random):
    y = pd.Series(lfilter([0.8], [1, -0.6], random.normal(size=400))).ewm(alpha=0.4).mean()
    row = ols("y ~ lag(y)", {"y": y}).robust("NW").check().table.loc["independence"]
    assert row["verdict"] == "warning"
    assert "biases" in row["at stake"]


def test_counts_get_a_glm_and_rounded_weights_do_not(random):
    x = random.uniform(0, 3, 300)
    report = str(ols("y ~ x", {"x": x, "y": random.poisson(np.exp(x))}).check())
    assert "quasipoisson" in report
    assert "sqrt(y) ~ ." in report
    kilograms = np.round(np.exp(3.5 + x / 3 + random.normal(size=300) / 5))
    assert "poisson" not in str(ols("y ~ x", {"x": x, "y": kilograms}).check())


def test_near_collinearity_is_under_rank_but_a_polynomial_is_no_fault(random):
    df = pd.DataFrame({"x": 100 + random.normal(size=60), "y": random.normal(size=60)})
    df["z"] = df.x + random.normal(size=60) / 30
    row = ols("y ~ x + z", df).check().table.loc["rank"]
    assert row["verdict"] == "warning"
    close(row["effect"], 1 / (1 - df.x.corr(df.z) ** 2), 1e-6)
    assert ols("y ~ x + I(x^2)", df).check().table.loc["rank", "verdict"] == "ok"


def test_the_skewness_is_that_of_the_residuals(random):
    x = random.uniform(size=200)
    fit = ols("y ~ x", {"x": x, "y": (random.exponential(size=200) - 1) * (0.2 + 3 * x)})
    close(fit.check().table.loc["normality", "effect"], stats.skew(fit.residuals()))
