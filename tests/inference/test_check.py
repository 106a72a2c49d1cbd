import numpy as np
import pandas as pd
import pytest

import olsformula
from olsformula import ols
from tests.benchmarks.calibration import ORDER, detection_rates, errors_for, false_alarm_rate

ROWS = ["rank", "linearity", "exogeneity", "independence", "constant variance", "normality", "influence"]


def test_the_table_of_a_sound_model(df):
    table = ols("y ~ x + z + g", df).check().table
    assert table["verdict"].to_dict() == dict.fromkeys(ROWS, "ok") | {"exogeneity": "untestable"}
    assert table.index.tolist() == ROWS


@pytest.mark.parametrize("rows", [30, 300])
def test_sound_models_seldom_get_a_warning(rows):
    assert false_alarm_rate("one normal x", rows, 300) <= 0.1


@pytest.mark.parametrize("fault", ORDER)
def test_each_fault_is_found_and_named_first(fault):
    found, first = detection_rates("x, z and a factor", fault, 60)
    assert found >= 0.9
    assert first >= 0.8


def test_trivial_departures_in_a_large_sample_raise_no_alarm():
    random = np.random.default_rng(0)
    x = random.normal(size=300_000)
    y = x + 0.02 * x**2 + random.standard_t(30, len(x)) * np.exp(0.02 * x)
    assert "warning" not in ols("y ~ x", {"x": x, "y": y}).check().table["verdict"].tolist()


@pytest.mark.parametrize("fault", [*ORDER, "influence", "counts"])
@pytest.mark.parametrize("options", [{}, {"weights": "w", "subset": "z > -2"}], ids=["plain", "weighted"])
def test_every_remedy_runs(df, fault, options):
    df = df.rename(columns={"x": 'my "x"'})
    x = df['my "x"'].to_numpy()
    df["y"] = df["count"] ** 2 if fault == "counts" else 20 + x + errors_for(fault, np.random.default_rng(1), x)
    df.loc[0, ['my "x"', "y"]] = (30, 1) if fault == "influence" else df.loc[0, ['my "x"', "y"]]
    fit = ols('y ~ `my "x"` + g', df, **options)
    table = fit.check().table
    assert (table.loc[table["verdict"] == "warning", "remedy"] != "").all()
    assert fault == "counts" or table.loc[fault, "verdict"] == "warning"
    for call in filter(None, [*table["remedy"], *table["alternative"]]):
        assert eval(call, vars(olsformula) | {"fit": fit, "df": df}) is not None


def test_it_says_what_cost_rows_and_why_a_coefficient_is_na(df):
    df.loc[:2, "z"] = np.nan
    report = str(ols("y ~ x + z + I(2 * x)", df).check())
    assert "Missing values cost 3 rows: z in 3" in report
    assert "I(2 * x) = 2 * x" in " ".join(report.split())


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ 0", "y ~ g", "y ~ 0 + x", "y ~ poly(x, 2) * g", "event ~ x"])
@pytest.mark.parametrize("rows", [9, 200])
def test_it_reports_on_any_model(df, formula, rows):
    table = ols(formula, df.head(rows) if "poly" not in formula else df).check().table
    assert isinstance(table, pd.DataFrame)
    assert set(table["verdict"]) <= {"ok", "warning", "untestable"}
