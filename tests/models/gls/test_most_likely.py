"""A gls reaches its optimum in any units, or says that it did not."""

import numpy as np
import pandas as pd
import pytest
import scipy

from olsformula import DataError, ModelWarning, OlsFormulaError, gls, ols
from olsformula.models.gls import most_likely
from tests.checks import close


@pytest.fixture
def panel():
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"unit": np.arange(120) // 10, "t": np.arange(120) % 10, "v": random.uniform(1, 5, 120)})
    frame["g"], frame["x"] = random.choice(["a", "b", "c"], 120), random.normal(size=120)
    errors = scipy.signal.lfilter([1], [1, -0.6], random.normal(size=120))
    frame["y"] = frame["x"] + errors * frame["v"] * frame["g"].map({"a": 1, "b": 3, "c": 0.5})
    return frame.sample(frac=1, random_state=0)


def dense_loglik(frame, correlations, deviations, method):
    root = np.linalg.cholesky(correlations * np.outer(deviations, deviations))
    triangle = np.linalg.qr(np.linalg.solve(root, np.column_stack([np.ones(len(frame)), frame["x"], frame["y"]])))[1]
    logs, rows = np.log(np.abs(triangle.diagonal())), len(frame) - (2 if method == "REML" else 0)
    value = -rows / 2 * (np.log(2 * np.pi / rows) + 2 * logs[-1] + 1) - np.log(root.diagonal()).sum()
    return value - logs[:-1].sum() if method == "REML" else value


@pytest.mark.parametrize("method", ["ML", "REML"])
@pytest.mark.parametrize("kind", ["corAR1(form = ~ t | unit)", "corCompSymm(form = ~ 1 | unit)", "known"])
def test_the_optimum_is_that_of_the_dense_likelihood(panel, kind, method):
    unit, t, g = panel["unit"].to_numpy(), panel["t"].to_numpy(), pd.factorize(panel["g"])[0]
    gaps = np.abs(t[:, None] - t)

    def correlations(rho):
        powers = np.minimum(gaps, 1) if kind.startswith("corCompSymm") else gaps
        return (unit[:, None] == unit) * (0.5 if kind == "known" else rho) ** powers

    def misfit(free):
        deviations = panel["v"].to_numpy() ** free[1] * np.exp(np.append(0, free[2:]))[g]
        return -dense_loglik(panel, correlations(free[0]), deviations, method)

    expected = -scipy.optimize.minimize(misfit, [0.3, 0, 0, 0], bounds=[(-0.1, 0.95), *[(-4, 4)] * 3], tol=1e-12).fun
    variances = ["varPower(form = ~ v)", "varIdent(form = ~ 1 | g)"]
    fit = gls("y ~ x", panel, correlations(0) if kind == "known" else kind, variances, method)
    close(fit.loglik(), expected, 1e-8)


def test_many_strata_of_unequal_sizes():
    random = np.random.default_rng(4)
    strata = np.repeat(np.arange(150), np.where(np.arange(150) % 10 == 1, 120, 4))
    frame = pd.DataFrame({"g": strata, "x": random.normal(size=len(strata))})
    frame["y"] = frame["x"] + random.normal(size=len(strata)) * np.exp(random.normal(0, 1.5, 150))[strata]
    fit = gls("y ~ x", frame, weights="varIdent(form = ~ 1 | g)", method="ML")
    variances = (fit.residuals() ** 2).groupby(frame["g"]).transform("mean")
    close(fit.loglik(), ols("y ~ x", frame, weights=1 / variances).loglik(), 1e-9)


@pytest.mark.parametrize("weights", [None, "varExp(form = ~ v)", "varPower(form = ~ v)", "varExp(form = ~ v | g)"])
@pytest.mark.parametrize(("column", "unit"), [("y", 1e-9), ("y", 1e9), ("v", 1e-6), ("v", 1e6), ("t", 86_400)])
def test_units_change_no_test(panel, weights, column, unit):
    frames = panel, panel.assign(**{column: panel[column] * unit})
    plain, scaled = (gls("y ~ x", frame, "corAR1(form = ~ t | unit)", weights).tidy() for frame in frames)
    close(scaled["statistic"], plain["statistic"], 1e-5)


def test_time_in_nanoseconds_is_refused(panel):
    with pytest.raises(DataError, match="larger units"):
        gls("y ~ x", panel.assign(t=panel["t"] * 86_400e9), "corAR1(form = ~ t | unit)")


