"""Fits with absorbed factors, against fixest and against the same models with dummies."""

import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from olsformula import AbsorbedFit, DataError, FormulaError, LinearFit, ModelError, ModelWarning, compare, load, ols
from olsformula.inference.selection.submodels import Submodels
from olsformula.models.absorbed.projection import Absorber, Projected
from olsformula.solve import policy
from tests.oracle.absorbed_ols.record import CASES, panel, recorded
from tests.oracle.cases import difference, fitted

DUMMIES = {
    "a": "factor(a)",
    "a + b": "factor(a) + factor(b)",
    "a + b + region": "factor(a) + factor(b) + factor(region)",
    "b^c + a": "factor(b):factor(c) + factor(a)",
    "a[t] + b": "factor(a) + factor(b) + factor(a):t",
    "b[[t]]": "factor(b):t",
}


def close(ours, theirs):
    assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rtol=1e-8, atol=1e-9)


@pytest.fixture
def df():
    return panel()


@pytest.fixture
def fit(df):
    return ols("y ~ x * g + z | a + b", df, weights="w", offset="t")


@pytest.fixture
def dummies(df):
    return ols("y ~ factor(a) + factor(b) + x * g + z", df, weights="w", offset="t")


@pytest.fixture
def islands(df):
    """Firms below 10 share no level of b with the others."""
    return df.assign(b=df["b"] + 7 * (df["a"] >= 10))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_numbers_are_fixests(case):
    fit = fitted(case)
    differences = {probe.py: difference(case, probe, answer, fit) for probe, answer in zip(case.probes, recorded(case))}
    assert {code: found for code, found in differences.items() if found} == {}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("factors", DUMMIES)
def test_a_fit_is_that_with_dummies(factors, seed):
    df = panel(seed, rows=400)
    df.loc[::37, "x"] = np.nan
    options = [{}, {"weights": "w"}, {"offset": "2 * z^2", "subset": "row > 9"}, {"weights": "w * (row %% 9 > 0)"}][
        seed
    ]
    fit = ols(f"y ~ x + g + z | {factors}", df, **options)
    dummies = ols(f"y ~ x + g + z + {DUMMIES[factors]}", df, **options)
    names = fit.coef().index
    assert ("(Intercept)" in names) == (factors == "b[[t]]")
    close(fit.summary().coefficients, dummies.summary().coefficients.loc[names])
    close(fit.vcov("HC1"), dummies.vcov("HC1").loc[names, names])
    close(fit.vcov("CR0", cluster="c"), dummies.vcov("CR0", cluster="c").loc[names, names])
    close(fit.residuals(), dummies.residuals())
    close(fit.predict(df.assign(z=1.0)), dummies.predict(df.assign(z=1.0)))
    statistics = ["r.squared", "adj.r.squared", "sigma", "logLik", "AIC", "BIC", "df.residual", "nobs"]
    close(fit.glance()[statistics], dummies.glance()[statistics])


def test_components_count_in_the_degrees_of_freedom_and_in_the_effects(islands):
    fit = ols("y ~ x | a + b", islands)
    assert fit.df_residual() == ols("y ~ x + factor(a) + factor(b)", islands).df_residual() == 240 - 1 - (20 + 14 - 2)
    effects = fit.fixef()
    first_rows = islands.groupby(islands["a"] >= 10)["b"].first()
    assert effects["b"][first_rows].tolist() == [0, 0]
    close(
        islands["a"].map(effects["a"]) + islands["b"].map(effects["b"]) + fit.coef()["x"] * islands["x"], fit.fitted()
    )


def test_rows_that_the_fit_cannot_determine_get_nan(islands):
    fit = ols("y ~ x + size | a + b", islands)
    size = np.sqrt(1.1)
    new = {"x": 0, "a": [1, 99, 1, 1], "b": [2, 2, 9, 2], "size": [size, size, size, 5]}
    with pytest.warns(ModelWarning, match="cannot determine 3 new rows"):
        predicted = fit.predict(new)
    close(predicted, [fit.fixef()["a"][1] + fit.fixef()["b"][2], np.nan, np.nan, np.nan])


def test_the_summary_names_what_was_dropped(df):
    df.loc[:1, "a"] = [50, 51]
    fit = ols("y ~ x + size + I(0 * x + 0.1) + I(1e7 * size - x) | a + b", df)
    expected = ols("y ~ x | a + b", df[2:])
    close(fit.coef(), [expected.coef()["x"], np.nan, np.nan, np.nan])
    text = " ".join(str(fit.summary()).split())
    assert "Absorbed factors: a (20 levels), b (7 levels) (2 observations dropped as singletons)" in text
    assert "'size', 'I(0 * x + 0.1)'" in text
    assert "dropped, as the factors absorb them" in text
    assert f"Within R-squared: {expected.summary().within_r_squared:.4g}" in text
    assert "2 observations dropped" in str(fit.update(". ~ x"))


