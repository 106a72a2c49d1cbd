import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from olsformula import DataError, FormulaError, ModelError, ModelWarning, glm, gls, load, ols
from tests.oracle.cases import difference, fitted
from tests.oracle.slopes.record import ANSWERS, cases, frame

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("position", range(len(cases())))
def test_agrees_with_r(position):
    case, answers = cases()[position], json.loads(ANSWERS.read_text())["answers"][position]
    fit = fitted(case)
    found = [difference(case, probe, answer, fit) for probe, answer in zip(case.probes, answers, strict=True)]
    assert found == [None] * len(found)


def slope(fit, *arguments, **keywords):
    return fit.avg_slopes(*arguments, **keywords)[["estimate", "std.error"]].to_numpy()


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize(
    ("term", "derivative"),
    [
        ("log(v)", lambda v: 1 / v),
        ("log(v, 3)", lambda v: 1 / (v * np.log(3))),
        ("own(v)", lambda v: 1 / v),
        ("I(1 / v)", lambda v: -1 / v**2),
        ("sqrt(v):v", None),
        ("scale(v)", lambda v: 1 / v.std()),
        ("I((v - mean(v))^2 + v^2)", lambda v: 4 * v - 2 * v.mean()),
        ("pmax(v, median(v))", lambda v: v > v.median()),
        ("ifelse(v > median(v), v, 0)", lambda v: v > v.median()),
    ],
)
def test_closed_forms_in_any_unit_and_near_zero(term, derivative, unit):
    data = frame().assign(v=unit * np.geomspace(1e-9, 1, 120))
    derivative = derivative or (lambda v: 1.5 * np.sqrt(v))
    fit = ols(f"y ~ {term}", data, env={"own": np.log})
    assert_allclose(slope(fit)[0, 0], fit.coef().iloc[1] * np.mean(derivative(data.v)), rtol=1e-9)


@pytest.mark.parametrize("basis", ["poly(u, 3)", "bs(u, 3)", "bs(u, degree = 3)"])
@pytest.mark.parametrize("shift", [0, 1e9])
def test_a_basis_has_the_slope_of_its_polynomial_up_to_its_boundary(basis, shift):
    data = frame().assign(u=lambda data: (data.u * 1024).round() / 1024)
    plain, fit = ols("y ~ (u + I(u^2) + I(u^3)) * g", data), ols(f"y ~ {basis} * g", data.assign(u=data.u + shift))
    assert_allclose(slope(fit, "u"), slope(plain, "u"), rtol=1e-8)
    edge = data.nlargest(1, "u")
    assert_allclose(slope(fit, "u", newdata=edge.assign(u=edge.u + shift)), slope(plain, "u", newdata=edge), rtol=1e-8)


def test_a_date_has_a_slope_for_each_day():
    data = frame().assign(days=np.arange(120.0), t=pd.date_range("2020-01-01", periods=120))
    assert_allclose(slope(ols("y ~ ns(t, 3)", data)), slope(ols("y ~ ns(days, 3)", data)), rtol=1e-8)


def test_an_offset_has_a_slope():
    data = frame()
    fit = glm("n ~ x + offset(log(u))", data, "poisson")
    assert_allclose(slope(fit, "u")[0, 0], (fit.fitted() / data.u).mean(), rtol=1e-12)
    assert_allclose(slope(fit, "u", type="link")[0], [(1 / data.u).mean(), 0], rtol=1e-12)
    assert_allclose(fit.avg_predictions({"u": [2]})["estimate"], 2 * (fit.fitted() / data.u).mean(), rtol=1e-12)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_contrasts_are_differences_of_predictions(family):
    data = frame(3000).assign(flag=lambda data: data.w > 1, many=[f"m{row % 60:02}" for row in range(3000)])
    data["g"] = pd.Categorical(data.g, ["c", "a", "b"])
    fit = glm("n ~ many * x + I(u * (g == 'a')) + g + flag:u + ave(u, d)", data, family)
    table = fit.avg_slopes(["g", "flag", "many"], by="k")["estimate"]
    assert table["g"].index.get_level_values(0).unique().tolist() == ["a - c", "b - c"]
    for name, high, low in [("g", "a", "c"), ("flag", True, False), ("many", "m07", "m00")]:
        above, below = (fit.predict(data.assign(**{name: value}), type="response") for value in (high, low))
        label = f"{high} - {low}".upper() if name == "flag" else f"{high} - {low}"
        assert_allclose(table[name][label], (above - below).groupby(data.k).mean(), rtol=1e-9)


def test_steps_are_named():
    fit = ols("y ~ x + cut(u, c(0, 2, 5))", frame())
    with pytest.raises(ModelError, match=r"u has no slope.*cut\(u"):
        fit.avg_slopes("u")
    with pytest.warns(ModelWarning, match="u has no slope"):
        assert fit.avg_slopes().index.tolist() == [("x", "dY/dX")]
    assert_allclose(slope(fit, {"u": [1, 3]})[0, 0], fit.coef().iloc[2])
    assert "leaves out the jumps of floor(u)" in str(ols("y ~ u + floor(u)", frame()).avg_slopes())
    with pytest.raises(ModelError, match="mixes rows"):
        ols("y ~ cumsum(x)", frame()).avg_slopes("x")


def test_an_infinite_slope_is_nan():
    with pytest.warns(ModelWarning, match="infinite or undefined"):
        assert np.isnan(slope(ols("y ~ sqrt(n)", frame()))).all()


