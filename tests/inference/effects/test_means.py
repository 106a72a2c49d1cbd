import json
import pickle
from functools import partial
from operator import methodcaller

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from olsformula import ModelError, ModelWarning, examples, glm, load, ols
from tests.oracle.cases import difference, fitted
from tests.oracle.means.cases import ANSWERS, CASES, WEIGHTS, trial

RECORDED = json.loads(ANSWERS.read_text())["answers"]


@pytest.mark.parametrize(("case", "answers"), list(zip(CASES, RECORDED)), ids=[case.name for case in CASES])
def test_agrees_with_emmeans(case, answers):
    fit = fitted(case)
    found = [
        (probe.py, difference(case, probe, answer, fit)) for probe, answer in zip(case.probes, answers, strict=True)
    ]
    assert [(code, text) for code, text in found if text] == []


def test_marginal_means_of_an_empty_cell_are_nan(df):
    fit = ols("y ~ g * event", df, subset="!(g == 'a' & event)")
    with pytest.warns(ModelWarning, match="cannot determine"):
        assert fit.emmeans("g")["emmean"].isna().tolist() == [True, False, False]


@pytest.mark.parametrize("column", ["gappy", "number"])
def test_the_missing_level_has_a_mean(column):
    data = trial().assign(number=lambda frame: frame.dose.where(frame.dose < 4))
    fit = ols(f"y ~ addNA({column})", data)
    groups = data.groupby(column, dropna=False).y.mean()
    assert_allclose(fit.emmeans(column)["emmean"], groups)
    assert_allclose(fit.emmeans("1")["emmean"], groups.mean())
    assert_allclose(fit.emmeans("1", weights="proportional")["emmean"], data.y.mean())


@pytest.mark.parametrize(
    ("response", "forward", "back"),
    [
        ("1/y", lambda y: 1 / y, lambda m: 1 / m),
        ("I(-100/y)", lambda y: -100 / y, lambda m: -100 / m),
        ("1/sqrt(y)", lambda y: y**-0.5, lambda m: m**-2),
        ("I(y^(1/3))", np.cbrt, lambda m: m**3),
        ("2 * sqrt(y + 0.5)", lambda y: 2 * np.sqrt(y + 0.5), lambda m: m * m / 4 - 0.5),
        ("log(y, 3)", lambda y: np.log(y) / np.log(3), lambda m: 3**m),
        ("asin(sqrt(y))", lambda y: np.arcsin(np.sqrt(y)), lambda m: np.sin(m) ** 2),
        ("qlogis(y)", lambda y: np.log(y / (1 - y)), lambda m: 1 / (1 + np.exp(-m))),
    ],
)
def test_a_transformed_response_is_carried_back(response, forward, back):
    data = trial().assign(y=lambda frame: frame.share)
    linear = ols("t ~ a", data.assign(t=forward(data.y))).emmeans("a")
    means = ols(f"{response} ~ a", data).emmeans("a", type="response")
    slopes = (back(linear.emmean + 1e-6) - back(linear.emmean - 1e-6)) / 2e-6
    assert_allclose(means["response"], back(linear.emmean))
    assert_allclose(means["SE"], slopes.abs() * linear.SE, rtol=1e-6)
    assert_allclose(means.iloc[:, -2:], np.sort(back(linear.iloc[:, -2:].to_numpy())))


def test_an_interval_across_a_pole_is_unbounded():
    data = trial(6).assign(y=[1, 50, 60, 70, 80, 90])
    assert ols("1/y ~ x", data).emmeans("1", type="response")["upper.CL"].item() == np.inf


QUESTIONS = [
    *(lambda fit, weights=weights: fit.emmeans("c", weights=weights) for weights in WEIGHTS),
    lambda fit: fit.emmeans("a", type="response").pairs(),
    lambda fit: fit.emtrends("a", "x").cld(),
]


