import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from olsformula import FormulaError, ModelError, compare, examples, ivreg, load, model_matrix, ols
from tests.oracle.cases import difference, fitted
from tests.oracle.instruments.cases import ANSWERS, CASES, market

PLAIN = "y ~ d + x | z1 + z2 + x"
ABSORBED = "y ~ x | firm + year | d ~ z1 + z2"
BOTH = pytest.mark.parametrize("formula", [PLAIN, ABSORBED])


def assert_same(fit, other, tolerance=1e-8):
    for one, another in ((fit, other), (fit.robust(cluster="firm"), other.robust(cluster="firm"))):
        assert_allclose(one.summary().coefficients, another.summary().coefficients, tolerance)
        assert_allclose(one.summary().diagnostics, another.summary().diagnostics, tolerance)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_agrees_with_aer_and_fixest(case):
    fit, answers = fitted(case), json.loads(ANSWERS.read_text())[case.name]
    differences = {probe.py: difference(case, probe, answer, fit) for probe, answer in zip(case.probes, answers)}
    assert {code: found for code, found in differences.items() if found} == {}


@pytest.mark.parametrize(
    ("regressors", "instruments"),
    [
        ("d + x", "z1 + z2 + x - 1"),
        ("d + x - 1", "z1 + x"),
        ("0 + g + d", "z1 + z2 + g"),
        ("g + g:x", "z1 + h + g:x"),
        ("g:x + d", "z1 + x + x:g"),
        ("factor(year) + x", "factor(firm) + x"),
    ],
)
@pytest.mark.parametrize("rows", [100, 30_000])
def test_agrees_with_the_textbook_formulas(regressors, instruments, rows):
    df = market(rows, seed=rows)
    fit = ivreg(f"y ~ {regressors} | {instruments}", df, weights="w", offset="o")
    roots = np.sqrt(df.w.to_numpy())[:, None]
    x, z = (model_matrix(f"~ {side}", df).to_numpy() * roots for side in (regressors, instruments))
    y = (df.y - df.o).to_numpy() * roots[:, 0]
    inverse = np.linalg.pinv(z @ np.linalg.lstsq(z, x, rcond=None)[0])
    residuals = y - x @ (inverse @ y)
    assert_allclose(fit.coef(), inverse @ y, 1e-7)
    assert_allclose(fit.residuals() * roots[:, 0], residuals, atol=1e-7)
    assert_allclose(fit.vcov("HC0"), (inverse * residuals**2) @ inverse.T, 1e-6)


@pytest.mark.parametrize("cluster", [None, "firm"])
def test_robust_sargan_is_the_minimum_of_two_step_gmm(cluster):
    df = market()
    fit = ivreg("y ~ d + x | z1 + z2 + z3 + x", df)
    x, z = model_matrix("~ d + x", df).to_numpy(), model_matrix("~ z1 + z2 + z3 + x", df).to_numpy()
    scores = pd.DataFrame(z * fit.residuals().to_numpy()[:, None])
    totals = (scores.groupby(df[cluster]).sum() if cluster else scores).to_numpy()
    whitened = np.linalg.solve(np.linalg.cholesky(totals.T @ totals), z.T)
    hansen = np.linalg.lstsq(whitened @ x, whitened @ df.y.to_numpy(), rcond=None)[1][0]
    summary = fit.robust("HC1", cluster=cluster).summary()
    assert summary.diagnostics.loc["Sargan", "statistic"] == pytest.approx(hansen)
    assert "Hansen's J" in str(summary)


@pytest.mark.parametrize("rows", [200, 50_000])
def test_origins_and_units_cost_no_digits(rows):
    df = market(rows)
    df[["d", "x", "z1", "y"]] = (df[["d", "x", "z1", "y"]] * 1024).round() / 1024
    moved = df.assign(d=df.d + 2**30, x=df.x * 1e-12, z1=df.z1 - 2**32, z2=df.z2 * 1e14, y=df.y + 2**30)
    fit, other = (ivreg(PLAIN, each).summary() for each in (df, moved))
    assert_allclose(other.coefficients["t value"].iloc[1:], fit.coefficients["t value"].iloc[1:], 1e-10)
    assert_allclose(other.diagnostics["statistic"], fit.diagnostics["statistic"], 1e-10)


def test_aliased_columns_change_nothing():
    df = market()
    assert_same(ivreg("y ~ d + x | z1 + z2 + I(z1 - z2) + x", df), ivreg(PLAIN, df))
    assert_same(ivreg("y ~ d + x + I(2 * d) | z1 + z2 + x", df), ivreg(PLAIN, df))
    assert_same(ivreg("y ~ d + x | z1 + z2 + I(2 * x)", df), ivreg(PLAIN, df))


