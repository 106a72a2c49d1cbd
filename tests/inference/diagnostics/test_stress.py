import numpy as np
import pandas as pd
import pytest

from olsformula import ols
from olsformula.inference.diagnostics import stress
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


def panel_with_gaps(units, periods):
    """Its rows are in the order of unit and time."""
    random = np.random.default_rng(4)
    df = pd.DataFrame({"firm": np.repeat(range(units), periods), "year": np.tile(range(periods), units)})
    df["x"] = random.normal(size=units)[df["firm"]] + 0.3 * random.normal(size=len(df))
    df["y"] = df["x"] + random.normal(size=len(df))
    return df[df.index % 7 != 3].reset_index(drop=True)


def test_a_panels_errors_run_within_units_whatever_the_order_of_the_rows():
    df, panel = panel_with_gaps(5, 17), ("firm", "year")
    shuffled = df.sample(frac=1, random_state=1)
    table = ols("y ~ x", shuffled, panel=panel).stress(60, seed=3, level=0.6).table.loc["autocorrelated"]
    firm, year = df["firm"].to_numpy(), df["year"].to_numpy()
    correlation = (firm[:, None] == firm) * 0.6 ** np.abs(year[:, None] - year)
    normal = np.random.default_rng(3).standard_normal((60, len(df)), dtype=np.float32)
    fits = [ols("y ~ x", df.assign(y=each), panel=panel) for each in normal @ np.linalg.cholesky(correlation).T]
    close(table["bias"], ols("y ~ x", df).sigma() * np.mean([fit.coef() for fit in fits], axis=0), 1e-3)
    for column, refits in (("coverage", fits), ("robust.coverage", [fit.robust("NW") for fit in fits])):
        ends = np.array([fit.confint(level=0.6) for fit in refits])
        close(table[column], (ends.prod(axis=2) < 0).mean(axis=0))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("y ~ exp(2 * x) + I(firm == 7 & year < 4)", {"weights": "1 + year / 20"}),
        ("y ~ x + I(firm == 7)", {"panel": ("firm", "year")}),
    ],
    ids=["even leverage", "skewed and rare predictors", "panel"],
)
def test_the_limit_for_many_rows_agrees_with_simulating_them_all(monkeypatch, formula, options):
    fit = ols(formula, panel_with_gaps(600, 12), **options)
    whole = fit.stress(2000, seed=1).table
    monkeypatch.setattr(stress, "MOST_ROWS_SIMULATED_WHOLE", 0)
    study = fit.stress(20_000, seed=2)
    assert "limiting normal distribution" in " ".join(str(study).split())
    limit = study.table
    for column in ("bias", "se.ratio", "coverage", "robust.coverage"):
        error = np.hypot(whole[f"{column}.mcse"], limit[f"{column}.mcse"])
        assert (abs(whole[column] - limit[column]) <= 4 * error).all(), column