@pytest.mark.parametrize("formula", ["k ~ a * log(x) + b + c", "k ~ a + unit + c + x"])
def test_streams_and_saved_fits_give_the_same_means(formula, tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    fit = glm(formula, trial(), "poisson")
    fit.save(tmp_path / "fit.json")
    streamed = glm(formula, dask.from_pandas(trial(), npartitions=2), "poisson")
    for other in (load(tmp_path / "fit.json"), streamed):
        for ask in QUESTIONS:
            assert_frame_equal(ask(other), ask(fit), rtol=1e-6)


def test_a_table_pickles_with_its_methods():
    fit = ols("log(y) ~ a + twice(x)", trial(), env={"twice": lambda x: 2 * x})
    means = fit.emmeans("a", type="response")
    assert str(pickle.loads(pickle.dumps(means)).pairs()) == str(means.pairs())


def test_plots_draw_the_estimates_on_their_scale():
    pytest.importorskip("matplotlib")
    ratios = ols("log(y) ~ a", trial()).emmeans("a", type="response").pairs()
    ax = ratios.plot().axes[0]
    assert_allclose(ax.containers[0].lines[0].get_xdata().astype(float), ratios["ratio"])
    assert ax.get_xscale() == "log"


def test_plots_show_the_letters():
    pytest.importorskip("matplotlib")
    table = ols("y ~ a", trial()).emmeans("a").cld(letters="abcd")
    labels = [label.get_text() for label in table.plot().axes[0].get_yticklabels()]
    assert labels == [f"{level} ({group.strip()})" for level, group in table[".group"].items()]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.emmeans("a").contrast({"z": [1, -1]}), "needs 4 coefficients"),
        (lambda fit: fit.emmeans("a").contrast("trt.vs.ctrl", ref="z"), "label of a level"),
        (lambda fit: fit.emmeans("a").contrast("poly", ref="p"), "no other method"),
        (lambda fit: fit.emmeans("a").pairs(adjust="best"), "adjust must be"),
        (lambda fit: fit.emmeans("a").pairs(by="x"), "by must be"),
        (lambda fit: fit.emmeans("x").pairs(), "nothing to compare"),
        (lambda fit: fit.emtrends("x", "a"), "numeric column"),
    ],
)
def test_slips_are_named(ask, message):
    with pytest.raises(ModelError, match=message):
        ask(ols("y ~ a + x", trial()))


@pytest.mark.parametrize(
    ("response", "forward", "back"),
    [
        ("scale(y, center = FALSE)", np.positive, np.positive),
        ("scale(y, 3, 2)", np.positive, np.positive),
        ("scale(log(y))", np.log, np.exp),
        ("log(sqrt(y))", np.log, np.exp),
        ("log(y) / 2", np.log, np.exp),
        ("sqrt(log(y) + 5)", lambda y: np.sqrt(np.log(y) + 5), lambda mean: np.exp(mean**2 - 5)),
    ],
)
def test_every_layer_of_a_transformation_is_undone(response, forward, back):
    data = trial()
    fit = ols(f"{response} ~ a", data)
    expected = back(forward(data.y).groupby(data.a).mean())
    assert_allclose(fit.emmeans("a", type="response")["response"], expected)


def test_a_loaded_fit_says_that_it_cannot_undo_scale(tmp_path):
    ols("scale(y) ~ a", trial()).save(tmp_path / "fit.json")
    assert "no transformation done" in repr(load(tmp_path / "fit.json").emmeans("a", type="response"))


def test_a_response_centred_on_another_mean_is_undone():
    fit = ols("scale(y, center = mean(x)) ~ a", trial())
    means = fit.emmeans("a", type="response")
    assert_allclose(means["response"], trial().groupby("a").y.mean())


def test_the_mean_of_a_covariate_prints_short():
    fit = ols("y ~ x", trial())
    assert " 3.333333 " in repr(fit.emmeans("x", at={"x": 10 / 3}))
    assert " 3.000000001 " in repr(fit.emmeans("x", at={"x": [3.000000001, 3.000000002]}))


def test_bare_coefficients_are_told_to_take_a_label():
    with pytest.raises(ModelError, match="Give a dict"):
        ols("y ~ b", trial()).emmeans("b").contrast([1, -1, 0])


