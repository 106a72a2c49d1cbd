import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from olsformula import AovFit, DataError, FormulaError, ModelError, ModelWarning, StrataFit, aov, load, ols
from tests.oracle.cases import difference, fitted
from tests.oracle.strata.record import ANSWERS, CASES, GAPS, INCOMPLETE, PLOTS, factorial

SPLIT = "y ~ a * b + Error(s/a)"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_tables_and_means_are_those_of_r(case):
    fit, answers = fitted(case), json.loads(ANSWERS.read_text())[case.name]
    assert not [answer for answer in answers if "error" in answer]
    found = {probe.py: difference(case, probe, answer, fit) for probe, answer in zip(case.probes, answers, strict=True)}
    assert not any(found.values()), "\n".join(f"{call}: {text}" for call, text in found.items() if text)


def assert_same(fit, expected):
    pd.testing.assert_frame_equal(fit.tidy(), expected.tidy(), rtol=1e-7)
    assert str(fit.emmeans("a", by="b").pairs()) == str(expected.emmeans("a", by="b").pairs())


def test_streams_give_the_same_answers(tmp_path):
    shuffled = PLOTS.sample(frac=1, random_state=1).reset_index(drop=True)
    shuffled.to_parquet(tmp_path / "plots.parquet", row_group_size=25)
    formula = "y ~ x + a * b + Error(s/(a * b))"
    for data in (str(tmp_path / "plots.parquet"), dd.from_pandas(shuffled, npartitions=3)):
        assert_same(aov(formula, data), aov(formula, PLOTS))


