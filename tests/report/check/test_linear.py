import numpy as np
import pandas as pd
import pytest

import olsformula
from olsformula import ols
from olsformula.inference.diagnostics.check.trial import Trial, dummies
from olsformula.inference.diagnostics.residuals import Residuals
from tests.benchmarks import check_calibration
from tests.checks import close


@pytest.fixture
def random():
    return np.random.default_rng(5)


def run(call, fit):
    return eval(call, vars(olsformula) | {"fit": fit})


def faulty(plant, random, rows=200):
    frame = check_calibration.predictors(random, rows)
    return plant(random, frame.assign(y=10 + 0.8 * frame["x"]), random.normal(size=rows))


def outcomes(random, frame, errors):
    return frame.assign(y=(frame["x"] + 2 * errors > 5).astype(int))


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ I(x / 2)"])
@pytest.mark.parametrize("plant", [outcomes, check_calibration.clusters, check_calibration.autoregressive])
def test_remedies_run_when_the_data_have_no_name(random, plant, formula):
    fit = ols(formula, faulty(plant, random))
    report = fit.check()
    calls = [call for call in [*report.table["remedy"], *report.table["alternative"]] if "plot" not in call]
    refits = [run(call, fit) for call in calls if call.startswith(("glm", "gls", "lmer", "rlm", "ols"))]
    assert [refit.nobs() for refit in refits] == [200] * len(refits)
    assert refits or "Fit data that have a variable name" in str(report)


@pytest.mark.parametrize("rows", [200, 12_000])
@pytest.mark.parametrize("plant", [check_calibration.clusters, check_calibration.autoregressive])
def test_robust_errors_come_with_what_they_do(random, plant, rows):
    fit = ols("y ~ x", faulty(plant, random, rows))
    row = fit.check().table.loc["independence"]
    errors = [np.sqrt(each.vcov().loc["x", "x"]) for each in (fit, run(row["remedy"], fit))]
    assert "standard error of x goes from {:.3g} to {:.3g}".format(*errors) in row["outcome"]


def test_a_missing_intercept_is_an_explanation(random):
    x = random.uniform(0, 10, 60)
    fit = ols("y ~ 0 + x", {"x": x, "y": 8 + x + random.normal(size=60)})
    report = fit.check()
    assert report.start == "linearity"
    assert "no intercept" in report.table.loc["linearity", "evidence"]
    assert run(report.table.loc["linearity", "remedy"], fit).coef().index.tolist() == ["(Intercept)", "x"]


def test_a_power_law_through_the_origin_is_told_to_take_logs(random):
    x = random.lognormal(0, 3, 60)
    report = ols("y ~ 0 + x", {"x": x, "y": 8 * x**0.75 * random.lognormal(0, 0.6, 60)}).check()
    assert report.table.loc[report.start, "remedy"] == 'fit.update("log(y) ~ log(x)")'


def test_many_rows_are_never_left_out(random):
    x = random.uniform(0, 10, 60)
    y = x + random.normal(size=60) - 25 * (np.arange(60) % 7 == 0)
    table = ols("y ~ x", {"x": x, "y": y}).check().table
    assert "9 rows are too many" in table.loc["influence", "outcome"]
    assert not table["remedy"].str.contains("drop").any()


@pytest.mark.parametrize("slip", [0, 15])
def test_the_most_influential_rows_are_named_whatever_the_verdict(random, slip):
    frame = pd.DataFrame(random.normal(size=(40, 2)), [f"St. A{row}" for row in range(40)], ["x", "y"])
    frame.loc[frame["x"].idxmax(), "y"] += slip
    fit = ols("y ~ x", frame)
    names = fit.cooks_distance().nlargest(3).index
    assert "Most influential: {}, {} and {}.".format(*names) in " ".join(str(fit.check()).split())


@pytest.mark.parametrize(("shift", "step", "verdict"), [(0, 0.75, "look"), (0, 3, "warning"), (-1.5, 3, "warning")])
def test_an_omitted_factor_is_a_warning_only_if_it_changes_something(random, shift, step, verdict):
    level = np.arange(600) % 3
    x = shift * level + random.normal(size=600)
    frame = pd.DataFrame({"x": x, "g": np.array(list("abc"))[level], "y": x + step * level + random.normal(size=600)})
    assert ols("y ~ x", frame).check().table.loc["independence", "verdict"] == verdict


def test_standard_errors_with_added_columns_are_those_of_the_refit(random):
    frame = faulty(check_calibration.fan, random).assign(w=random.uniform(1, 3, 200))
    base = Trial(Residuals(ols("y ~ x + z", frame, weights="w")._model, "check"))
    errors = base.with_columns(dummies(pd.factorize(frame["kind"])[0])).standard_errors
    close(errors[1:], np.sqrt(np.diag(ols("y ~ x + z + kind", frame, weights="w").vcov()))[1:3])


def test_at_most_a_quarter_of_small_sound_reports_hold_a_look():
    reports = [
        check_calibration.sound_report(design, 15, seed) for design in check_calibration.SOUND for seed in range(20)
    ]
    assert np.mean([(report.table["verdict"] == "look").any() for report in reports]) <= 0.25


@pytest.mark.parametrize(
    ("column", "cluster", "verdict"),
    [
        ("my herd", "my herd", "handled"),
        ("cows and calves", "`cows and calves`", "handled"),
        ("herd", "herd + day_code", "handled"),
        ("herd", "day_code + herd", "handled"),
        ("herd", "day_code", "warning"),
    ],
)
def test_clustered_errors_allow_for_their_own_groups(random, column, cluster, verdict):
    frame = faulty(check_calibration.clusters, random)
    frame = frame.assign(herd=frame["herd"].astype(str), day_code=random.integers(0, 30, len(frame)))
    fit = ols("y ~ x", frame.rename(columns={"herd": column})).robust(cluster=cluster)
    assert fit.check().table.loc["independence", "verdict"] == verdict