def test_effects_that_did_not_converge_are_named(df, monkeypatch):
    project = Absorber.project

    def unconverged(*given):
        return Projected(replace(project(*given).effects, converged=False))

    monkeypatch.setattr(Absorber, "project", unconverged)
    with pytest.warns(ModelWarning, match="did not converge"):
        fit = ols("y ~ x | a + b", df)
    assert "did not converge" in str(fit.summary())


def test_factors_alone(df):
    fit, dummies = ols("y ~ 1 | a", df), ols("y ~ factor(a)", df)
    close(fit.fixef()["a"], df.groupby("a")["y"].mean())
    close([fit.summary().r_squared, fit.aic()], [dummies.summary().r_squared, dummies.aic()])
    assert "Multiple R-squared" in str(fit.summary())
    assert fit.tidy().empty
    close(fit.predict(df), dummies.fitted())


def test_tests_of_terms(fit, dummies):
    for test_type in (1, 2, 3):
        table = fit.anova(type=test_type)
        close(table, dummies.anova(type=test_type).loc[table.index])
    table = fit.drop1(test="F")
    close(table, dummies.drop1(test="F").loc[table.index])
    close(fit.add1("~ . + I(z^2)", test="F"), dummies.add1("~ . + I(z^2)", test="F"))
    close(fit.linear_hypothesis("x = -2 * z"), dummies.linear_hypothesis("x = -2 * z"))
    assert fit.step(trace=False).formula() == "y ~ x + g + z | a + b"


def test_comparisons_of_fits(df):
    absorbed = [ols(formula, df) for formula in ("y ~ x", "y ~ x | a", "y ~ x + z | a", "y ~ x + z | a + b")]
    terms = ("x", "x + factor(a)", "x + z + factor(a)", "x + z + factor(a) + factor(b)")
    plain = [ols(f"y ~ {each}", df) for each in terms]
    close(absorbed[0].anova(*absorbed[1:]), plain[0].anova(*plain[1:]))
    close(absorbed[1].robust().anova(absorbed[2].robust()), plain[1].robust("HC1").anova(plain[2].robust("HC1")))
    with pytest.raises(ModelError, match="absorb different factors"):
        absorbed[1].robust().anova(absorbed[3].robust())
    with pytest.raises(ModelError, match="every term and absorbed factor"):
        absorbed[1].anova(ols("y ~ x | b", df))
    lines = str(compare(absorbed[0], absorbed[1], absorbed[3])).splitlines()
    rows = [line.split()[1:] for line in lines if line.startswith("Absorbed")]
    assert rows == [["a", "No", "Yes", "Yes"], ["b", "No", "No", "Yes"]]


@pytest.mark.parametrize("terms", [("x:z + x", "z:x + x + t"), ("I(2 * x)", "x + I(2 * x) + t")])
def test_nested_fits_may_name_their_columns_differently(df, terms):
    small, large = (ols(f"y ~ {each} | a", df) for each in terms)
    plain_small, plain_large = (ols(f"y ~ {each} + factor(a)", df) for each in terms)
    close(small.anova(large), plain_small.anova(plain_large))
    wald = small.robust().anova(large.robust())
    close(wald["F"].iloc[1], plain_large.robust("HC1").summary().coefficients.loc["t", "t value"] ** 2)


@pytest.mark.parametrize(
    ("absorbed", "terms"),
    [
        ("a + b + part", "factor(a) + factor(b) + factor(part)"),
        ("c + part + a", "factor(c) + factor(part) + factor(a)"),
        ("a[trend] + b", "factor(a) * trend + factor(b)"),
    ],
)
@pytest.mark.parametrize("dense_remainder", [0, 200])
def test_new_rows_that_redundant_effects_leave_open_are_nan(
    df, tmp_path, monkeypatch, absorbed, terms, dense_remainder
):
    monkeypatch.setattr(policy, "current", replace(policy.current, dense_remainder=dense_remainder))
    df = df.assign(part=pd.factorize(df.a)[0] % 3, trend=pd.factorize(df.b)[0] + 2000.0)
    fit = ols(f"y ~ x | {absorbed}", df)
    fit.save(tmp_path / "fit.json")
    rows = df.loc[fit.fitted().index[:30]]
    is_moved = np.arange(30) < 10
    new = rows.assign(x=rows.x + 1, part=(rows.part + is_moved) % 3, trend=rows.trend + is_moved)
    with warnings.catch_warnings(action="ignore", category=ModelWarning):
        expected = ols(f"y ~ x + {terms}", df).predict(new[~is_moved])
    for each in (fit, load(tmp_path / "fit.json")):
        with pytest.warns(ModelWarning, match="cannot determine"):
            predicted = each.predict(new)
        assert predicted[is_moved].isna().all()
        close(predicted[~is_moved], expected)