@pytest.mark.parametrize("formula", [SPLIT, "y ~ a * b"])
def test_a_saved_or_pickled_fit_is_the_same(formula, tmp_path):
    fit = aov(formula, PLOTS)
    fit.save(tmp_path / "fit.json")
    for copy in (load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert str(copy) == str(fit)
        assert_same(copy, fit)
        assert_same(copy.update(data=PLOTS), fit)


def test_numbers_in_error_are_labels():
    numbered = PLOTS.assign(s=PLOTS.s.str[1:].astype(int))
    assert_same(aov(SPLIT, numbered), aov(SPLIT, PLOTS))


@pytest.mark.parametrize("term", ["dose", "poly(dose, 2)", "a:I(dose - 1)"])
def test_a_number_is_not_both_a_slope_and_a_label(term):
    with pytest.raises(ModelError, match=r"factor\(dose\) in both.*lmer"):
        aov(f"y ~ {term} + Error(s/dose)", PLOTS)


def test_the_scores_of_a_factor_in_error_are_a_covariate():
    scored = PLOTS.astype({"a": "category"}).assign(score=lambda frame: frame.a.cat.codes)
    fits = [aov(f"y ~ {term} + Error(s/a)", scored) for term in ("as.numeric(a)", "score")]
    np.testing.assert_allclose(fits[0].tidy()["sumsq"], fits[1].tidy()["sumsq"])


def test_a_number_with_two_values_is_a_factor():
    two = PLOTS[PLOTS.dose.isin(PLOTS.dose.unique()[:2])]
    formula = "y ~ dose + Error(s/dose)"
    pd.testing.assert_frame_equal(aov(formula, two).tidy(), aov(formula, two.astype({"dose": str})).tidy())


def test_means_of_unequal_groups_are_those_of_their_subjects():
    subjects = PLOTS.groupby(["group", "s"], as_index=False, observed=True).y.mean()
    means = aov("y ~ group * a + Error(s/a)", PLOTS).emmeans("group")
    expected = ols("y ~ group", subjects).emmeans("group")
    np.testing.assert_allclose(means[["emmean", "SE", "df"]], expected[["emmean", "SE", "df"]])


def test_the_origin_of_the_response_and_the_units_of_a_covariate_do_not_matter():
    formula = "y ~ x + a * b + Error(s/a)"
    assert_same(aov(formula, PLOTS.assign(y=PLOTS.y + 1e6, x=(PLOTS.x + 1e4) * 1e-9)), aov(formula, PLOTS))


def test_means_with_a_covariate_average_to_the_grand_mean():
    means = aov("y ~ x + a * b + Error(s/a)", PLOTS).emmeans("a")
    assert means["emmean"].mean() == pytest.approx(PLOTS.y.mean())


def test_fixed_blocks_need_no_stratum_of_their_own():
    means = aov("y ~ s + a * b + Error(s/a)", PLOTS).emmeans("a")
    np.testing.assert_allclose(means, aov("y ~ s + a * b + Error(s:a)", PLOTS).emmeans("a"))


def test_only_what_rests_on_a_stratum_without_residuals_has_no_error():
    fit = aov("y ~ s * a + b + Error(s/a)", PLOTS)
    assert fit.emmeans("a").pairs()["SE"].isna().all()
    np.testing.assert_allclose(fit.emmeans("b").pairs()["SE"], ols("y ~ s * a + b", PLOTS).emmeans("b").pairs()["SE"])


@pytest.mark.parametrize(
    ("formula", "data", "advice"),
    [
        (SPLIT, PLOTS.iloc[1:], r"from 23 to 24 rows.*lmer\('y ~ a \+ b \+ a:b \+ \(1 \| s\) \+ \(1 \| s:a\)'"),
        (SPLIT, GAPS, "missing values.*lmer"),
        ("y ~ x + Error(s + a)", INCOMPLETE, "neither nested nor evenly crossed.*lmer"),
        ("y ~ a + Error(s/a)", INCOMPLETE.iloc[1:], r"lmer\('y ~ a \+ \(1 \| s\)',"),
    ],
)
def test_unbalanced_strata_point_to_lmer(formula, data, advice):
    with pytest.raises(DataError, match=advice):
        aov(formula, data)


def test_what_strata_cannot_do_is_refused():
    with pytest.raises(ModelError, match="lmer"):
        aov(SPLIT, PLOTS, weights="x")
    with pytest.raises(ModelError, match="lmer"):
        aov(SPLIT, PLOTS).residuals()
    with pytest.raises(ModelError, match=r"one response.*Pillai"):
        aov("cbind(y, x) ~ a + Error(s)", PLOTS)
    with pytest.raises(FormulaError, match="Use aov"):
        ols(SPLIT, PLOTS)


def test_update_adds_and_removes_strata():
    stratified = aov("y ~ a * b", PLOTS).update(". ~ . + Error(s/a)")
    assert type(stratified) is StrataFit
    assert_same(stratified, aov(SPLIT, PLOTS))
    assert_same(stratified.update(". ~ . - a:b"), aov("y ~ a + b + Error(s/a)", PLOTS))
    assert type(stratified.update("y ~ a")) is AovFit


def test_without_strata_the_methods_are_those_of_ols():
    fit, linear = aov("y ~ a + c + x", PLOTS), ols("y ~ a + c + x", PLOTS)
    pd.testing.assert_frame_equal(fit.summary_lm().coefficients, linear.summary().coefficients)
    pd.testing.assert_frame_equal(fit.glance(), linear.glance())
    assert str(fit.drop1()) == str(linear.drop1())
    assert str(fit.anova(ols("y ~ a", PLOTS))) == str(linear.anova(ols("y ~ a", PLOTS)))
    assert fit.robust().vcov().equals(linear.robust().vcov())


def test_many_subjects_give_the_paired_t_test():
    frame = factorial(5, s=50_000, a=2)
    changes = frame.y.to_numpy()[1::2] - frame.y.to_numpy()[::2]
    table = aov("y ~ a + Error(s/a)", frame).summary()["s:a"]
    assert table.loc["a", "F value"] == pytest.approx(len(changes) * changes.mean() ** 2 / changes.var(ddof=1))


@pytest.mark.parametrize("units", ["factor(s)/a", "as.factor(s)/factor(a)"])
def test_factor_may_be_written_in_error(units):
    fit, expected = aov(f"y ~ a * b + Error({units})", PLOTS), aov(SPLIT, PLOTS)
    np.testing.assert_allclose(fit.tidy()["statistic"], expected.tidy()["statistic"])


def test_a_number_made_a_factor_in_both_places_is_one():
    fit = aov("y ~ factor(dose) + Error(s/factor(dose))", PLOTS)
    expected = aov("y ~ dose + Error(s/dose)", PLOTS.astype({"dose": str}))
    np.testing.assert_allclose(fit.tidy()["statistic"], expected.tidy()["statistic"])


@pytest.mark.parametrize("method", ["summary", "tidy", "eta_squared"])
@pytest.mark.parametrize("between_units", [0, 1])
def test_residuals_that_are_only_rounding_get_a_warning(method, between_units):
    exact = 12 + 0.7 * PLOTS.x + (PLOTS.a == "a1") + between_units * PLOTS.groupby("s").y.transform("mean")
    fit = aov("y ~ x + a + Error(s)", PLOTS.assign(y=exact))
    with pytest.warns(ModelWarning, match="essentially perfect fit"):
        getattr(fit, method)()


def test_an_offset_is_taken_from_the_response():
    expected = aov("I(y - x) ~ a + Error(s)", PLOTS).tidy()
    pd.testing.assert_frame_equal(aov("y ~ a + offset(x) + Error(s)", PLOTS).tidy(), expected)


@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_the_units_of_a_covariate_change_no_stratum(unit):
    formula = "y ~ x + a + Error(s/a)"
    pd.testing.assert_frame_equal(aov(formula, PLOTS.assign(x=unit * PLOTS.x)).tidy(), aov(formula, PLOTS).tidy())


@pytest.mark.parametrize("unit", [1e160, 1e-170])
@pytest.mark.parametrize("formula", [SPLIT, "y ~ a * b"])
def test_tests_hold_where_squares_of_the_response_do_not(formula, unit):
    usual, extreme = aov(formula, PLOTS), aov(formula, PLOTS.assign(y=PLOTS.y * unit))
    tests = ["statistic", "p.value"]
    pd.testing.assert_frame_equal(extreme.tidy()[tests], usual.tidy()[tests], rtol=1e-7)
    np.testing.assert_allclose(extreme.eta_squared(), usual.eta_squared(), rtol=1e-7)
