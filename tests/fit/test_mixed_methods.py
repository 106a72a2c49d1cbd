import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy

from olsformula import ModelError, ModelWarning, anova, glm, lmer, load, ols
from tests.oracle.cases import difference, fitted
from tests.oracle.mixed_methods.record import ANSWERS, cases, frame

SLOPES = "y ~ x + (x | g)"


@pytest.fixture(scope="module")
def slopes():
    return lmer(SLOPES, frame())


@pytest.mark.parametrize("position", range(len(cases())), ids=[case.name for case in cases()])
def test_agrees_with_r(position):
    case, answers = cases()[position], json.loads(ANSWERS.read_text())["answers"][position]
    fit = fitted(case)
    found = [difference(case, probe, answer, fit) for probe, answer in zip(case.probes, answers, strict=True)]
    assert found == [None] * len(found)


def test_a_factor_is_tested_over_all_levels_of_one_nested_in_it():
    """lmerTest compares the levels of a only at the first level of b."""
    fit = lmer("y ~ a / b + (1 | g)", frame())
    np.testing.assert_allclose(fit.anova(type=2).loc["a"], fit.anova(type=1).loc["a"])
    np.testing.assert_allclose(fit.anova().loc["a"], lmer("y ~ a * b + (1 | g)", frame()).anova().loc["a"], rtol=1e-6)


def test_aliased_coefficients_are_left_out():
    fit, plain = lmer("y ~ x + I(2 * x) + a + (1 | g)", frame()), lmer("y ~ x + a + (1 | g)", frame())
    for each in (1, 2, 3):
        np.testing.assert_allclose(fit.anova(type=each).dropna(), plain.anova(type=each), rtol=1e-6)
    np.testing.assert_allclose(fit.confint("beta_").dropna(), plain.confint("beta_"), rtol=1e-6)
    with pytest.raises(ModelError, match="type=2"):
        lmer("y ~ a * b + (1 | g)", frame().query("a != 'a1' or b != 'b1'")).anova()


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_ends_of_a_profile_are_where_the_likelihood_ratio_test_turns(weights):
    slopes = lmer(SLOPES, frame(), weights=weights)
    best = slopes.update(method="ML").loglik()
    for end in slopes.confint("x", 0.9).iloc[0]:
        held = lmer("y ~ 1 + (x | g)", frame(), method="ML", weights=weights, offset=end * frame().x)
        assert 2 * (best - held.loglik()) == pytest.approx(scipy.stats.chi2.ppf(0.9, 1), abs=1e-5)


def test_profiles_follow_the_units(slopes):
    rescaled = lmer(SLOPES, frame().assign(x=lambda d: d.x * 1e5, y=lambda d: d.y * 1e-3))
    units = np.array([1e-3, 1e-8, 1, 1e-3, 1e-3, 1e-8])[:, np.newaxis]
    np.testing.assert_allclose(rescaled.confint() / units, slopes.confint(), rtol=1e-5)


def test_a_singular_fit_has_ends_on_the_boundary():
    with pytest.warns(ModelWarning, match="singular"):
        fit = lmer("y ~ x + (w | idle)", frame().assign(y=lambda d: d.y - d.groupby("idle").y.transform("mean")))
    ends = fit.confint("theta_")
    assert ends.iloc[:3, 0].tolist() == [0, 0, -1]
    assert ends.loc[".sig03"].iloc[1] == 1


def test_satterthwaite_intervals_are_those_of_the_summary(slopes):
    estimate, error, df = slopes.summary().coefficients.loc["x"].iloc[:3]
    expected = scipy.stats.t.interval(0.95, df, estimate, error)
    np.testing.assert_allclose(slopes.confint("x", method="Satterthwaite").iloc[0], expected)


def test_a_comparison_names_the_fits_and_says_that_it_refits(slopes):
    plain = ols("y ~ x", frame())
    lines = str(anova(slopes, plain)).splitlines()
    assert lines[0] == "refitting model(s) with ML (instead of REML)"
    assert lines[lines.index("Models:") + 1 :][:2] == ["plain: y ~ x", f"slopes: {SLOPES}"]


def test_fits_that_are_not_nested_get_no_test(slopes):
    table = anova(lmer("y ~ w + (1 | g)", frame()), slopes)
    assert table["Pr(>Chisq)"].isna().all()
    assert "no test applies" in str(table)


