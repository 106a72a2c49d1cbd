"""An argument of the wrong kind works or raises our own error, and never a library's."""

import inspect
import sys

import numpy as np
import pandas as pd
import pytest

from olsformula import LinearFit, ModelError, ModelWarning, OlsFormulaError, anova, aov, compare, glm, ols
from tests.checks import close

WRONG = [-1, 2.5, "bogus", [1], {"a": "b"}, np.nan]
REQUIRED = {
    "add1": {"scope": "~ . + w"},
    "delta_method": {"expression": "x / 2"},
    "boot": {"n": 20},
    "emmeans": {"specs": "g"},
    "emtrends": {"specs": "g", "var": "x"},
    "linear_hypothesis": {"hypothesis": "x = 0"},
    "plot": {"which": 1},
    "plot_fit": {"x": "x"},
    "predict": {"interval": "prediction"},
    "step": {"trace": False},
    "stress": {"nsim": 2},
}
ARGUMENTS = [
    (name, parameter.name)
    for name, method in inspect.getmembers(LinearFit, inspect.isfunction)
    for parameter in list(inspect.signature(method).parameters.values())[1:]
    if name[0] != "_" and name != "save" and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
]


def accepted(call, argument, others):
    found = []
    for value in WRONG:
        try:
            str(call(**others | {argument: value}))
            found.append(value)
        except OlsFormulaError:
            pass
    return found


@pytest.mark.parametrize(("method", "argument"), ARGUMENTS)
def test_no_method_takes_nonsense(df, method, argument):
    found = accepted(getattr(ols("y ~ x + g", df), method), argument, REQUIRED.get(method, {}))
    assert "bogus" not in found
    assert np.nan not in found or (method, argument) == ("predict", "weights")


@pytest.mark.parametrize("argument", ["uncertainty", "level", "stars", "terms", "rename", "statistics", "digits"])
def test_nor_does_compare(df, argument):
    assert accepted(lambda **options: compare(ols("y ~ x", df), **options), argument, {}) == []


def test_a_position_is_not_a_coefficient(df):
    with pytest.raises(ModelError, match=r"'\(Intercept\)', 'x'.*name in quotes"):
        ols("y ~ x", df).confint(1)


def test_the_family_in_rs_place_is_named(df):
    with pytest.raises(ModelError, match=r"glm\(formula, data, family='binomial'\)"):
        glm("event ~ x", "binomial", df)


def test_counts_may_be_floats(df):
    fit = ols("y ~ x", df)
    assert fit.simulate(1e1, seed=2.0).equals(fit.simulate(10, seed=2))
    assert str(fit.summary(digits=3.0)) == str(fit.summary(digits=3))


def test_an_argument_without_effect_is_named(df):
    fit = ols("y ~ x", df)
    with pytest.warns(ModelWarning, match="level has no effect"):
        fit.predict(level=0.9)
    with pytest.warns(ModelWarning, match="conf_level has no effect"):
        fit.tidy(conf_level=0.9)
    with pytest.raises(ModelError, match="interval='prediction'"):
        fit.predict(weights=2)


def test_a_labelled_hypothesis_goes_by_its_labels(df):
    fit = ols("y ~ x + z", df)
    close(fit.linear_hypothesis(pd.Series({"z": 2, "x": 1})), fit.linear_hypothesis("x + 2 * z = 0"))


def test_a_plot_without_matplotlib_names_the_extra(df, monkeypatch):
    for module in [name for name in sys.modules if name.startswith("olsformula.report.plots")]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(OlsFormulaError, match=r"matplotlib.*\[plot\]"):
        ols("y ~ x", df).plot()


def test_anova_of_error_strata_points_to_the_summary(df):
    with pytest.raises(ModelError, match=r"each stratum: call its summary\(\)"):
        anova(aov("y ~ x + Error(firm)", df))