@BOTH
def test_rows_of_weight_zero_do_not_count(formula):
    df = market().assign(w=lambda frame: frame.w * (frame.o > -1))
    assert_same(ivreg(formula, df, weights="w"), ivreg(formula, df[df.w > 0], weights="w"))


@pytest.mark.parametrize("factors", ["firm", "firm + year", "firm[o] + g^year"])
def test_absorbing_is_fitting_dummies(factors):
    df = market(600)
    dummies = {"firm[o] + g^year": "factor(firm) * o + g * factor(year)", "firm": "factor(firm)"}.get(
        factors, "factor(firm) + factor(year)"
    )
    fit = ivreg(f"y ~ x | {factors} | d + k ~ z1 + h + poly(z3, 2)", df, weights="w")
    full = ivreg(f"y ~ x + {dummies} | d + k ~ z1 + h + poly(z3, 2)", df, weights="w")
    for kind in ("const", "HC1"):
        ours, theirs = fit.robust(kind).summary(), full.robust(kind).summary()
        assert_allclose(ours.coefficients, theirs.coefficients.loc[ours.coefficients.index], 1e-7)
        assert_allclose(ours.diagnostics, theirs.diagnostics, 1e-7)
        assert_allclose([ours.r_squared, ours.adj_r_squared], [theirs.r_squared, theirs.adj_r_squared])
    assert_allclose(fit.predict(df.drop(columns=["z1", "z3", "h"])), full.fitted(), atol=1e-8)


@BOTH
def test_streams_give_the_fit_in_memory(formula, tmp_path):
    pytest.importorskip("pyarrow")
    dask = pytest.importorskip("dask.dataframe")
    df, formula = market(), formula.replace("z2", "gappy + h")
    df.to_parquet(tmp_path / "rows.parquet", row_group_size=70)
    for source in (tmp_path / "rows.parquet", dask.from_pandas(df, npartitions=3)):
        streamed, fit = ivreg(formula, source, weights="w"), ivreg(formula, df, weights="w")
        assert_same(streamed, fit)
        assert_allclose(streamed.first_stages()["d"].coef(), fit.first_stages()["d"].coef())


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ d + e | z1", r"2 endogenous regressors \(.*d.*e.*\).*only 1 excluded instrument \(.*z1"),
        ("y ~ d + x | x", "every instrument is also a regressor"),
        ("y ~ d + e | z1 + I(2 * z1)", "z1.*count as 1"),
        ("y ~ d | unrelated", "unrelated to the excluded instruments"),
        ("y ~ x | firm | d ~ sqrt(firm)", r"sqrt\(firm\).*count as 0"),
    ],
)
def test_too_few_instruments_are_named(formula, words):
    df = market()
    with pytest.raises(ModelError, match=words):
        ivreg(formula, df.assign(unrelated=ols("z1 ~ d", df).residuals()))


def test_each_function_names_the_other():
    with pytest.raises(FormulaError, match="use ols"):
        ivreg("y ~ d", market())
    with pytest.raises(FormulaError, match="Use ivreg"):
        ols("y ~ x | d ~ z1", market())


def test_weak_instruments_are_named():
    text = " ".join(str(ivreg("y ~ d | o", market()).summary()).split())
    assert "'o') are weak for d (F =" in text
    assert "are weak" not in str(ivreg(PLAIN, market()).summary())


def test_instruments_that_cannot_tell_regressors_apart_are_weak():
    df = market().assign(e=lambda frame: frame.d + frame.o)
    summary = ivreg("y ~ d + e | z1 + z2 + z3", df).summary()
    assert summary.diagnostics["statistic"].head(2).min() > 20
    left = ivreg("d ~ e | z1 + z2 + z3", df).residuals()
    conditional = ols("left ~ z1 + z2 + z3", df.assign(left=left)).summary().fstatistic.value * 3 / 2
    assert f"weak for d (F = {conditional:.3g}, given the other" in " ".join(str(summary).split())


@pytest.mark.parametrize("absorbed", ["", "| year"])
@pytest.mark.parametrize("endogenous", ["d", "k + d:g", "poly(d, 2)", "ordered(k)"])
def test_first_stages_are_ordinary_fits_on_the_same_rows(endogenous, absorbed):
    df = market().assign(y=lambda frame: frame.y.mask(frame.o > 1))
    instruments = ["z1", "gappy", "z3", "I(z3^2)", "I(z1^2)"]
    fit = ivreg(f"y ~ x {absorbed} | {endogenous} ~ {' + '.join(instruments)}", df, weights="w", offset="o")
    fit = fit.robust(cluster="firm")
    stages, tests = fit.first_stages(), fit.summary().diagnostics
    assert len(stages) == len(tests) - 2
    for (name, stage), statistic in zip(stages.items(), tests["statistic"]):
        assert_allclose(stage.fitted() + stage.residuals(), fit.model_matrix()[name], atol=1e-10)
        assert stage.linear_hypothesis([f"{each} = 0" for each in instruments])["F"].iloc[1] == pytest.approx(statistic)


