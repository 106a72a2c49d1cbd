"""A loaded fit gives the answers of the fit that was saved."""

import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from formulaic.utils.stateful_transforms import stateful_transform

from olsformula import DataError, Fit, ModelError, compare, glm, gls, load, ols
from olsformula.models.linear import fit_linear
from olsformula.models.model import Model
from olsformula.storage.kinds import SavedKind, declare_kind

pytestmark = pytest.mark.filterwarnings("ignore::olsformula.ModelWarning")


def frame(rows=120, seed=1):
    random = np.random.default_rng(seed)
    df = pd.DataFrame({"x": random.uniform(1, 9, rows), "z": random.normal(size=rows), "w": random.uniform(1, 2, rows)})
    df["g"] = random.choice(list("abc"), rows)
    df["firm"] = np.arange(rows) % 12
    df["id"] = 2**60 + np.arange(rows) % 3
    df["day"] = pd.Timestamp("2024-03-01", tz="Europe/Paris") + pd.to_timedelta(random.integers(0, 2000, rows), "h")
    df["y"] = df.x + (df.g == "b") + random.normal(size=rows)
    df["count"] = random.poisson(np.exp(df.x / 5))
    return df


DF, NEW = frame(), frame().iloc[::9].assign(z=0.25)


@pytest.fixture
def reloaded(tmp_path):
    def through_a_file(fit, **options):
        fit.save(tmp_path / "fit.json")
        return load(tmp_path / "fit.json", **options)

    return through_a_file


def assert_same(first, second):
    pd.testing.assert_frame_equal(pd.DataFrame(first), pd.DataFrame(second), check_exact=True)


FITS = {
    "ols": lambda: ols("y ~ x * g + z", DF),
    "weights": lambda: ols("y ~ x + g + offset(z)", DF, weights=DF.w.to_numpy(), subset=np.arange(100)),
    "contrasts": lambda: ols(
        "y ~ x + g", DF, contrasts={"g": pd.DataFrame({"u": [1, 0, -1], "v": [0, 1, -1]}, list("abc"))}
    ),
    "aliased": lambda: ols("y ~ x + I(2 * x) + g", DF, weights="w"),
    "HC3": lambda: ols("y ~ x + g", DF).robust("HC3"),
    "two-way": lambda: ols("y ~ x + g", DF).robust(cluster=["firm", "count"]),
    "vector of clusters": lambda: ols("y ~ x + g", DF).robust(cluster=DF.firm.to_numpy()),
    "Newey-West": lambda: ols("y ~ x + g", DF).robust(lag=2),
    "poisson": lambda: glm("count ~ x + g + offset(log(w))", DF, "poisson"),
    "Gamma": lambda: glm("w ~ x + g", DF, "Gamma(link = 'log')").robust(cluster="firm"),
    "gls": lambda: gls("y ~ x + g", DF, "corAR1(form = ~ 1 | firm)", "varPower(form = ~ x)"),
    "known covariance": lambda: gls("y ~ x + g", DF, np.diag(DF.w)),
}


@pytest.mark.parametrize("name", FITS)
def test_every_kind_gives_identical_answers(name, reloaded):
    fit = FITS[name]()
    loaded = reloaded(reloaded(fit))
    assert type(loaded) is type(fit)
    assert (str(loaded), str(loaded.summary()), loaded.aic()) == (str(fit), str(fit.summary()), fit.aic())
    assert str(compare(loaded)) == str(compare(fit))
    assert str(pickle.loads(pickle.dumps(loaded))) == str(fit)
    for answer in (
        lambda each: each.vcov(),
        lambda each: each.tidy(),
        lambda each: each.glance(),
        lambda each: each.predict(NEW, interval="confidence", se_fit=True),
        lambda each: each.predict(NEW, type="terms"),
        lambda each: each.emmeans("g"),
        lambda each: each.linear_hypothesis("x = 1"),
    ):
        assert_same(answer(loaded), answer(fit))


def test_what_needs_only_the_factor_works(reloaded):
    fit = ols("y ~ x + g + z", DF)
    for answer in (lambda each: each.anova(), lambda each: each.anova(type=2), Fit.vif, Fit.confint, Fit.tukey_hsd):
        assert_same(answer(reloaded(fit)), answer(fit))


