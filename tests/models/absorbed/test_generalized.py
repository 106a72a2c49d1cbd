"""A glm with absorbed factors, against the same glm with dummies and against fixest."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from olsformula import AbsorbedGlmFit, DataError, GlmFit, ModelError, ModelWarning, compare, glm, load
from olsformula.models.glm.families import FAMILIES
from tests.oracle.absorbed_glm import record
from tests.oracle.cases import difference, fitted

TIGHT = {"epsilon": 1e-14, "maxit": 200}
PARAMETERS = {"negative.binomial": "2, "}
FAMILIES_AND_LINKS = [
    f'{kind.name}({PARAMETERS.get(kind.name, "")}link = "{link.name}")'
    for kind in FAMILIES.values()
    for link in kind.links
]
DUMMIES = {
    "a": "factor(a)",
    "a + b": "factor(a) + factor(b)",
    "a + b + c": "factor(a) + factor(b) + factor(c)",
    "a + b^c": "factor(a) + factor(b):factor(c)",
    "a + b[t]": "factor(a) + factor(b) * t",
    "b[[t]]": "factor(b):t",
}


def frame(seed=0, rows=300, levels=8):
    """Means lie well inside every family's range."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame({name: random.uniform(-1, 1, rows) for name in ("x", "u", "t")})
    for name, size in {"a": levels, "b": 4, "c": 2}.items():
        data[name] = random.integers(size, size=rows)
    data["g"] = random.choice(["p", "q", "r"], rows)
    data["w"] = random.integers(0, 4, rows)
    data["o"] = random.uniform(0, 0.01, rows)
    mean = np.exp(0.2 * data.x + np.sin(data.a) / 5 + data.b / 20)
    data["y"] = random.gamma(30, mean / 30)
    data["n"] = random.poisson(6 * mean)
    data["s"] = random.binomial(12, mean / 3)
    return data


def response_of(family):
    if family.startswith(("binomial", "quasibinomial")):
        return "cbind(s, 12 - s)"
    return "n" if "poisson" in family or "negative" in family else "y"


def assert_same(absorbed, dummies, rtol=1e-5):
    table = absorbed.summary().coefficients
    assert absorbed.summary().converged
    assert_allclose(table.iloc[:, :3], dummies.summary().coefficients.loc[table.index].iloc[:, :3], rtol, 1e-7)
    assert_allclose(absorbed.glance()[dummies.glance().columns], dummies.glance(), rtol=1e-7)
    assert_allclose(absorbed.fitted(), dummies.fitted(), rtol)


@pytest.mark.parametrize(("seed", "family"), list(enumerate(FAMILIES_AND_LINKS)))
def test_every_family_and_link_agrees_with_dummies(seed, family):
    factors, dummies = list(DUMMIES.items())[seed % len(DUMMIES)]
    terms = f"{response_of(family)} ~ x + u + g" + (" + offset(o)" if seed % 4 < 2 else "")
    options = {"data": frame(seed), "family": family, "weights": "w" if seed % 5 < 2 else None, **TIGHT}
    assert_same(glm(f"{terms} | {factors}", **options), glm(f"{terms} + {dummies}", **options))


@pytest.mark.parametrize("position", range(len(record.cases())))
def test_agrees_with_fixest(position):
    case, answers = record.cases()[position], json.loads(record.ANSWERS.read_text())["answers"][position]
    fit = fitted(case)
    found = [difference(case, probe, answer, fit) for probe, answer in zip(case.probes, answers, strict=True)]
    assert found == [None] * len(found)