def test_a_plot_of_letters_explains_them():
    text_class = pytest.importorskip("matplotlib.text").Text

    figure = ols("y ~ a", trial()).emmeans("a").cld().plot()
    assert any("share a symbol" in text.get_text() for text in figure.findobj(text_class))


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_values_of_a_date_may_be_text(zone):
    plants = examples.plants().assign(day=pd.date_range("2021-03-01", periods=120, tz=zone))
    fit = ols("weight ~ soil * (day + I(as.numeric(day - mean(day))^2))", plants)
    written = ["2021-03-15", "2021-05-01"]
    days = list(pd.DatetimeIndex(written, tz=zone))
    for ask in (
        lambda given: fit.emtrends("soil | day", "day", at={"day": given}),
        lambda given: fit.avg_slopes({"day": given}),
        lambda given: fit.avg_predictions({"day": given}),
    ):
        assert str(ask(written)) == str(ask(days))


def test_a_contrast_that_the_model_fixes_at_zero_has_an_interval_of_that_point():
    differences = ols("weight ~ light + soil", examples.plants()).emtrends("soil", "light").pairs().confint()
    assert not differences.drop(columns="df").to_numpy().any()


@pytest.mark.parametrize(("origin", "printed"), [(10, "10.1"), (1000, "1000.1"), (100000, "100000.1")])
def test_printed_means_have_the_digits_that_their_errors_call_for(origin, printed):
    data = {"g": ["a", "a", "b", "b"], "y": origin + np.array([-0.1, 0.3, 4.9, 5.3])}
    assert str(ols("y ~ g", data).emmeans("g")).splitlines()[1].split()[:2] == ["a", printed]


@pytest.mark.parametrize("weights", ["equal", "proportional"])
def test_effects_that_the_model_fixes_at_zero_get_no_test_of_rounding_errors(weights):
    effects = ols("y ~ b + c * log(x)", trial()).emtrends("b", "x", weights=weights).contrast("eff")
    assert not effects[["estimate", "SE"]].to_numpy().any()
    assert effects["p.value"].isna().all()


@pytest.mark.parametrize(
    "fit_to", [partial(glm, "sqrt(y) ~ a", family='Gamma("log")'), partial(ols, "log(sqrt(y)) ~ a")]
)
def test_contrasts_on_the_logarithm_of_a_power_are_ratios_of_the_means(fit_to):
    means = fit_to(trial()).emmeans("a", type="response")
    assert_allclose(means.pairs()["ratio"][:3], means["response"].iloc[0] / means["response"][1:])


@pytest.mark.parametrize(
    "ask", [methodcaller("emmeans", "c"), *map(methodcaller, ["tukey_hsd", "avg_slopes", "regsubsets", "boot"])]
)
def test_a_perfect_fit_warns(ask):
    fit = ols("I(12 + 0.7 * x) ~ x + c", trial())
    with pytest.warns(ModelWarning, match="perfect fit"):
        ask(fit)


def test_an_empty_list_of_values_is_refused():
    with pytest.raises(ModelError, match="values of x must be a list of one or more"):
        ols("y ~ a + x", trial()).emmeans("a", at={"x": []})


@pytest.mark.parametrize("weights", ["proportional", "outer", "cells", "flat"])
def test_weights_do_not_matter_where_nothing_is_averaged(df, weights):
    fit = ols("y ~ g + event", df, subset="!(g == 'a' & event)")
    cells = pd.DataFrame({"g": list("abcabc"), "event": [False] * 3 + [True] * 3})
    assert_allclose(fit.emmeans("g * event", weights=weights)["emmean"], fit.predict(cells))


@pytest.mark.parametrize(("error", "shown"), [(0.256, "1000.8"), (0.257, "1001")])
def test_a_mean_is_printed_to_the_digits_of_emmeans(error, shown):
    frame = pd.DataFrame({"y": [1000.8 - error, 1000.8 + error]})
    assert str(ols("y ~ 1", frame).emmeans("1")).splitlines()[1].split()[1] == shown