def test_aliasing_gives_nan():
    fit = ols("y ~ x + twice + u", frame().assign(twice=lambda data: 2 * data.x))
    assert fit.avg_slopes()["estimate"].isna().tolist() == [True, False, True]
    assert fit.delta_method(["exp(twice)", "exp(u)"])["SE"].isna().tolist() == [True, False]


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_aliasing_is_judged_in_any_unit(unit):
    data = frame().assign(x=lambda data: unit * data.x, twice=lambda data: 2 * data.x)
    assert_allclose(slope(ols("y ~ x + bs(x, 5)", data)), slope(ols("y ~ bs(x, 5)", data)), rtol=1e-8)
    fit = ols("y ~ x + twice + u", data)
    assert fit.avg_slopes()["estimate"].isna().tolist() == [True, False, True]
    table = fit.delta_method(["twice^2", "1e-20 * twice", "1e20 * u", "x + 2 * twice"])
    assert table["Estimate"].isna().tolist() == [True, True, False, False]


def test_the_codes_of_a_factor_are_steps():
    fit = ols("y ~ as.numeric(factor(k))", frame())
    with pytest.raises(ModelError, match="k has no slope"):
        fit.avg_slopes()
    assert_allclose(slope(fit, {"k": [4, 8]})[0, 0], 2 * fit.coef().iloc[1])


def test_follows_the_covariance():
    plain = ols("y ~ x + u", frame().assign(firm=np.arange(120) % 6))
    clustered = plain.robust(cluster="firm")
    for fit in (plain.robust("HC3"), clustered, gls("y ~ x + u", frame())):
        assert_allclose(slope(fit, "x")[0, 1], np.sqrt(fit.vcov().loc["x", "x"]))
    assert_allclose(clustered.avg_slopes("x")[["conf.low", "conf.high"]].iloc[0], clustered.confint().loc["x"])


def test_streams_and_loaded_fits(tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    data, formula = frame(), "z ~ ns(x, 2) + g + factor(k)"
    data.loc[3, "x"] = np.nan
    fit, stream = glm(formula, data, "binomial"), dask.from_pandas(data, npartitions=3)
    expected = slope(fit, by="d", weights="w")
    assert_allclose(slope(glm(formula, stream, "binomial"), by="d", weights="w"), expected, rtol=1e-6)
    fit.save(tmp_path / "fit.json")
    loaded = load(tmp_path / "fit.json")
    assert_allclose(slope(loaded, by="d", weights="w", newdata=stream), expected, rtol=1e-9)
    assert_allclose(slope(loaded, by="d", weights=data.w, newdata=data), expected, rtol=1e-9)
    with pytest.raises(ModelError, match="newdata="):
        loaded.avg_slopes()
    with pytest.raises(DataError, match="by names the column 'gg'"):
        fit.avg_slopes(by="gg")


def test_plots_show_the_estimates():
    pytest.importorskip("matplotlib")
    fit = ols("y ~ x * g", frame())
    for table in (fit.avg_slopes("g"), fit.avg_predictions("g"), fit.delta_method(["x / gb", "exp(x)"])):
        assert_allclose(table.plot().axes[0].containers[0].lines[0].get_xdata(), table.iloc[:, 0])


@pytest.mark.parametrize("unit", [1e-9, 1])
def test_delta_method_against_gradients(unit):
    fit = ols("y ~ x * g + I(x^2)", frame().assign(y=lambda data: unit * data.y))
    b = fit.coef()
    gradients = {
        "(Intercept) + 2 * x:gb": {"(Intercept)": 1, "x:gb": 2},
        "exp(Intercept) - `gb:x`": {"(Intercept)": np.exp(b.iloc[0]), "x:gb": -1},
        "x / I(x**2)": {"x": 1 / b["I(x^2)"], "I(x^2)": -b["x"] / b["I(x^2)"] ** 2},
        "pnorm(dose * x)": {"x": 3 * stats.norm.pdf(3 * b["x"])},
        "mean(c(gb, gc)) + max(x, x - 1)": {"gb": 0.5, "gc": 0.5, "x": 1},
    }
    jacobian = pd.DataFrame(list(gradients.values()), columns=b.index).fillna(0).to_numpy()
    table = fit.delta_method(list(gradients), constants={"dose": 3})
    assert_allclose(table["SE"], np.sqrt(np.diag(jacobian @ fit.vcov().to_numpy() @ jacobian.T)), rtol=1e-10)
    assert_allclose(table["Estimate"].iloc[2], b["x"] / b["I(x^2)"])
    with pytest.raises(FormulaError, match="no coefficient 'gbb'"):
        fit.delta_method("x / gbb")


def test_a_plot_names_the_response_and_its_scale():
    pytest.importorskip("matplotlib")
    table = glm("z ~ x", frame(), "binomial").avg_slopes(type="link")
    assert table.plot().axes[0].get_xlabel() == "Average effect on z, on the scale of the link"


@pytest.mark.parametrize(
    ("expression", "message"),
    [("x = 1", "difference"), ("x == z", "difference"), ("x > 0", "difference"), ("floor(x) + (z > 0)", "steps")],
)
def test_the_delta_method_refuses_what_has_no_gradient(expression, message):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=["y", "x", "z"])
    fit = ols("y ~ x + z + I(x > 0)", data)
    with pytest.raises(ModelError, match=message):
        fit.delta_method(expression)
    assert fit.delta_method("2 * I(x > 0)TRUE")["Estimate"].item() == pytest.approx(2 * fit.coef().iloc[-1])
