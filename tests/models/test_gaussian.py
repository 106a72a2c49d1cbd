"""`glm(family="gaussian")` is `ols` in every method that they share.

As in R, some are defined otherwise for a glm: profile intervals and robust tests take the normal distribution's
quantiles, and the criterion of `step` has another constant. Those are held to `ols` through their definitions.
"""

import numpy as np
import pandas as pd
import pytest
import scipy

from olsformula import glm, ols
from tests.checks import close

FORMULAS = ["y ~ x + z + g", "y ~ x * g + z", "y ~ 0 + g + x + z", "y ~ x + twice + z + g", "y ~ poly(z, 2) + g + x"]


@pytest.fixture(scope="module", params=range(6))
def pair(request):
    seed, rows = request.param, 60
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 5)), columns=["x", "z", "o", "e", "extra"])
    frame["g"], frame["firm"] = np.resize(["a", "b", "c"], rows), np.arange(rows) // 5
    frame["w"], frame["twice"] = random.uniform(0.5, 3, rows), 2 * frame["x"]
    frame["y"] = (frame["x"] + (frame["g"] == "b") + frame["e"]) * 10.0 ** random.integers(-3, 4)
    options = {"na_action": ["omit", "exclude"][seed % 2]}
    if seed % 3:
        options["weights"] = "w"
    if seed % 3 == 2:
        frame.loc[[3, 17, 40], "w"] = 0.0
    if seed % 4 >= 2:
        options["offset"] = "o"
    if seed >= 3:
        frame.loc[[5, 22], "x"] = np.nan
    formula = FORMULAS[seed % len(FORMULAS)]
    return glm(formula, frame, **options), ols(formula, frame, **options), frame


def numbers(result):
    return result.select_dtypes("number") if isinstance(result, pd.DataFrame) else result


SHARED = {
    **{
        name: lambda fit, name=name: getattr(fit, name)()
        for name in (
            *("coef", "vcov", "fitted", "deviance", "sigma", "nobs", "df_residual", "loglik", "aic", "bic", "tidy"),
            *("hatvalues", "rstandard", "rstudent", "cooks_distance", "dffits", "dfbeta", "dfbetas", "covratio"),
            *("model_matrix", "model_frame", "predict"),
        )
    },
    **{kind: lambda fit, kind=kind: fit.residuals(kind) for kind in ("response", "working", "pearson", "deviance")},
    **{kind: lambda fit, kind=kind: fit.vcov(kind) for kind in ("HC0", "HC1", "HC2", "HC3")},
    "clusters": lambda fit: fit.vcov("HC1", cluster="firm"),
    "simulate": lambda fit: fit.simulate(2, seed=1),
    "hypothesis": lambda fit: fit.linear_hypothesis("x = 0.5", test="F")[["F", "Pr(>F)"]],
    "means": lambda fit: fit.emmeans("g").iloc[:, :3],
    "type 2": lambda fit: fit.anova(type=2, test="F"),
    "nested": lambda fit: fit.update(". ~ . - g").anova(fit),
    "drop1": lambda fit: fit.drop1(test="F")[["Df", "F value", "Pr(>F)"]],
    "drop1 by likelihood": lambda fit: fit.drop1(test="Chisq")["Pr(>Chi)"],
    "add1": lambda fit: fit.add1("~ . + extra", test="F")[["Df", "F value", "Pr(>F)"]],
    "differences of AIC": lambda fit: np.diff(fit.drop1()["AIC"]),
    "step": lambda fit: fit.step("~ . + extra", trace=False).coef(),
}


@pytest.mark.parametrize("method", SHARED)
def test_shared_methods_agree(pair, method):
    general, linear, _ = pair
    close(numbers(SHARED[method](general)), numbers(SHARED[method](linear)), 1e-7)


def test_predictions_for_new_rows_agree(pair):
    general, linear, frame = pair
    close(*(fit.predict(frame.head(5), se_fit=True)[["fit", "se.fit"]] for fit in (general, linear)), 1e-7)


def test_sequential_tests_agree(pair):
    general, linear, _ = pair
    expected = linear.anova().iloc[:-1]
    close(general.anova().loc[expected.index, ["Df", "Deviance", "F"]], expected[["Df", "Sum Sq", "F value"]], 1e-7)


def test_type_3_tests_and_inflation_agree(pair):
    general, linear, _ = pair
    if linear.coef().notna().all():
        table = general.anova(type=3, test="F")
        close(table, linear.anova(type=3).loc[table.index], 1e-7)
    close(*(numbers(fit.update(". ~ x + z + g + 1").vif()) for fit in (general, linear)), 1e-7)


def test_profile_intervals_are_those_of_a_known_variance(pair):
    general, linear, _ = pair
    margins = scipy.stats.norm.ppf(0.975) * np.sqrt(np.diag(linear.vcov()))
    close(general.confint(), np.column_stack([linear.coef() - margins, linear.coef() + margins]), 1e-7)