def test_update_adds_and_removes_factors(df):
    added = ols("y ~ x", df).robust(cluster="a").update(". ~ . | a")
    assert type(added) is AbsorbedFit
    close(added.vcov(), ols("y ~ x | a", df).vcov(cluster="a"))
    removed = added.update(". ~ . | 0")
    assert type(removed) is LinearFit
    close(removed.coef(), ols("y ~ x", df).coef())


def test_differences_and_slopes(fit, dummies):
    close(fit.emmeans("g", pairwise=True), dummies.emmeans("g", pairwise=True))
    close(fit.tukey_hsd("g"), dummies.tukey_hsd("g"))
    close(fit.emtrends("g", "x"), dummies.emtrends("g", "x"))
    close(fit.avg_slopes(by="c"), dummies.avg_slopes(["g", "t", "x", "z"], by="c"))


def test_an_absorbed_predictor_has_no_slope_and_spoils_no_difference(df):
    fit = ols("y ~ g + size | a", df)
    close(fit.emmeans("eff ~ g")["estimate"], ols("y ~ g | a", df).emmeans("eff ~ g")["estimate"])
    assert fit.avg_slopes("size")["estimate"].isna().all()
    with pytest.raises(ModelError, match=r"t also enters the absorbed a\[t\]"):
        ols("y ~ x:t | a[t]", df).avg_slopes("t")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: fit.predict(interval="confidence"), "uncertainty of the absorbed effects"),
        (lambda fit: fit.predict(se_fit=True), "uncertainty of the absorbed effects"),
        (lambda fit: fit.predict(type="terms"), "fixef"),
        (lambda fit: fit.emmeans("g"), "pairwise=True"),
        (lambda fit: fit.avg_predictions(), "avg_slopes"),
        (lambda fit: fit.robust("HC3"), "absorbed factors do not have"),
        (lambda fit: fit.robust("CR2", cluster="a"), "absorbed factors do not have"),
        (lambda fit: fit.hatvalues(), "absorbed factors' part"),
        (lambda fit: fit.add1("~ . + w | c"), "not absorbed factors"),
        (lambda fit: fit.stress(), "absorbed factors' part"),
    ],
)
def test_what_would_be_wrong_is_refused(fit, call, words):
    with pytest.raises(ModelError, match=words):
        call(fit)


def test_an_instrument_is_not_taken_for_a_factor(df):
    with pytest.raises(FormulaError, match=r"use ivreg.*factor\(size\)"):
        ols("y ~ x | size", df)
    close(ols("y ~ x | factor(size)", df).coef(), ols("y ~ x | a", df).coef())


def test_a_varying_slope_must_be_a_number(df):
    with pytest.raises(FormulaError, match="g is not one"):
        ols("y ~ x | a[g]", df)


def test_resampling(df):
    fit, dummies = ols("y ~ x | a + b", df), ols("y ~ x + factor(a) + factor(b)", df)
    with pytest.warns(ModelWarning, match="lose a level"):
        expected = dummies.boot(20, cluster="a", seed=1).draws["x"]
    close(fit.boot(20, cluster="a", seed=1).draws["x"], expected)
    close(fit.cv(4, seed=1).error, dummies.cv(4, seed=1).error)


@pytest.mark.parametrize("method", ["wild", "residuals"])
def test_resampled_residuals_allow_for_the_effects(df, method):
    fit = ols("y ~ x | I(row %/% 2)", df)
    error = fit.robust("HC1" if method == "wild" else "const").tidy()["std.error"][0]
    assert fit.boot(200, method, seed=1).draws["x"].std() == pytest.approx(error, rel=0.15)


def test_groups_and_several_responses(df):
    close(ols("y ~ x | b", df, by="g")["q"].coef(), ols("y ~ x | b", df[df["g"] == "q"]).coef())
    close(ols("cbind(y, z) ~ x | a", df)["z"].coef(), ols("z ~ x | a", df).coef())


def test_augment(df, fit, dummies):
    close(fit.augment()[[".fitted", ".resid"]], dummies.augment()[[".fitted", ".resid"]])
    close(fit.augment(df[:5])[".fitted"], dummies.fitted()[:5])


