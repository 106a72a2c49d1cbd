"""`check` of glm, absorbed, IV and mixed fits."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from olsformula import glm, glm_nb, ivreg, lmer, ols
from tests.benchmarks import check_other_fits as simulated
from tests.sweep.situations import SITUATIONS

pytestmark = pytest.mark.filterwarnings("ignore:.*(Separation|singular|theta is infinite|converge)")


def remedied(fit, assumption, df=None):
    remedy = fit.check().table.loc[assumption, "remedy"]
    return eval(remedy, {"fit": fit, "df": df, "glm": glm})


def overdispersed(size=400):
    frame, random = simulated.draw(3, size)
    return frame.assign(y=random.poisson(np.exp(1.5 + 0.5 * frame["x"]) * random.gamma(1, 1, size)))


def test_sound_data_seldom_raise_an_alarm():
    checks = [check for scenario in simulated.SOUND for check in simulated.reports(scenario, 8, size=160)]
    assert simulated.share_with("warning", checks) <= 0.1
    assert simulated.share_with("look", checks) <= 0.25


@pytest.mark.parametrize(("scenario", "fault", "assumption"), simulated.FAULTS)
def test_a_clear_fault_is_warned_of_and_its_remedy_runs(scenario, fault, assumption):
    fit = scenario(*simulated.draw(1), fault)
    report = fit.check()
    assert report.table.loc[assumption, "verdict"] == "warning"
    remedy = report.table.loc[assumption, "remedy"]
    if remedy.startswith(("fit.update", "fit.robust")):
        assert eval(remedy).check().table.loc[assumption, "verdict"] in ("ok", "handled")


def test_overdispersion_leads_and_explains_the_zeros():
    df = overdispersed()
    fit = glm("y ~ x", df, "poisson")
    report = fit.check()
    table = report.table
    assert report.start == "constant variance"
    assert table.loc["constant variance", "effect"] == pytest.approx((fit.residuals("pearson") ** 2).sum() / 398)
    assert table.loc["zeros", "effect"] == pytest.approx((df["y"] == 0).sum() / np.exp(-fit.fitted()).sum())
    assert table.loc["constant variance", "remedy"] == 'glm_nb("y ~ x", df)'
    assert table.loc["constant variance", "alternative"] == 'fit.update(family="quasipoisson")'
    assert "clears zeros and influence" in " ".join(str(report).split())


def test_a_fit_that_allows_for_overdispersion_has_handled_it():
    df = overdispersed()
    for fit in (glm_nb("y ~ x", df), glm("y ~ x", df, "quasipoisson"), glm("y ~ x", df, "poisson").robust("HC3")):
        assert fit.check().table.loc["constant variance", "verdict"] == "handled"
    fit = glm_nb("y ~ x", df)
    theta = fit.summary().theta
    expected = stats.nbinom.pmf(0, theta, theta / (theta + fit.fitted())).sum()
    assert fit.check().table.loc["zeros", "effect"] == pytest.approx((df["y"] == 0).sum() / expected)
    assert fit.check().start is None


def test_zeros_that_no_dispersion_explains():
    frame, random = simulated.draw(0)
    df = frame.assign(y=random.poisson(np.exp(2 + 0.3 * frame["x"])) * (random.uniform(size=400) < 0.75))
    fit = glm_nb("y ~ x", df)
    assert fit.check().start == "zeros"
    assert remedied(fit, "zeros", df).fitted().mean() == pytest.approx((df["y"] > 0).mean())


def test_binary_outcomes_have_no_dispersion_and_may_be_separated():
    df = pd.DataFrame({"x": np.arange(30.0), "y": np.arange(30) > 14})
    report = glm("y ~ x", df, "binomial").check()
    assert (report.start, report.table.loc["linearity", "verdict"]) == ("separation", "untestable")
    sound = simulated.binary(*simulated.draw(0)).check().table
    assert list(sound.index) == ["separation", "rank", "linearity", "exogeneity", "independence", "influence"]


def test_a_bad_row_is_named_by_label_and_explains_the_dispersion():
    frame, random = simulated.draw(2, 60)
    df = frame.assign(y=random.poisson(np.exp(1 + 0.5 * frame["x"]))).set_axis([f"plot {n}" for n in range(60)])
    label = df["x"].idxmin()
    df.loc[label, "y"] = 40
    df.loc["plot 0", "x"] = np.nan
    fit = glm("y ~ x", df, "poisson")
    assert fit.check().start == "influence"
    assert label in fit.check().table.loc["influence", "remedy"]
    assert np.allclose(remedied(fit, "influence").coef(), glm("y ~ x", df.drop(label), "poisson").coef())


def test_the_instruments_evidence_is_that_of_the_first_stage():
    frame, random = simulated.draw(0)
    df = frame.assign(d=0.1 * frame["z1"] + random.normal(size=400), y=random.normal(size=400))
    row = ivreg("y ~ x | d ~ z1", df).check().table.loc["exogeneity"]
    first_stage = ols("d ~ z1 + x", df)
    assert row["effect"] == pytest.approx(first_stage.coef()["z1"] ** 2 / first_stage.vcov().loc["z1", "z1"])
    assert row["verdict"] == "warning"


def test_a_singular_fit_is_simplified():
    frame, random = simulated.draw(0)
    effects = random.normal(size=50)[frame["firm"]]
    noise = ols("w ~ factor(firm) * x", frame).residuals()
    fit = lmer("y ~ x + (x | firm)", frame.assign(y=effects + noise))
    assert fit.check().start == "rank"
    assert remedied(fit, "rank").formula() == "y ~ x + (1 | firm)"


def groups_far_apart(seed, *, fan=0.0):
    """Eight groups whose lines differ by far more than the errors do."""
    random = np.random.default_rng(seed)
    group, x = np.repeat(np.arange(8), 20), np.tile(np.linspace(0, 3, 20), 8)
    intercepts, slopes = random.normal(0, 3, (2, 8))
    y = intercepts[group] + slopes[group] * x + random.normal(0, 1 + fan * x)
    return lmer("y ~ x + (x | group)", {"y": y, "x": x, "group": group})


def test_groups_that_differ_widely_are_not_taken_for_a_changing_spread():
    verdicts = [groups_far_apart(seed).check().table.loc["constant variance", "verdict"] for seed in range(10)]
    assert "warning" not in verdicts


def test_a_fan_is_found_among_groups_that_differ_widely():
    row = groups_far_apart(0, fan=1.5).check().table.loc["constant variance"]
    assert (row["verdict"], row["evidence"][-6:]) == ("warning", "with x")


def test_skewed_random_effects_are_named():
    frame, random = simulated.draw(0, 800)
    df = frame.assign(y=3 * random.exponential(size=100)[frame["firm"]] + random.normal(size=800))
    row = lmer("y ~ x + (1 | firm)", df).check().table.loc["normality"]
    assert (row["verdict"], row["evidence"][:26]) == ("warning", "The random effects of firm")


def test_large_data_are_sampled_without_losing_a_curve():
    assert simulated.absorbed(*simulated.draw(0, 60_000), "curve").check().start == "linearity"


@pytest.mark.parametrize(
    "call",
    [
        "glm('n ~ 1', df, 'poisson')",
        "glm('n ~ 0 + kind', df, 'poisson', weights='k')",
        "glm('n ~ poly(x, 2) + kind', df, 'negative.binomial(3)', subset='w > -1')",
        "glm('n ~ 1 | firm', df, 'poisson')",
        "glm('y ~ x', df)",
        "glm_nb('k ~ x', df)",
        "ols('y ~ 1 | firm', df)",
        "ols('y ~ x | firm[year]', df, weights='k')",
        "ols('y ~ x | firm^kind', df, panel=('firm', 'year'))",
        "ivreg('y ~ x | firm | I(z1 + z2) ~ z1', df)",
        "lmer('y ~ x + (1 | firm) + (1 | kind)', df, weights='k')",
    ],
)
def test_every_shape_of_model_gets_a_quiet_report(call):
    frame, random = simulated.draw(4, 240)
    df = frame.assign(n=random.poisson(4, 240), k=random.integers(0, 3, 240), y=random.normal(size=240))
    fit = eval(call, {"df": df, "glm": glm, "glm_nb": glm_nb, "ols": ols, "ivreg": ivreg, "lmer": lmer})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        report = fit.check()
    assert report.table.loc["linearity", "verdict"] == "ok"
    assert "nan" not in str(report).split()


def test_a_lagged_response_in_a_short_panel_is_not_exogenous():
    frame, _ = simulated.draw(0)
    assert ols("w ~ l(w) + x | firm", frame, panel=("firm", "year")).check().start == "exogeneity"
    assert ols("w ~ l(x) | firm", frame, panel=("firm", "year")).check().start is None


def test_separated_rows_do_not_dilute_the_dispersion():
    df = overdispersed()
    df.loc[df["kind"] == "c", "y"] = 0
    whole, rest = (glm("y ~ x + kind", rows, "poisson").check() for rows in (df, df[df["kind"] != "c"]))
    assert whole.start == "separation"
    expected = rest.table.loc["constant variance", "effect"]
    assert whole.table.loc["constant variance", "effect"] == pytest.approx(expected, rel=0.01)


def test_a_separated_fit_has_the_rows_of_any_other_fit_of_its_family():
    df, random = simulated.draw(2, 60)
    df = df.assign(u=df["x"] + random.normal(size=60), chance=random.integers(2, size=60))
    separated = glm("I(x > u) ~ x + u", df, "binomial").check().table
    assert separated.loc["separation", "verdict"] == "warning"
    assert separated.loc["rank", "verdict"] == "ok"
    assert list(separated.index) == list(glm("chance ~ x + u", df, "binomial").check().table.index)


def test_a_quasi_family_is_not_said_to_explain_zeros():
    df = overdispersed()
    table = glm("y ~ x + offset(0 * shift)", df, "poisson", env={"shift": np.ones(400)}).check().table
    assert table.loc["constant variance", "remedy"] == 'fit.update(family="quasipoisson")'
    assert "zeros" not in table.loc["constant variance", "outcome"]
    assert table.loc["zeros", "verdict"] == "warning"


@pytest.mark.parametrize("link", ["log", "sqrt"])
def test_the_negative_binomial_remedy_runs_when_the_data_have_no_name(link):
    fit = glm("y ~ I(x > 0)", overdispersed(), f"poisson(link = {link})")
    refit = eval(fit.check().table.loc["constant variance", "remedy"], {"fit": fit})
    expected = glm_nb("y ~ I(x > 0)", overdispersed(), link=link)
    assert refit.deviance() == pytest.approx(expected.deviance(), rel=1e-3)


def test_a_rescaled_cooks_distance_says_so():
    fit = glm("y ~ x", overdispersed(), "poisson")
    assert "allowing for the extra variance" in fit.check().table.loc["influence", "evidence"]


def test_a_large_effect_passes_only_with_the_words_that_it_may_be_chance():
    tables = [check.table for scenario in simulated.SOUND for check in simulated.reports(scenario, 2, size=40)]
    rows = pd.concat(tables).loc["constant variance"].query("verdict == 'ok' and effect > 1.5")
    assert len(rows) > 0
    assert rows["evidence"].str.contains("may be chance").all()


def test_rounding_does_not_rank_fitted_values_that_are_tied():
    frame = SITUATIONS["no group variance"].frame
    tables = [ols("y ~ g | firm", frame.assign(y=frame.y * unit)).check().table for unit in (1, 1 + 1.234e-13, 3, 0.7)]
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table.select_dtypes("number"), tables[0].select_dtypes("number"))