@pytest.mark.parametrize(
    "terms",
    [
        "poly(x, 3) + scale(z)",
        "bs(x, df = 5) + ns(w, 2)",
        "cr(x, df = 4)",
        "cut(x, 3) + I(z > median(z))",
        "factor(id) + I(id == 1152921504606846977)",
        "day + weekdays(day)",
        "ordered(g) + C(factor(firm), contr.sum)",
        "relevel(factor(g), 'b'):x - 1",
        "ave(x, g) + rank(x) + I(firm %in% count)",
        "I(x - 0.12345678901234567) + I(w / max(w))",
        "bs(x, knots = k) + I(g %in% chosen) + I(z * two) + I(day > start) + I(g == one)",
        "1",
        "0",
    ],
)
def test_learned_state_comes_back(terms, reloaded):
    env = {"k": [3, 5], "chosen": ["a", "c"], "two": 2, "start": DF.day[0], "one": "a"}
    fit = ols(f"y ~ {terms}", DF, env=env)
    loaded = reloaded(fit)
    assert_same(loaded.predict(NEW, interval="prediction"), fit.predict(NEW, interval="prediction"))
    assert str(loaded.summary()) == str(fit.summary())
    assert_same(loaded.update(data=DF).coef(), fit.coef())


def test_functions_come_back_through_env(reloaded):
    @stateful_transform
    def shifted(x, _state=None):
        return x - _state.setdefault("least", x.min())

    env = {"shifted": shifted, "root": np.sqrt}
    fit = ols("y ~ shifted(x) + root(w)", DF, env=env)
    loaded = reloaded(fit, env=env)
    for rows in (NEW[:1], NEW):
        assert_same(loaded.predict(rows), fit.predict(rows))
    with pytest.raises(ModelError, match=r"root.*env="):
        reloaded(fit, env={"shifted": shifted})


def test_a_function_of_other_rows_still_refuses_new_ones(reloaded):
    env = {"centred": lambda x: x - x.mean()}
    with pytest.raises(ValueError, match="other rows"):
        reloaded(ols("y ~ centred(x)", DF, env=env), env=env).predict(NEW[:1])


@pytest.mark.parametrize("weights", [None, "w"])
def test_cr2_keeps_its_degrees_of_freedom(weights, reloaded):
    fit = ols("y ~ x * g", DF[:115], weights=weights).robust("CR2", cluster="firm")
    loaded = reloaded(fit)
    assert_same(loaded.tidy(conf_int=True), fit.tidy(conf_int=True))
    intervals = [each.predict(NEW, interval="confidence") for each in (loaded, fit)]
    np.testing.assert_allclose(*intervals, rtol=1e-12)


def test_thousands_of_dummies_stay_small(reloaded, tmp_path):
    df = frame(20_000).assign(firm=np.arange(20_000) % 2000)
    fit = ols("y ~ x + factor(firm)", df)
    loaded = reloaded(fit)
    assert_same(loaded.tidy(), fit.tidy())
    assert_same(loaded.predict(NEW, se_fit=True), fit.predict(NEW, se_fit=True))
    assert (tmp_path / "fit.json").stat().st_size < 400_000


def test_another_process_gets_the_same_from_a_small_file(tmp_path):
    df, path = frame(50_000), tmp_path / "fit.json"
    fit = ols("y ~ bs(x, df = 8) * g + z + factor(firm)", df, weights=df.w.to_numpy())
    fit.save(path)
    assert path.stat().st_size < 100_000
    new = {"x": [2.5], "g": ["b"], "z": [0.1], "firm": [3]}
    shown = f"fit.summary(), fit.predict({new}, interval='confidence').to_numpy().tolist()"
    program = f"import sys, olsformula; fit = olsformula.load(sys.argv[1]); print({shown})"
    printed = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True, check=True).stdout
    assert printed == f"{fit.summary()} {fit.predict(new, interval='confidence').to_numpy().tolist()}\n"