@pytest.mark.parametrize("formula", ["y ~ x + g + size | a + b", "y ~ x + g | a[t] + b^c", "y ~ 1 | a"])
def test_a_saved_or_pickled_fit_is_the_same(islands, tmp_path, formula):
    fit = ols(formula, islands, weights="w")
    fit = fit.robust(cluster="a") if len(fit.coef()) else fit
    fit.save(tmp_path / "fit.json")
    rows = islands.loc[fit.fitted().index]
    for copy in (load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert str(copy.summary()) == str(fit.summary())
        close(copy.predict(rows), fit.fitted())
        for name, effects in fit.fixef().items():
            pd.testing.assert_series_equal(copy.fixef()[name], effects)


@pytest.mark.parametrize("source", ["parquet", "dask"])
def test_streams_give_the_numbers_of_memory(islands, tmp_path, source):
    islands.loc[0, "a"] = 50
    if source == "dask":
        stream = pytest.importorskip("dask.dataframe").from_pandas(islands, npartitions=3)
    else:
        pytest.importorskip("pyarrow")
        for start in range(0, 240, 80):
            islands[start : start + 80].to_parquet(tmp_path / f"{start:03}.parquet")
        stream = tmp_path
    ours, expected = (ols("y ~ x + g + size | a + b", data, weights="w", offset="t") for data in (stream, islands))
    close(ours.glance(), expected.glance())
    close(ours.vcov("HC1"), expected.vcov("HC1"))
    for cluster in ("region", "c + a"):
        close(ours.vcov(cluster=cluster), expected.vcov(cluster=cluster))
    close(ours.fixef()["b"], expected.fixef()["b"])
    close(ours.predict(islands[1:]), expected.fitted())
    assert str(ours.summary()).partition("Residuals")[2] == str(expected.summary()).partition("Residuals")[2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1e200, 1e-170])
@pytest.mark.parametrize("factors", ["a", "a + b", "a[t] + b"])
def test_the_units_of_the_columns_do_not_matter(df, factors, scale):
    df = df.assign(constant_within=np.sqrt(df["a"] + 0.1))
    formula = f"y ~ x + constant_within | {factors}"
    plain = ols(formula, df)
    rescaled = df.assign(**{name: df[name] * scale for name in ["y", "x", "constant_within"]})
    scaled = ols(formula, rescaled)
    close(scaled.coef(), plain.coef())
    close(scaled.summary().r_squared, plain.summary().r_squared)
    close(scaled.summary().adj_r_squared, plain.summary().adj_r_squared)
    close(scaled.predict(rescaled) / scale, plain.predict(df))


@pytest.mark.parametrize("scale", [1e200, 1e-170])
def test_a_varying_slope_of_extreme_size_is_refused(df, scale):
    with pytest.raises(FormulaError, match=r"t has values near .* Rescale it"):
        ols("y ~ x | a[t]", df.assign(t=df["t"] * scale))


@pytest.mark.parametrize("formula", ["y ~ x:factor(a) | a", "y ~ x + g | a + b"])
def test_a_level_of_a_term_that_went_with_a_singleton_is_predicted_as_nan(df, formula):
    extended = pd.concat([df.head(1).assign(a=999, g="rare"), df], ignore_index=True)
    extended.loc[5, "x"] = np.nan
    fit = ols(formula, extended)
    with pytest.warns(ModelWarning, match="cannot determine 1 new row"):
        predicted = fit.predict(extended)
    others = extended.iloc[1:]
    close(predicted, [np.nan, *ols(formula, others).predict(others)])


def test_an_unseen_level_of_a_term_is_an_error_in_a_fitted_group(df, fit):
    with pytest.raises(DataError, match="'rare', which the fit has not seen"):
        fit.predict(df.head(3).assign(g="rare"))


def test_single_deletions_come_from_one_factorisation(df, monkeypatch):
    monkeypatch.delattr(Submodels, "_scores_without_each")
    ours = ols("y ~ x + g + z | a + b", df).drop1()
    theirs = ols("y ~ x + g + z + factor(a) + factor(b)", df).drop1()
    close(ours, theirs.iloc[:4])


def test_a_column_absorbed_in_sum_takes_the_place_of_a_deleted_one(df):
    df = df.assign(twin=df["x"] + np.sqrt(df["a"]))
    ours = ols("y ~ x + twin + z | a", df).drop1()
    close(ours, ols("y ~ x + twin + z + factor(a)", df).drop1().iloc[:4])


def test_integer_categories_from_parquet_give_the_same_coefficients_by_name(df, tmp_path):
    """Parquet gives back plain integers, so the levels are sorted."""
    df = df.assign(a=pd.Categorical(df["a"], categories=sorted(set(df["a"]), reverse=True)))
    df.to_parquet(tmp_path / "panel.parquet")
    in_memory = ols("y ~ x:factor(a) | a", df).coef()
    close(ols("y ~ x:factor(a) | a", tmp_path / "panel.parquet").coef()[in_memory.index], in_memory)