@pytest.mark.parametrize("terms", ["x + g + offset(o)", "I(x + 1e4) + I(a^2) + sin(b) + u + I(2 * u)", "1"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_many_counts_take_few_iterations(terms, weights):
    data = frame(rows=6000, levels=30)
    fit = glm(f"n ~ {terms} | a + b", data, "poisson", weights=weights)
    assert fit.summary().iter <= 2
    assert_same(fit, glm(f"n ~ factor(a) + factor(b) + {terms}", data, "poisson", weights=weights, **TIGHT), 1e-4)


@pytest.mark.parametrize("rows", [1000, 6000])
def test_a_chain_of_weakly_connected_levels_keeps_nine_digits(rows):
    random = np.random.default_rng(rows)
    b = np.arange(rows) * 50 // rows
    a = np.roll(b, 2)  # which ties each level to the next by two rows
    data = pd.DataFrame({"a": a, "b": b, "x": random.normal(size=rows) + b / 5})
    data["n"] = 1 + random.poisson(np.exp(0.2 * data.x + np.sin(a)))
    dummies = glm("n ~ x + factor(a) + factor(b)", data, "poisson", **TIGHT)
    assert_allclose(glm("n ~ x | a + b", data, "poisson").coef()["x"], dummies.coef()["x"], rtol=1e-9)


def test_perfect_groups_and_singletons_are_dropped_until_none_is_left():
    data = frame().assign(z=lambda data: data.s % 2)
    # Without the ones of a = 20, b = 10 has only zeros. Without those, a = 21 is alone.
    chain = pd.DataFrame({"a": [20, 20, 21, 0, 21], "b": [10, 0, 10, 10, 1], "z": [1, 1, 0, 0, 1], "x": 0.5})
    fit = glm("z ~ x | a + b", pd.concat([data, chain], ignore_index=True), "binomial", **TIGHT)
    assert_same(fit, glm("z ~ x + factor(a) + factor(b)", data, "binomial", **TIGHT))
    assert "(4 observations dropped as their groups are fitted perfectly)" in str(fit.summary())
    assert "(1 observation dropped as a singleton)" in str(fit)


def test_rows_without_weight_do_not_save_a_group_of_zeros():
    data = frame()
    data.loc[(data.a == 0) & (data.w > 0), "n"] = 0
    fit = glm("n ~ x | a", data, "poisson", weights="w", **TIGHT)
    assert_same(fit, glm("n ~ x + factor(a)", data[data.a > 0], "poisson", weights="w", **TIGHT))


def test_bad_responses_are_refused():
    with pytest.raises(DataError, match="does not vary within the levels of a"):
        glm("I(a > 3) ~ x | a", frame(), "binomial")
    with pytest.raises(DataError, match="must be 0 or more"):
        glm("I(n - 5) ~ x | a", frame(), "poisson")


def test_summary_names_absorbed_predictors():
    fit = glm("n ~ x + I(a^2) | a + b", frame(), "poisson")
    assert np.isnan(fit.coef()["I(a^2)"])
    assert "'I(a^2)' dropped, as the factors absorb it" in str(fit.summary())


def test_separation_by_a_predictor_is_named():
    data = frame().assign(n=lambda data: data.n * (data.g != "r"))
    with pytest.warns(ModelWarning, match="no finite estimate of 'gr'"):
        fit = glm("n ~ x + g | a", data, "poisson")
    assert "Separation" in str(fit.summary())


@pytest.mark.parametrize("rows", [300, 6000])
def test_separation_by_two_factors_together_is_named(rows):
    data = frame(rows=rows)
    island = pd.DataFrame({"a": 20, "b": [10, 10, 10, 0], "n": [3, 4, 6, 0], "x": [0.1, 0.5, 0.2, 0.3]})
    data = pd.concat([data, island], ignore_index=True)
    with pytest.warns(ModelWarning, match="factors together predict 1 row perfectly"):
        fit = glm("n ~ x | a + b", data, "poisson")
    assert_allclose(fit.coef(), glm("n ~ x | a + b", data[:-1], "poisson").coef(), rtol=1e-5)


def test_an_unfinished_fit_says_so():
    with pytest.warns(ModelWarning, match="did not converge in 1 iteration"):
        fit = glm("n ~ x | a", frame(), "poisson", maxit=1)
    assert "did not converge" in str(fit.summary())


def test_a_far_start_reaches_the_same_fit():
    fit = glm("n ~ x + I(a^2) | a", frame(), "poisson", start=[-6, 1], **TIGHT)
    assert_same(fit, glm("n ~ factor(a) + x", frame(), "poisson", **TIGHT))


@pytest.mark.parametrize("kind", ["parquet", "dask"])
def test_streams_agree_with_memory(kind, tmp_path):
    data, formula = record.frame(), "n ~ x + u + offset(log(w)) | a + b[t]"
    if kind == "dask":
        source = pytest.importorskip("dask.dataframe").from_pandas(data, npartitions=2)
    else:
        pytest.importorskip("pyarrow")
        data.to_parquet(source := tmp_path / "rows.parquet", row_group_size=150)
    streamed, in_memory = (glm(formula, rows, "poisson").robust(cluster="a") for rows in (source, data))
    assert_allclose(streamed.summary().coefficients, in_memory.summary().coefficients, rtol=1e-7)
    assert_allclose(streamed.glance(), in_memory.glance(), rtol=1e-9)


class TestMethods:
    @pytest.fixture(params=["poisson", "quasipoisson"])
    def pair(self, request):
        formulas = "n ~ x + g + offset(o) | a + b", "n ~ factor(a) + factor(b) + x + g + offset(o)"
        return [glm(formula, frame(), request.param, **TIGHT) for formula in formulas]

    def test_predictions(self, pair):
        fit, dummies = pair
        new = frame(seed=1, rows=20)
        for scale in ("link", "response"):
            assert_allclose(fit.predict(new, type=scale), dummies.predict(new, type=scale), rtol=1e-7)
        effects = fit.fixef()
        by_hand = effects["a"][new.a].to_numpy() + effects["b"][new.b].to_numpy()
        assert_allclose(fit.predict(new.assign(x=0, g="p", o=0), type="link"), by_hand)
        with pytest.warns(ModelWarning, match="NaN"):
            assert fit.predict(new.assign(a=99)).isna().all()

    def test_residuals(self, pair):
        for kind in ("deviance", "pearson", "working", "response"):
            assert_allclose(*(fit.residuals(type=kind) for fit in pair), atol=1e-7)

    def test_intervals_are_walds(self, pair):
        fit, _ = pair
        lower, upper = fit.confint().to_numpy().T
        assert_allclose((lower + upper) / 2, fit.coef())
        assert_allclose((upper - lower) / 2 / fit.summary().coefficients["Std. Error"], 1.96, rtol=5e-3)

    def test_hypotheses_and_tables(self, pair):
        assert_allclose(*(fit.linear_hypothesis("gq = x") for fit in pair), rtol=1e-6)
        assert_allclose(*(fit.update(". ~ . - g").anova(fit) for fit in pair), rtol=1e-6)
        for test_type in (1, 2, 3):
            assert_allclose(*(fit.anova(type=test_type).loc[["x", "g"]] for fit in pair), rtol=1e-6)
        assert_allclose(*(fit.drop1(test="Chisq").loc[["<none>", "x", "g"]] for fit in pair), rtol=1e-6)
        assert_allclose(*(fit.add1("~ . + u", test="Chisq") for fit in pair), rtol=1e-6)

    def test_a_factor_is_tested_against_a_fit_without_it(self, pair):
        fit, dummies = pair
        smaller = fit.update("n ~ x + g + offset(o) | a")
        assert_allclose(smaller.anova(fit), dummies.update(". ~ . - factor(b)").anova(dummies), rtol=1e-6)

    def test_slopes_of_the_predictor(self, pair):
        slopes = (fit.avg_slopes(["x", "g"], type="link")[["estimate", "std.error"]] for fit in pair)
        assert_allclose(*slopes, rtol=1e-5)

    @pytest.mark.parametrize("family", ["poisson", "binomial"])
    def test_slopes_of_the_mean_let_the_effects_move(self, family):
        """With the effects' own variance, which is that of a fit with the slopes fixed, they are those of dummies."""
        data = frame().assign(f=lambda rows: 12 - rows.s, x=lambda rows: rows.x + rows.a)
        response = {"poisson": "n", "binomial": "cbind(s, f)"}[family]
        fit = glm(f"{response} ~ x + g | a + b", data, family, **TIGHT)
        dummies = glm(f"{response} ~ x + g + factor(a) + factor(b)", data, family, **TIGHT)
        x, q, r = fit.coef()
        known = f"offset({x} * x + {q} * (g == 'q') + {r} * (g == 'r'))"
        effects_alone = glm(f"{response} ~ {known} + factor(a) + factor(b)", data, family, **TIGHT)
        ours, whole, rest = (each.avg_slopes(["x", "g"], by="c") for each in (fit, dummies, effects_alone))
        assert_allclose(ours["estimate"], whole["estimate"], rtol=1e-7)
        assert_allclose(np.hypot(ours["std.error"], rest["std.error"]), whole["std.error"], rtol=1e-6)
        assert "own noise" in str(ours)
        assert "own noise" not in str(fit.avg_slopes("x", type="link"))

    def test_variance_inflation_is_within_the_levels(self):
        data = frame().assign(u=lambda rows: rows.u + rows.x + rows.a)
        fit = glm("n ~ x + u | a", data, "poisson", **TIGHT)
        covariance = np.asarray(fit.vcov())
        assert_allclose(fit.vif(), 1 / (1 - covariance[0, 1] ** 2 / covariance.diagonal().prod()))

    def test_a_saved_fit_has_the_same_numbers(self, pair, tmp_path):
        fit, new = pair[0], frame(seed=1, rows=20)
        fit.save(tmp_path / "fit.json")
        for copy in (load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
            assert str(copy.summary()) == str(fit.summary())
            assert_allclose(copy.predict(new), fit.predict(new))
            assert_allclose(copy.confint(), fit.confint())
            assert str(compare(copy, pair[1])) == str(compare(*pair))

    @pytest.mark.parametrize("method", ["hatvalues", "boot", "cv", "avg_predictions"])
    def test_what_would_be_wrong_is_refused(self, pair, method):
        with pytest.raises(ModelError, match="absorbed"):
            getattr(pair[0], method)()

    def test_simulations_follow_the_effects(self):
        fit = glm("n ~ x | a", frame(), "poisson")
        assert_allclose(fit.simulate(2000, seed=1).mean(axis=1), fit.fitted(), rtol=0.05)


def test_update_adds_and_removes_factors():
    plain = glm("n ~ x", frame(), "poisson")
    absorbed = plain.update(". ~ . | a")
    assert isinstance(absorbed, AbsorbedGlmFit)
    assert_allclose(absorbed.coef()["x"], plain.update(". ~ . + factor(a)").coef()["x"], rtol=1e-6)
    assert isinstance(absorbed.update(". ~ . | 0"), GlmFit)
    assert "Absorbed: a" in str(compare(plain, absorbed))


@pytest.mark.parametrize("absorbed", ["a + b", "a + b[t]"])
@pytest.mark.parametrize("family", ['Gamma(link = "log")', "poisson"])
def test_dropping_and_adding_terms_counts_the_effects(family, absorbed):
    data, response = frame(), response_of(family)
    fit = glm(f"{response} ~ x + g | {absorbed}", data, family, weights="w", **TIGHT)
    dummies = glm(f"{response} ~ {DUMMIES[absorbed]} + x + g", data, family, weights="w", **TIGHT)
    assert_allclose(fit.extract_aic(k=3), dummies.extract_aic(k=3))
    assert_allclose(fit.drop1(test="F", k=4), dummies.drop1(["x", "g"], test="F", k=4), rtol=1e-6)
    assert_allclose(fit.add1("~ . + u", test="F"), dummies.add1("~ . + u", test="F"), rtol=1e-6)


@pytest.mark.parametrize("control", [{}, TIGHT])
@pytest.mark.parametrize("weight", [1e2, 1e4, 1e6])
def test_a_predictor_that_only_a_separated_row_determines_is_kept(weight, control):
    """Apart from the zero, whose working weight vanishes, x is constant within a."""
    data = pd.DataFrame({"a": [1, 1, 1, 2, 2, 3, 3], "x": [1, 1, 2, 5, 5, 3, 3], "n": [4, 4, 0, 9, 9, 2, 2]})
    data["w"] = [weight, weight, 1, weight, weight, weight, weight]
    with pytest.warns(ModelWarning, match="Separation"):
        fit = glm("n ~ x | a", data, "poisson", weights="w", **control)
    assert_allclose(fit.fitted(), data.n, atol=1e-4)
    assert fit.df_residual() == 3


@pytest.mark.parametrize("predictor", ["constant", "of_level"])
def test_slopes_of_other_terms_stand_beside_an_absorbed_predictor(predictor):
    data = frame(rows=3000).assign(constant=0.3, of_level=lambda data: 1e4 + data.a / 7)
    fit = glm(f"n ~ {predictor} + g | a", data, "poisson")
    assert_allclose(fit.avg_slopes("g"), glm("n ~ g | a", data, "poisson").avg_slopes("g"), rtol=1e-6)
    assert fit.avg_slopes(predictor).isna().all(axis=None)