@BOTH
def test_inference_follows_the_coefficients(formula):
    df = market()
    fit = ivreg(formula.replace("z2", "h"), df).robust("HC1")
    estimate, error, t, _ = fit.summary().coefficients.loc["d"]
    assert fit.confint().loc["d"].mean() == pytest.approx(estimate)
    assert fit.anova(type=2).loc["d", "F"] == pytest.approx(t**2)
    assert fit.anova(type=3).loc["d", "F"] == pytest.approx(t**2)
    assert_allclose(fit.avg_slopes("d")[["estimate", "std.error"]], [[estimate, error]], 1e-6)
    assert_allclose(fit.predict(df[["d", "x", "firm", "year"]]), fit.augment()[".fitted"])
    assert fit.tidy().set_index("term").loc["d", "std.error"] == pytest.approx(error)
    row = next(line for line in str(compare(fit, ols("y ~ d + x", df))).splitlines() if "First-stage F" in line)
    assert float(row.split()[-1]) == pytest.approx(fit.summary().diagnostics.iloc[0, 2], abs=0.01)


def test_means_and_nested_fits():
    df = market()
    fit = ivreg("y ~ d + g | z1 + h + g", df)
    at_mean = pd.DataFrame({"g": ["u", "v"], "d": df.d.mean()})
    assert_allclose(fit.emmeans("g")["emmean"], fit.predict(at_mean))
    t = fit.summary().coefficients.loc["gv", "t value"]
    assert fit.update(". ~ . - g").anova(fit)["F"].iloc[1] == pytest.approx(t**2)


@BOTH
def test_update_groups_and_bootstrap(formula):
    df = market(600)
    fit = ivreg(formula, df)
    assert_same(fit.update(subset="g == 'u'"), ivreg(formula, df, by="g")["u"])
    assert_same(fit.update(". ~ x | year | d ~ z1 + h"), ivreg("y ~ x | year | d ~ z1 + h", df))
    assert_allclose(np.diag(fit.boot(150, seed=1).vcov()) ** 0.5, np.diag(fit.vcov("HC1")) ** 0.5, 0.25)
    with pytest.raises(ModelError):
        fit.boot(10, method="residual")


def test_cross_validation_refits_both_stages():
    df, formula = market(), "y ~ d + x | poly(z1, 2) + h + x"
    errors = [rows.y - ivreg(formula, df.drop(rows.index)).predict(rows) for _, rows in df.groupby("year")]
    assert ivreg(formula, df).cv("year").error == pytest.approx((pd.concat(errors) ** 2).mean())


def test_lags_of_a_panel_are_instruments():
    df = examples.panel().sort_values(["firm", "year"])
    fit = ivreg("sales ~ 1 | firm | price ~ cost + l(cost)", df.sample(frac=1, random_state=0), panel=("firm", "year"))
    earlier = df[["firm", "year", "cost"]].assign(year=df.year + 1).rename(columns={"cost": "before"})
    assert_same(fit, ivreg("sales ~ 1 | firm | price ~ cost + before", df.merge(earlier)))


@BOTH
def test_stored_fits_say_the_same(formula, tmp_path):
    df = market()
    fit = ivreg(formula.replace("z2", "h"), df).robust(cluster="firm")
    fit.save(tmp_path / "fit.json")
    for stored in (load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert str(stored.summary()) == str(fit.summary())
        assert str(stored.robust("const").summary()) == str(fit.robust("const").summary())
        assert_allclose(stored.predict(df.drop(columns=["z1", "h"])), fit.fitted())
        assert_allclose(stored.update(data=df).vcov(), fit.vcov())
    with pytest.raises(ModelError, match="rows"):
        load(tmp_path / "fit.json").first_stages()


@pytest.mark.parametrize("factor", ["", "| a", "+ factor(a)"])
@pytest.mark.parametrize("terms", [("x:z + x", "z:x + x + t"), ("I(2 * x)", "x + I(2 * x) + t")])
def test_nested_fits_may_name_their_columns_differently(terms, factor):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, 6)), columns=list("yxztde"))
    frame = frame.assign(a=random.integers(10, size=200), d=frame.d + frame.e + frame.t)
    small, large = (ivreg(f"y ~ {each} {factor} | d ~ e", frame) for each in terms)
    t_value = large.summary().coefficients.loc["t", "t value"]
    assert small.anova(large)["F"].iloc[1] == pytest.approx(t_value**2, rel=1e-9)
