"""Random models on which a search once ended in the wrong place."""

import numpy as np
import pytest

from olsformula import ModelWarning, glm, gls, rlm
from tests.checks import close
from tests.oracle.agreement.kinds import correlated, generalized, robust_regression


def test_the_bisquare_ends_where_plain_reweighting_does():
    frame = robust_regression.random_case(48).frame
    fit = rlm("y ~ x1 + f + day", frame, "bisquare", k=6, weights="survey")
    root = np.sqrt(frame["survey"].to_numpy())
    x, y = fit.model_matrix().to_numpy() * root[:, None], frame["y"].to_numpy() * root
    discount_roots = np.ones(len(y))
    for _ in range(200):
        residuals = y - x @ np.linalg.lstsq(x * discount_roots[:, None], y * discount_roots, rcond=None)[0]
        scale = np.median(np.abs(residuals)) / 0.6745
        discount_roots = np.maximum(1 - (residuals / (6 * scale)) ** 2, 0)
    close(fit.sigma(), scale, 1e-6)


def test_a_variance_of_the_fitted_values_is_that_of_the_final_ones():
    frame = correlated.random_case(97).frame.query("size > 2")
    fit = gls("y ~ x1 + b + x2 * g", frame, "corAR1(form = ~ 1 | unit)", "varPower()")
    held = fit.update(data=frame.assign(mean=fit.fitted()), weights="varPower(form = ~ mean)")
    assert fit.loglik() == pytest.approx(held.loglik(), abs=1e-5)


def test_strata_of_variance_are_not_reordered_by_time(df):
    df = df.assign(unit=np.arange(len(df)) // 4, time=-np.arange(len(df)), kind=np.arange(len(df)) % 2)
    fit = gls("y ~ x", df, "corAR1(form = ~ time | unit)", "varIdent(form = ~ 1 | kind)")
    ratios = fit.summary().structure["varIdent"]
    assert (ratios.index[0], ratios.iloc[0]) == ("0", 1)


def test_a_profile_starts_from_means_that_are_pressed_against_a_bound():
    formula, family = "won ~ x1 + factor(k) + I(x1^2) + x2", "quasibinomial(identity)"
    frame = generalized.random_case(199).frame
    with pytest.warns(ModelWarning, match="on the edge"):
        usual, pressed = (glm(formula, frame, family, weights="k", epsilon=each, maxit=200) for each in (1e-8, 1e-14))
    close(pressed.confint("x2"), usual.confint("x2"), 1e-3)


def test_variances_that_differ_by_many_orders_reach_the_maximum_that_nlme_finds():
    frame = correlated.random_case(100411).frame
    variance = "varExp(0.1, form = ~ x2 | g)"
    fit = gls("y ~ x1 + factor(k) + o + f - 1", frame, "corAR1(form = ~ 1 | unit)", variance, method="ML")
    assert fit.loglik() == pytest.approx(740.07790802145, abs=1e-8)


def test_one_outlier_does_not_cost_its_group_all_its_weight():
    frame = robust_regression.random_case(100253).frame
    fit = rlm("y ~ x1 + f * b - 1", frame, "bisquare")
    close([fit.sigma(), fit.coef()["fhi:bTRUE"]], [1.265913e-09, 1.089838e-10], 1e-5)  # from MASS
