"""Multivariate tests against R and car, and the shared fit against each response fitted alone."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from olsformula import ModelError, anova, ivreg, load, ols
from olsformula.solve import policy
from tests.oracle.cases import difference, fitted
from tests.oracle.multivariate.record import ANSWERS, CASES, simulated

FORMULA = "cbind(a, b, gappy) ~ x + g * h + offset(z)"
PATHS = {
    "usual": {},
    "cross-products": {"small_cells": 0, "responses_per_pass": 2},
    "codes": {"small_cells": 0, "large_cells": 0, "coded_columns_if_large": 1},
    "eliminated": {"small_cells": 0, "large_cells": 0, "coded_columns_if_large": 1, "eliminated_levels": 2},
}


def assert_same_tests(fits, expected, tolerance=1e-8):
    for kind in (1, 2, 3):
        assert_allclose(fits.anova(type=kind), expected.anova(type=kind), rtol=tolerance)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_tables_are_those_of_r(case, path, monkeypatch):
    monkeypatch.setattr(policy, "current", policy.Policy(**PATHS[path]))
    fit, answers = fitted(case), json.loads(ANSWERS.read_text(encoding="utf-8"))[case.name]
    for probe, answer in zip(case.probes, answers, strict=True):
        assert difference(case, probe, answer, fit) is None, probe.py


@pytest.mark.parametrize("path", PATHS)
def test_each_fit_is_that_of_its_response_alone(path, monkeypatch):
    monkeypatch.setattr(policy, "current", policy.Policy(**PATHS[path]))
    frame = simulated().assign(b=lambda frame: frame["b"] * 1e200)
    fits = pickle.loads(pickle.dumps(ols(FORMULA, frame, weights="w")))
    for name, fit in fits.items():
        alone = ols(f"{name} ~ x + g * h + offset(z)", frame.dropna(), weights="w")
        assert_allclose(fit.coef(), alone.coef(), rtol=1e-9)
        assert_allclose(fit.residuals(), alone.residuals(), rtol=1e-8)
        assert fit.sigma() == pytest.approx(alone.sigma(), rel=1e-10)


@pytest.mark.parametrize("formula", [FORMULA, "cbind(a, b, gappy) ~ x"])
@pytest.mark.parametrize("kind", ["parquet", "dask"])
def test_streams_give_the_tests_of_memory(kind, formula, tmp_path):
    frame = simulated(300)
    if kind == "dask":
        source = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)
    else:
        pytest.importorskip("pyarrow")
        frame.to_parquet(source := tmp_path / "rows.parquet", row_group_size=70)
    fits, expected = ols(formula, source, weights="w"), ols(formula, frame, weights="w")
    assert_same_tests(fits, expected)
    assert [fit.nobs() for fit in fits.values()] == [len(frame.dropna())] * 3
    small = formula.replace("~ x", "~ 1")
    assert_allclose(ols(small, source, weights="w").anova(fits), ols(small, frame, weights="w").anova(expected))


def test_units_and_levels_of_the_responses_do_not_matter():
    frame = simulated()
    expected = ols("cbind(a, b, c) ~ x + g", frame)
    assert_same_tests(ols("cbind(a * 1e170, b * 1e-170, c) ~ x + g", frame), expected)
    shifted = ols("cbind(a + 1e8, b, c) ~ x + g", frame)
    for kind in (1, 3):
        assert_allclose(shifted.anova(type=kind)[1:], expected.anova(type=kind)[1:], rtol=1e-5)


def test_the_function_compares_fits_by_the_determinants_of_their_residuals():
    frame = simulated()
    small, large = ols("cbind(a, b) ~ x", frame), ols("cbind(a, b) ~ x + g", frame)
    variances = [np.linalg.det(np.cov([fit.residuals() for fit in fits.values()])) for fits in (small, large)]
    assert anova(small, large, test="Wilks")["Wilks"].iloc[1] == pytest.approx(variances[1] / variances[0])
    assert str(anova(small, large)) == str(small.anova(large, test="Pillai"))
    assert str(anova(large, type=2, test="Roy")) == str(large.anova(type=2, test="Roy"))
    with pytest.raises(ModelError, match="same responses"):
        anova(small, ols("a ~ x + g", frame))


def test_a_matrix_is_its_columns():
    frame = simulated()
    fits = ols("Y ~ x + g", frame, env={"Y": frame[["a", "b"]].to_numpy()})
    assert_same_tests(fits, ols("cbind(a, b) ~ x + g", frame))
    assert ols("Y ~ x", frame, env={"Y": frame[["a", "b"]].to_numpy()}).anova(fits)["num Df"].iloc[1] == 6


def test_rows_without_weight_do_not_count():
    frame = simulated()
    assert_same_tests(ols(FORMULA, frame, weights="w * (x < 1)"), ols(FORMULA, frame, weights="w", subset="x < 1"))


def test_type_2_gives_no_test_of_an_aliased_term():
    frame = simulated()
    table = ols("cbind(a, b) ~ x + I(2 * x) + g", frame).anova(type=2)
    assert table["Df"].tolist() == [0, 0, 3]
    assert_allclose(table.loc["g"], ols("cbind(a, b) ~ x + g", frame).anova().loc["g"])


def test_fits_that_are_not_nested_get_no_test():
    table = ols("cbind(a, b) ~ x", simulated()).anova(ols("cbind(a, b) ~ g", simulated()))
    assert np.isnan(table["Pillai"]).all()
    assert "not nested" in str(table)


@pytest.mark.filterwarnings("ignore::olsformula.ModelWarning")
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda df: ols("cbind(a, c, b, s = a - b + x) ~ x", df).anova(), "'s' is a linear combination of 'a', 'b',"),
        (lambda df: ols("cbind(a + 1e11, b, s = a + b) ~ x", df).anova(), "'s' is a linear combination"),
        (lambda df: ols("cbind(a, d = 2 * x) ~ x", df).anova(), "fit 'd' exactly"),
        (lambda df: ols("cbind(a, x) ~ x", df).anova(), "'x' is both a response and a predictor"),
        (lambda df: ols("cbind(a, b, c) ~ x", df[:4]).anova(), "3 responses .'a', 'b', 'c'. needs"),
        (lambda df: ols("a ~ x", df, by="h").anova(), "by="),
        (lambda df: ols("cbind(a, b) ~ x | g", df).anova(), "absorbed"),
        (lambda df: ivreg("cbind(a, b) ~ x | z", df).anova(), "not for ivreg"),
        (lambda df: ols("cbind(a, b) ~ x", df).anova(test="F"), "Pillai"),
        (lambda df: ols("cbind(a, b) ~ x", df).anova(ols("a ~ x", df)), "same responses"),
        (lambda df: ols("cbind(a, b) ~ 1", df).anova(ols("cbind(a, c) ~ x", df)), "same responses"),
        (lambda df: ols("cbind(a, b) ~ 1", df).anova(ols("cbind(a, b) ~ gappy", df)), "different rows"),
        (lambda df: ols("cbind(a, b) ~ 1", df).anova(ols("cbind(a, b) ~ x", df.assign(b=df.c))), "different responses"),
    ],
)
def test_what_has_no_test_is_refused_by_name(call, message):
    with pytest.raises(ModelError, match=message):
        call(simulated())


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_a_loaded_fit_says_that_it_needs_rows(kind, tmp_path):
    ols(FORMULA, simulated()).save(tmp_path / "fits.json")
    with pytest.raises(ModelError, match="needs the rows"):
        load(tmp_path / "fits.json").anova(type=kind)


def test_weighted_fits_compare_as_the_term_between_them_is_tested():
    small, large = (ols(f"cbind(a, b, c) ~ {right}", simulated(), weights="w") for right in ("x", "x + g"))
    assert_allclose(small.anova(large).loc["2", "Pillai":], large.anova().loc["g", "Pillai":], rtol=1e-9)


def test_fractional_degrees_of_freedom_are_rounded_once():
    responses = np.random.default_rng(0).normal(size=(4, 72))
    data = dict(zip("abcd", responses, strict=True)) | {"g": np.repeat(list("pqrs"), 18)}
    table = ols("cbind(a, b, c, d) ~ g", data).anova(test="Wilks")
    assert table.loc["g", "den Df"] == pytest.approx(67 * 7**0.5 - 5)  # by the formula of Rao
    assert " 172.27 " in str(table)
