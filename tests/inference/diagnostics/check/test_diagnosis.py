import numpy as np
import pandas as pd
import pytest
from scipy import stats

from olsformula import ols
from tests.benchmarks.check_calibration import PLAIN_FAULTS, planted, power, sound_report
from tests.checks import close

ROWS = ["rank", "linearity", "exogeneity", "independence", "constant variance", "normality", "influence"]


def test_the_table_of_a_sound_model(df):
    table = ols("y ~ x + z + g", df).check().table
    assert table["verdict"].to_dict() == dict.fromkeys(ROWS, "ok") | {"exogeneity": "untestable"}
    assert table.index.tolist() == ROWS


@pytest.mark.parametrize("rows", [30, 300])
def test_sound_models_seldom_get_a_warning(rows):
    reports = [sound_report("one x", rows, seed) for seed in range(300)]
    assert np.mean([(report.table["verdict"] == "warning").any() for report in reports]) <= 0.1


@pytest.mark.parametrize("fault", PLAIN_FAULTS)
def test_each_fault_is_found_and_named_first(fault):
    rates = power(PLAIN_FAULTS[fault], 60, "y ~ x + z + kind")
    assert rates["warning"] >= 0.9
    assert rates["start"] >= 0.8


def test_trivial_departures_in_a_large_sample_raise_no_alarm():
    random = np.random.default_rng(0)
    x = random.normal(size=300_000)
    y = x + 0.02 * x**2 + random.standard_t(30, len(x)) * np.exp(0.02 * x)
    assert "warning" not in ols("y ~ x", {"x": x, "y": y}).check().table["verdict"].tolist()


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ 0", "y ~ g", "y ~ 0 + x", "y ~ poly(x, 2) * g", "event ~ x"])
@pytest.mark.parametrize("rows", [9, 200])
def test_it_reports_on_any_model(df, formula, rows):
    table = ols(formula, df.head(rows) if "poly" not in formula else df).check().table
    assert isinstance(table, pd.DataFrame)
    assert set(table["verdict"]) <= {"ok", "look", "warning", "untestable"}


@pytest.mark.parametrize("fault", PLAIN_FAULTS)
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e160, 1e160), (1e-170, 1e-170), (1e160, 1), (1, 1e-170)])
def test_the_evidence_does_not_depend_on_the_units(df, fault, x_unit, y_unit):
    df = planted(PLAIN_FAULTS[fault], df.assign(y=20 + df["x"]), np.random.default_rng(1))
    expected = ols("y ~ x + g", df).check().table
    table = ols("y ~ x + g", df.assign(x=df["x"] * x_unit, y=df["y"] * y_unit)).check().table
    assert table["verdict"].tolist() == expected["verdict"].tolist()
    close(table[["effect", "p.value"]], expected[["effect", "p.value"]], 1e-6)


def test_influence_is_judged_by_the_studentized_residual(df):
    df.loc[7, ["x", "y"]] = 25, 20
    fit, without = ols("y ~ x", df), ols("y ~ x", df.drop(index=7))
    shift = ols("y ~ x + alone", df.assign(alone=1.0 * (df.index == 7)))
    t = shift.coef()["alone"] / np.sqrt(shift.vcov().loc["alone", "alone"])
    row = fit.check().table.loc["influence"]
    close(row["p.value"], 2 * stats.t.sf(abs(t), 197), 1e-7)
    close(row["effect"], ((fit.fitted() - without.predict(df)) ** 2).sum() / (2 * fit.sigma() ** 2))


def test_large_data_sorted_by_the_response_are_sampled_evenly():
    random = np.random.default_rng(1)
    x = random.normal(size=40_000)
    df = pd.DataFrame({"x": x, "y": x + random.normal(size=len(x))}).sort_values("y")
    assert set(ols("y ~ x", df).check().table["verdict"]) == {"ok", "untestable"}


def test_a_curve_that_rests_on_one_row_is_blamed_on_the_row(df):
    df.loc[7, ["x", "y"]] = -40, 60
    table = ols("y ~ x + z + g", df).check().table
    assert table.loc["linearity", "explained by"] == "influence"


def test_two_outcomes_get_a_binomial_model_however_few_the_rows(df):
    report = ols("event ~ z", df.head(25)).check()
    assert 'family="binomial"' in report.table.loc[report.start, "remedy"]