def test_comparisons_that_mean_nothing_are_refused(slopes):
    with pytest.raises(ModelError, match="different rows"):
        anova(slopes, ols("y ~ x", frame()[1:]))
    with pytest.raises(ModelError, match="fits of lmer or ols"):
        anova(glm("y ~ x", frame(), "gaussian"), slopes)
    with pytest.raises(ModelError, match="REML cannot be tested against one by ML"):
        anova(slopes, ols("y ~ x", frame()), refit=False)
    with pytest.raises(ModelError, match="fixed effects differ"):
        anova(slopes, lmer("y ~ 1 + (x | g)", frame()), refit=False)


@pytest.mark.parametrize("kind", ["parquet", "dask"])
def test_streams_agree_with_memory(kind, tmp_path):
    formula, source = "y ~ a * b + (1 | g)", tmp_path / "rows.parquet"
    frame().to_parquet(source, row_group_size=40)
    if kind == "dask":
        source = dd.from_pandas(frame(), npartitions=3)

    def results(data):
        fit = lmer(formula, data, weights="w")
        tables = [fit.anova(type=each) for each in (1, 2, 3)]
        tables += [fit.drop1(), fit.ranova(), fit.confint(["aa1", ".sig01"]), fit.ranef().sd["g"]]
        return [*tables, anova(fit, ols("y ~ a", data, weights="w"))]

    for streamed, expected in zip(results(source), results(frame()), strict=True):
        np.testing.assert_allclose(streamed, expected, rtol=1e-5)


def test_a_loaded_fit_answers_or_says_that_it_needs_rows(slopes, tmp_path):
    slopes.save(tmp_path / "fit.json")
    loaded = load(tmp_path / "fit.json")
    for ask in (lambda f: f.anova(), lambda f: f.drop1(), lambda f: f.confint(method="Wald")):
        np.testing.assert_allclose(ask(loaded), ask(slopes))
    pd.testing.assert_frame_equal(loaded.ranef().to_frame(), slopes.ranef().to_frame())
    for method in (loaded.confint, loaded.ranova, loaded.simulate, loaded.plot, lambda: loaded.anova(slopes)):
        with pytest.raises(ModelError, match="needs the rows"):
            method()


def test_simulated_responses_have_the_covariance_of_the_model():
    data = frame()
    fit = lmer(SLOPES, data, weights="w")
    intercept, slope, covariance, residual = fit.varcorr()["vcov"]
    x, same_group = data.x.to_numpy(), np.equal.outer(data.g.to_numpy(), data.g.to_numpy())
    expected = same_group * (intercept + covariance * np.add.outer(x, x) + slope * np.outer(x, x))
    expected += np.diag(residual / data.w)
    draws = fit.simulate(10_000, seed=1)
    deviations = np.sqrt(expected.diagonal())
    assert np.abs((np.cov(draws) - expected) / np.outer(deviations, deviations)).max() < 0.06
    assert np.abs((draws.mean(axis=1) - fit.predict(random=False)) / deviations).max() < 0.05
    pd.testing.assert_frame_equal(fit.simulate(2, seed=5), fit.simulate(2, seed=5))
    conditional = fit.simulate(10_000, seed=1, new_effects=False)
    np.testing.assert_allclose(conditional.mean(axis=1), fit.fitted(), atol=0.1)


def test_the_caterpillar_shows_each_level_with_its_interval(slopes):
    effects = slopes.ranef()
    order = effects["g"]["(Intercept)"].sort_values().index
    for ax, name in zip(effects.plot().axes, ["(Intercept)", "x"], strict=True):
        assert [label.get_text() for label in ax.get_yticklabels()] == order.tolist()
        ends = np.array(ax.collections[0].get_segments())[:, :, 0]
        expected = scipy.stats.norm.interval(0.95, effects["g"].loc[order, name], effects.sd["g"].loc[order, name])
        np.testing.assert_allclose(ends.T, expected)


def test_the_plots_show_conditional_residuals_and_effects(slopes):
    first, *_, last = slopes.plot().axes
    np.testing.assert_allclose(first.collections[0].get_offsets().T, [slopes.fitted(), slopes.residuals()])
    np.testing.assert_allclose(last.collections[0].get_offsets()[:, 1], np.sort(slopes.ranef()["g"]["x"]))