def test_the_size_does_not_grow_with_the_rows(tmp_path):
    def size(rows):
        df = frame(rows).assign(firm=np.arange(rows) // 4)
        env = {"v": df.z.to_numpy(), "root": np.sqrt}
        fit = ols("y ~ root(x) + v + cut(w, 3)", df, weights=df.w, env=env, subset=df.x > 2)
        fit.robust("CR2", cluster=df.firm.to_numpy()).save(tmp_path / "fit.json")
        text = (tmp_path / "fit.json").read_text()
        assert not any(repr(value) in text for value in [*df.x.tolist(), *df.y.tolist(), *df.z.tolist()])
        return len(text)

    assert size(2000) < 1.05 * size(200)


@pytest.mark.parametrize(
    "call",
    [
        *(f"{name}()" for name in ["residuals", "fitted", "predict", "hatvalues", "augment", "model_matrix", "update"]),
        *(f"{name}()" for name in ["robust", "check", "simulate", "cooks_distance", "model_frame", "weights"]),
    ],
)
def test_what_needs_rows_says_so(call, reloaded):
    with pytest.raises(ModelError, match="saved fit does not hold"):
        getattr(reloaded(ols("y ~ x + g", DF, weights="w")), call.removesuffix("()"))()


def test_a_refit_asks_for_the_vectors_that_were_not_saved(reloaded):
    fit = ols("y ~ x", DF, weights=DF.w.to_numpy())
    with pytest.raises(DataError, match="weights= again"):
        reloaded(fit).update(data=DF)
    assert_same(reloaded(fit).update(data=DF, weights="w").coef(), fit.coef())
    with pytest.raises(ModelError, match="clusters were a vector"):
        reloaded(FITS["vector of clusters"]()).update(data=DF)


@pytest.mark.parametrize("name", ["two-way", "Gamma", "gls", "contrasts"])
def test_update_refits(name, reloaded):
    fit = FITS[name]()
    assert_same(reloaded(fit).update(data=DF).tidy(), fit.tidy())


def test_few_residuals_are_not_saved(reloaded, tmp_path):
    loaded = reloaded(ols("y ~ x", DF[:5]))
    assert "Residuals:\n(not shown" in str(loaded.summary())
    assert "residual_quartiles" not in (tmp_path / "fit.json").read_text()


def test_a_small_gls_prints_without_its_residuals(reloaded):
    assert "Standardized residuals:\n(not shown" in str(reloaded(gls("y ~ x", DF[:6])).summary())


def test_a_streamed_glm_keeps_its_null_deviance_and_likelihood(tmp_path):
    DF.to_parquet(tmp_path / "rows.parquet")
    fit = glm("count ~ x", tmp_path / "rows.parquet", "poisson")
    (tmp_path / "rows.parquet").unlink()
    pd.testing.assert_frame_equal(fit.glance(), glm("count ~ x", DF, "poisson").glance())


def test_cells_are_counted(df, tmp_path):
    ols("y ~ g * event + x", df).save(tmp_path / "fit.json")
    means = load(tmp_path / "fit.json").emmeans("1", weights="cells")
    assert means["emmean"].item() == pytest.approx(df.y.mean())


def test_a_new_kind_needs_only_a_declaration(reloaded):
    @dataclass(frozen=True)
    class ToyModel(Model):
        tuning: float
        function_name = "toy"

    class ToyFit(Fit):
        pass

    data = ols("y ~ x + g", DF)._model.data
    plain = fit_linear(data, data.design())
    fit = ToyFit(ToyModel(data, plain.design, plain.solution, 1.5))
    with pytest.raises(ModelError, match="declare_kind"):
        reloaded(fit)
    declare_kind(SavedKind(name="test toy", model=ToyModel, fit=ToyFit, fields={"tuning": "tuning"}))
    loaded = reloaded(fit)
    assert (type(loaded), loaded._model.tuning) == (ToyFit, 1.5)
    assert_same(loaded.emmeans("g"), fit.emmeans("g"))


@pytest.mark.parametrize("reader", ["parquet", "dask"])
def test_a_live_fit_outlives_its_files(reader, tmp_path, reloaded):
    path = tmp_path / "rows.parquet"
    DF.to_parquet(path)
    source = path if reader == "parquet" else pytest.importorskip("dask.dataframe").read_parquet(path)
    fit, expected = ols("y ~ x + g", source, weights="w"), ols("y ~ x + g", DF, weights="w")
    path.unlink()
    for each in (fit, reloaded(fit)):
        text = str(each.summary())
        assert "Weighted Residuals:\n(not shown" in text
        assert text.partition("Coefficients")[2] == str(expected.summary()).partition("Coefficients")[2]
        np.testing.assert_allclose(each.predict(NEW, se_fit=True), expected.predict(NEW, se_fit=True))
