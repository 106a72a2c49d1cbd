"""Slopes alone, far from zero, give the fit with dummies or are refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from olsformula import FormulaError, glm, ols


@pytest.fixture
def panel():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, 3)), columns=["x", "t", "u"])
    frame["unit"] = random.integers(15, size=200)
    frame["region"] = frame.unit % 5
    frame["shift"] = random.integers(3, size=200)
    return frame.assign(y=frame.x + frame.t * frame.region + random.normal(size=200))


def assert_same_fit(fit, with_dummies):
    assert fit.df_residual() == with_dummies.df_residual()
    assert_allclose(fit.summary().coefficients.loc["x"], with_dummies.summary().coefficients.loc["x"], rtol=1e-6)


@pytest.mark.parametrize("origin", [2e5, -1e7, 1e9])
@pytest.mark.parametrize("absorbed", ["unit + region[[t]]", "unit + shift[[t]]", "unit[[t]] + region"])
def test_distant_slopes_beside_intercepts_are_refused(panel, absorbed, origin):
    with pytest.raises(FormulaError, match=r"t varies too little.*Write \w+\[t\]"):
        ols(f"y ~ x | {absorbed}", panel.assign(t=panel.t + origin))


def test_they_are_refused_in_a_glm_and_if_only_one_level_is_distant(panel):
    with pytest.raises(FormulaError, match="t varies too little"):
        glm("y ~ x | unit + region[[t]]", panel.assign(t=panel.t + 1e6 * (panel.region == 2)), "gaussian")


def test_two_distant_variables_are_refused(panel):
    with pytest.raises(FormulaError, match="u varies too little"):
        ols("y ~ x | region[[t, u]]", panel.assign(t=panel.t + 1e7, u=panel.u + 1e7))


@pytest.mark.parametrize(("absorbed", "origin"), [("region[[t]]", 7e4), ("region[t]", 1e7)])
def test_a_nearer_origin_and_the_suggested_formula_give_the_fit_with_dummies(panel, absorbed, origin):
    fit = ols(f"y ~ x | unit + {absorbed}", panel.assign(t=panel.t + origin))
    assert_same_fit(fit, ols("y ~ x + factor(unit) + factor(region):t", panel))


@pytest.mark.parametrize("spread", [0, 1e-7])
def test_a_level_that_hardly_varies_is_harmless_in_a_crossed_factor(panel, spread):
    panel["t"] = panel.t.mask(panel["shift"] == 0, 2000.1 + spread * panel.t)
    assert_same_fit(ols("y ~ x | unit + shift[[t]]", panel), ols("y ~ x + factor(unit) + factor(shift):t", panel))


def test_a_variable_that_is_constant_in_each_level_is_redundant(panel):
    fit = ols("y ~ x | unit + region[[t]]", panel.assign(t=1e6 + panel.region / 7))
    assert_same_fit(fit, ols("y ~ x + factor(unit)", panel))
