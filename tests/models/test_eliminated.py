"""A fit with an eliminated factor gives what the dense triangle gives, and never builds that triangle."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import olsformula
from olsformula import glm, ols
from olsformula.inference.diagnostics.collinearity import inflation_of_predictors
from olsformula.solve import policy
from olsformula.solve.eliminated_basis import EliminatedBasis

pytestmark = pytest.mark.filterwarnings("ignore:.*(cancel within|leverage 1|multi-way|is singular)")

ELIMINATED = policy.Policy(small_cells=0, coded_columns_if_small=3, eliminated_levels=10)
DENSE = policy.Policy(small_cells=1e9, coded_columns_if_small=1e9, coded_columns_if_large=1e9)


def firms(levels, rows, seed=0):
    rng = np.random.default_rng(seed)
    firm = rng.permutation(np.arange(rows) % levels)
    x, z = rng.normal(size=(2, rows))
    y = x + np.sin(firm) + rng.normal(size=rows) * (1 + np.abs(z))
    columns = {"y": y, "x": x + 50, "z": z, "firm": firm, "w": rng.uniform(0.2, 3, rows), "count": rng.poisson(4, rows)}
    return pd.DataFrame(columns | {"year": rng.integers(0, 6, rows), "town": rng.integers(0, rows // 4, rows)})


DATA = firms(24, 300)
FITS = {
    "plain": lambda data: ols("y ~ x + factor(firm) + z", data),
    "weighted": lambda data: ols("y ~ factor(firm) + x * z", data, weights="w"),
    "two factors": lambda data: ols("y ~ factor(year) + x + factor(firm)", data),
    "no intercept": lambda data: ols("y ~ 0 + factor(firm) + x", data),
    "poisson": lambda data: glm("count ~ x + factor(firm)", data, family="poisson"),
}
COVARIANCES = {
    "classical": lambda fit: fit,
    "HC0": lambda fit: fit.robust("HC0"),
    "HC3": lambda fit: fit.robust("HC3"),
    "by firm": lambda fit: fit.robust(cluster="firm"),
    "by year": lambda fit: fit.robust(cluster="year"),
    "by town": lambda fit: fit.robust(cluster="town"),
    "two-way": lambda fit: fit.robust(cluster=["firm", "year"]),
}


def answers(fit, new):
    means, terms = fit.predict(new, se_fit=True), fit.predict(new, type="terms", se_fit=True)
    found = {
        "table": fit.summary().coefficients,
        "means": means,
        "terms": terms,
        "hypothesis": fit.linear_hypothesis(["x = 1", "factor(firm)3 = factor(firm)5"]),
        "leverages": fit.hatvalues(),
        "cook": fit.cooks_distance(),
    }
    if isinstance(fit, olsformula.LinearFit):
        found |= {"F": fit.summary().fstatistic, "confint": fit.confint(), "anova": fit.anova(type=2)}
        found["type 3"] = fit.anova(type=3)
        found["intervals"] = fit.predict(new, interval="confidence")
    return found


def assert_same(found, expected, rtol=1e-8):
    for name in expected:
        ours, dense = np.asarray(found[name], dtype=float), np.asarray(expected[name], dtype=float)
        np.testing.assert_allclose(ours, dense, rtol=rtol, atol=1e-11, err_msg=name)


def assert_paths_agree(monkeypatch, results, *, rules=ELIMINATED, rtol=1e-8):
    monkeypatch.setattr(policy, "current", DENSE)
    expected = results()
    monkeypatch.setattr(policy, "current", rules)
    monkeypatch.setattr(EliminatedBasis, "__call__", lambda _: pytest.fail("the dense triangle was built"))
    assert_same(results(), expected, rtol)


@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("model", FITS)
def test_inference_agrees_with_the_dense_path(monkeypatch, model, covariance):
    def results():
        fit = COVARIANCES[covariance](FITS[model](DATA))
        return answers(fit, DATA.head(40)) | {"vcov": fit.vcov()}

    assert_paths_agree(monkeypatch, results)


@pytest.mark.parametrize("test_type", [1, 2, 3])
@pytest.mark.parametrize("model", ["plain", "weighted", "two factors", "no intercept"])
def test_sums_of_squares(monkeypatch, model, test_type):
    assert_paths_agree(monkeypatch, lambda: {"anova": FITS[model](DATA).anova(type=test_type)})


@pytest.mark.filterwarnings("ignore:the model has no intercept")
@pytest.mark.parametrize("model", FITS)
def test_collinearity_and_influence(monkeypatch, model):
    def results():
        fit = FITS[model](DATA)
        return {"vif": fit.vif(), "alias": fit.alias(), "dfbeta": fit.dfbeta(), "all": fit.influence_measures()}

    assert_paths_agree(monkeypatch, results)


@pytest.mark.parametrize("data", [DATA, DATA.assign(y=DATA.x + DATA.w)], ids=["firms matter", "firms do not"])
@pytest.mark.parametrize("model", ["plain", "weighted", "two factors", "no intercept"])
def test_choosing_terms(monkeypatch, tmp_path, model, data):
    def results():
        fit = FITS[model](data)
        fit.save(tmp_path / "fit")
        return {
            "drop1": fit.drop1(test="F"),
            "loaded": olsformula.load(tmp_path / "fit").drop1(test="F"),
            "add1": fit.add1("~ . + count + town", test="F"),
            "add the factor": fit.update(". ~ . - factor(firm)").add1("~ . + factor(firm) + town", test="F"),
            "step": fit.step("~ . + count + town", trace=False).coef(),
        }

    assert_paths_agree(monkeypatch, results)


@pytest.mark.parametrize("model", ["plain", "weighted", "two factors", "no intercept"])
def test_tests_of_the_residuals(monkeypatch, model):
    def results():
        fit = FITS[model](DATA.assign(y=DATA.y + 20))
        tests = {name: getattr(fit, name)() for name in ("bptest", "dwtest", "bgtest", "resettest")}
        found = {name: [test.statistic, test.p_value] for name, test in tests.items()}
        return found | {"power": fit.boxcox().power, "inflation": [*inflation_of_predictors(fit._model).values()]}

    assert_paths_agree(monkeypatch, results)


@pytest.mark.parametrize("terms", ["factor(firm) * z", "factor(firm) + factor(year) * z"])
def test_type_3_with_interactions(monkeypatch, terms):
    monkeypatch.setattr(policy, "current", DENSE)
    expected = ols(f"y ~ {terms}", DATA).anova(type=3)
    monkeypatch.setattr(policy, "current", ELIMINATED)
    assert_same({"anova": ols(f"y ~ {terms}", DATA).anova(type=3)}, {"anova": expected})


@pytest.mark.parametrize("covariance", ["classical", "HC3", "by town"])
@pytest.mark.parametrize(
    "terms",
    [
        "size + x + factor(firm) + z",
        "x + I(firm < 9) + factor(firm) + size",
        "I(firm == 4) + size + I(2 * size) + factor(firm %% 3) + factor(firm) + x",
        "x + I(x + size) + factor(firm)",
    ],
)
def test_a_predictor_that_is_constant_within_levels_aliases_a_dummy(monkeypatch, tmp_path, terms, covariance):
    data = DATA.assign(size=np.cos(DATA.firm) + 7)
    new = data.head(20).assign(size=lambda rows: rows["size"] + rows.index % 2)

    def results():
        fit = ols(f"y ~ {terms}", data, weights="w")
        robust = COVARIANCES[covariance](fit)
        robust.save(tmp_path / "fit.json")
        with pytest.warns(olsformula.ModelWarning, match="cannot determine 10"):
            means = olsformula.load(tmp_path / "fit.json").predict(new, se_fit=True)
        return {
            "coefficients": fit.coef(),
            "alias": fit.alias(),
            "dfbetas": fit.dfbetas(),
            "vcov": robust.vcov(),
            "F": robust.summary().fstatistic,
            "means": means,
            "terms": robust.predict(data.head(20), type="terms", se_fit=True),
            "leverages": fit.hatvalues(),
            "anova": fit.anova(),
        }

    assert_paths_agree(monkeypatch, results)


def test_profile_intervals(monkeypatch):
    chosen = ["(Intercept)", "x", "factor(firm)3"]
    assert_paths_agree(monkeypatch, lambda: {"confint": FITS["poisson"](DATA).confint(chosen)})


AWKWARD = {
    "zero weights": DATA.assign(w=DATA.w.where(DATA.index % 7 > 0, 0.0)),
    "huge response": DATA.assign(y=DATA.y * 1e100),
    "tiny predictor": DATA.assign(z=DATA.z * 1e-100),
    "one outlier": DATA.assign(y=DATA.y.where(DATA.index != 5, 1e5)),
    "missing values": DATA.assign(z=DATA.z.where(DATA.index % 11 > 0)),
}


@pytest.mark.parametrize("covariance", ["HC3", "by town"])
@pytest.mark.parametrize("data", AWKWARD)
def test_awkward_data(monkeypatch, data, covariance):
    def results():
        return answers(COVARIANCES[covariance](FITS["weighted"](AWKWARD[data])), AWKWARD[data].head(30))

    assert_paths_agree(monkeypatch, results)


@pytest.mark.parametrize("covariance", ["classical", "HC3", "by town"])
@pytest.mark.parametrize("terms", ["factor(firm)", "0 + factor(firm)"])
def test_the_factor_alone(monkeypatch, terms, covariance):
    def results():
        fit = COVARIANCES[covariance](ols(f"y ~ {terms}", DATA))
        summary, new = fit.summary(), DATA.head(9)
        terms_table = fit.predict(new, type="terms", se_fit=True)
        return {
            "table": summary.coefficients,
            "F": summary.fstatistic,
            "terms": terms_table,
            "anova": fit.anova(type=2),
        }

    assert_paths_agree(monkeypatch, results)


@pytest.mark.parametrize("lone", [[-1], [99], [-1, 98, 99]])
@pytest.mark.parametrize("kind", ["HC1", "HC2"])
def test_levels_with_one_row(monkeypatch, lone, kind):
    data = DATA.copy()
    data.loc[: len(lone) - 1, "firm"] = lone
    assert_paths_agree(monkeypatch, lambda: answers(FITS["weighted"](data).robust(kind), data.tail(9)))


def test_a_leverage_near_one(monkeypatch):
    data = DATA.assign(z=np.where(DATA.index == 7, 3e4, DATA.z))
    assert_paths_agree(monkeypatch, lambda: {"1 - h": 1e6 * (1 - FITS["plain"](data).hatvalues())}, rtol=1e-6)


def test_missing_values_in_new_rows(monkeypatch):
    new = DATA.head(4).assign(x=[np.nan, 50, 51, 52], firm=pd.array([1, None, 0, 3], dtype="Int64"))
    assert_paths_agree(monkeypatch, lambda: answers(FITS["plain"](DATA).robust("HC1"), new))


@pytest.mark.parametrize("covariance", ["HC3", "by town", "two-way"])
def test_streams_and_saved_fits(monkeypatch, tmp_path, covariance):
    def results(fit):
        return {"table": fit.summary().coefficients, "errors": fit.predict(DATA.head(), se_fit=True)}

    monkeypatch.setattr(policy, "current", DENSE)
    expected = results(COVARIANCES[covariance](FITS["weighted"](DATA)))
    monkeypatch.setattr(policy, "current", ELIMINATED)
    monkeypatch.setattr(EliminatedBasis, "__call__", lambda _: pytest.fail("the dense triangle was built"))
    pytest.importorskip("pyarrow")
    for start in range(0, len(DATA), 70):
        DATA[start : start + 70].to_parquet(tmp_path / f"{start:03}.parquet")
    fit = COVARIANCES[covariance](FITS["weighted"](str(tmp_path / "*.parquet")))
    assert_same(results(fit), expected)
    fit.save(tmp_path / "fit")
    assert_same(results(olsformula.load(tmp_path / "fit")), expected)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("near", ["z", "np.cos(firm)"])
def test_a_nearly_collinear_column_keeps_its_digits(monkeypatch, near, weights):
    base = DATA.z if near == "z" else np.cos(DATA.firm)
    data = DATA.assign(near=base + 1e-6 * np.random.default_rng(1).normal(size=len(DATA)))

    def results():
        fit = ols("y ~ z + near + factor(firm) + factor(year)", data, weights=weights)
        return {"table": np.asarray(fit.summary().coefficients)[:, :2], "leverages": fit.hatvalues()}

    assert_paths_agree(monkeypatch, results, rtol=1e-9)


def test_sums_of_squares_beside_a_nearly_collinear_column(monkeypatch):
    """The difference of the columns spans the same space. QR is off by eps * condition * |r| / effect, near 1e-8."""
    data = DATA.assign(near=DATA.z + 1e-6 * np.random.default_rng(1).normal(size=len(DATA)))
    expected = ols("y ~ z + I(near - z) + factor(firm)", data, weights="w").anova()
    monkeypatch.setattr(policy, "current", ELIMINATED)
    found = ols("y ~ z + near + factor(firm)", data, weights="w").anova()
    assert_same({"anova": found}, {"anova": expected}, rtol=1e-7)


@pytest.mark.parametrize(
    "terms",
    ["z + same + factor(firm)", "size + factor(firm) + z", "factor(firm) + size", "0 + factor(firm) + z + same"],
)
def test_aliased_columns_are_those_of_the_dense_path(monkeypatch, terms):
    data = DATA.assign(same=DATA.z + 1e-9 * DATA.w, size=np.cos(DATA.firm))
    monkeypatch.setattr(policy, "current", DENSE)
    expected = ols(f"y ~ {terms}", data, weights="w")
    monkeypatch.setattr(policy, "current", ELIMINATED)
    fit = ols(f"y ~ {terms}", data, weights="w")
    assert np.isnan(fit.coef()).sum() == 1
    assert_same({"b": fit.coef(), "V": fit.vcov()}, {"b": expected.coef(), "V": expected.vcov()})


ALIASED = ["z + same + x + factor(firm)", "x + factor(firm) + size + z", "z + factor(firm) + same + size + x"]


@pytest.mark.filterwarnings("ignore:.*(aliased|determine)")
@pytest.mark.parametrize("covariance", ["classical", "HC3", "by town"])
@pytest.mark.parametrize("terms", ALIASED)
def test_an_aliased_column_beside_the_factor(monkeypatch, tmp_path, terms, covariance):
    data = DATA.assign(same=DATA.z + 1e-9 * DATA.w, size=np.cos(DATA.firm))
    new = pd.concat([data.head(5), data.head(2).assign(same=7.0, size=3.0)], ignore_index=True)

    def results():
        fit = COVARIANCES[covariance](ols(f"y ~ {terms}", data, weights="w"))
        fit.save(tmp_path / "fit")
        return {
            "table": fit.summary().coefficients,
            "F": fit.summary().fstatistic,
            "vcov": fit.vcov(),
            "means": fit.predict(new, se_fit=True),
            "loaded": olsformula.load(tmp_path / "fit").predict(new, se_fit=True),
            "terms": fit.predict(new, type="terms", se_fit=True),
            "hypothesis": fit.linear_hypothesis("x = 1"),
            "dfbetas": fit.dfbetas(),
            "leverages": fit.hatvalues(),
            "anova": ols(f"y ~ {terms}", data).anova(),
        }

    assert_paths_agree(monkeypatch, results)


@pytest.mark.parametrize("inflation", [1, 1e5])
def test_the_dense_triangle_is_still_there_for_what_needs_it(monkeypatch, inflation):
    def results():
        fit = FITS["plain"](DATA)
        return {"NW": fit.vcov("NW"), "CR2": fit.robust("CR2", cluster="year").vcov()}

    monkeypatch.setattr(policy, "current", DENSE)
    expected = results()
    monkeypatch.setattr(policy, "current", replace(ELIMINATED, cholesky_inflation=inflation))
    assert_same(results(), expected)


@pytest.mark.parametrize("covariance", ["classical", "HC3", "by firm", "by town", "two-way"])
def test_memory_stays_far_below_a_square_of_the_levels(covariance):
    levels = 3000
    data = firms(levels, 4 * levels)
    data["near"] = data.z + 1e-6 * data.w
    tracemalloc.start()
    try:
        answers(COVARIANCES[covariance](ols("y ~ x + z + near + factor(firm)", data)), data.head(500))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * levels**2 / 5