def test_a_search_that_stops_early_says_so(panel, monkeypatch):
    monkeypatch.setattr(most_likely, "_MOST_STEPS", 1)
    monkeypatch.setattr(most_likely, "_MOST_RUNS", 1)
    with pytest.warns(ModelWarning, match="did not converge"):
        fit = gls("y ~ x", panel, weights="varIdent(form = ~ 1 | g)")
    assert "did not converge" in str(fit.summary())


def test_a_value_is_where_the_search_starts(panel, monkeypatch):
    best = gls("y ~ x", panel, weights="varPower(form = ~ v)").loglik()
    close(gls("y ~ x", panel, weights="varPower(9, form = ~ v)").loglik(), best)
    monkeypatch.setattr(most_likely, "_best_jointly", lambda misfit, free, widest: (free, True))
    unmoved, fixed = (gls("y ~ x", panel, weights=f"varPower({how} = 0.7, form = ~ v)") for how in ("value", "fixed"))
    close(unmoved.loglik(), fixed.loglik())


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        ({"weights": "varIdent(form = ~ 1 | g, fixed = TRUE)"}, "no value to fix"),
        ({"weights": "varPower(form = ~ v, fixed = TRUE)"}, "no value to fix"),
        ({"weights": "varPower(1, 2, form = ~ v)"}, "one number"),
        ({"weights": "varFixed(~ v | g)"}, "varIdent"),
        ({"weights": 2}, "variance function"),
        ({"correlation": ["corAR1()"]}, "one structure"),
    ],
)
def test_what_would_be_ignored_is_refused(panel, slip, words):
    with pytest.raises(OlsFormulaError, match=words):
        gls("y ~ x", panel, **slip)


@pytest.mark.parametrize("strata", ["g", "half"])
@pytest.mark.parametrize(
    ("function", "origin", "unit"), [("varExp", 200, 1), ("varExp", -2000, 1e-6), ("varPower", 0, 1e60)]
)
def test_strata_take_up_the_origin_and_units_of_a_covariate(panel, function, origin, unit, strata):
    """The strata of varIdent are those of the slopes, or split them."""
    panel["half"] = panel["g"] + (panel["t"] < 5).astype(str)
    weights = f"varComb({function}(form = ~ v | g), varIdent(form = ~ 1 | {strata}))"
    plain = gls("y ~ x", panel, weights=weights)
    moved = gls("y ~ x", panel.assign(v=(panel["v"] + origin) * unit), weights=weights)
    close(moved.loglik(), plain.loglik(), 1e-9)
    close(moved.vcov(), plain.vcov(), 1e-5)
    close(moved.residuals("pearson"), plain.residuals("pearson"), 1e-4)


@pytest.mark.parametrize("origin", [1e6, 1.7e9])
def test_slopes_by_stratum_far_from_the_origin(panel, origin):
    """There a tiny difference of slopes is a ratio of deviations, so the model tends to one slope with varIdent."""
    limit = gls("y ~ x", panel, weights=["varExp(form = ~ v)", "varIdent(form = ~ 1 | g)"])
    far = gls("y ~ x", panel.assign(v=panel["v"] + origin), weights="varExp(form = ~ v | g)")
    close(far.loglik(), limit.loglik(), 1e-6)


def test_sigma_is_the_first_stratums_deviation_at_the_origin(panel):
    weights = ["varExp(form = ~ v | g)", "varIdent(form = ~ 1 | g)"]
    fit = gls("y ~ x", panel, weights=weights)
    is_first = (panel["g"] == panel["g"].iloc[0]).to_numpy()
    logs = np.log(fit.residuals() / fit.residuals("pearson"))[is_first]
    close(fit.sigma(), np.exp(np.polyfit(panel["v"][is_first], logs, 1)[1]), 1e-9)


def test_a_bootstrap_keeps_replicates_whose_correlation_is_on_the_edge(panel):
    panel["y"] -= panel.groupby("unit")["y"].transform("mean")
    with pytest.warns(ModelWarning, match="edge"):
        fit = gls(
            "y ~ 0 + x",
            panel.assign(x=panel["x"] - panel.groupby("unit")["x"].transform("mean")),
            "corCompSymm(form = ~ 1 | unit)",
        )
    assert np.isfinite(np.asarray(fit.boot(10, seed=1).draws)).sum() == 10
