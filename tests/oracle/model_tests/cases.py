"""Satterthwaite's df for gls, Wald tests between fits, and information criteria.

To record R's answers: python -m tests.oracle.model_tests.cases
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")


def clustered_rows(seed=0, clusters=12, size=6, kept=0.85):
    random = np.random.default_rng(seed)
    g, t = np.divmod(np.arange(clusters * size), size)
    x = random.uniform(1, 4, len(g))
    noise = random.normal(size=clusters)[g] + random.normal(size=len(g)) * np.sqrt(x) * 0.7
    frame = pd.DataFrame({"g": g, "t": t, "x": x, "z": random.normal(size=len(g)), "y": 10 + 2 * x + noise})
    frame["a"], frame["b"] = np.array(list("pqr"))[g % 3], np.array(list("uv"))[t % 2]
    frame["count"] = random.poisson(np.exp(0.4 * x + 0.2 * noise))
    return frame[random.uniform(size=len(g)) < kept].reset_index(drop=True)


STRUCTURES = [
    ("corCompSymm(form = ~ 1 | g)", None),
    ("corAR1(form = ~ t | g)", None),
    ("corAR1()", None),
    (None, "varIdent(form = ~ 1 | a)"),
    (None, "varPower(form = ~ x)"),
    (None, "varExp(form = ~ x | b)"),
    ("corCompSymm(form = ~ 1 | g)", "varFixed(~ x)"),
    ("corCompSymm(form = ~ 1 | g)", "varIdent(form = ~ 1 | b)"),
    ("corAR1(form = ~ t | g)", "varComb(varIdent(form = ~ 1 | b), varPower(form = ~ x))"),
]


def _gls_case(seed, correlation, weights):
    """emmeans differentiates nlme's rough Hessian, which leaves two or three digits."""
    probes = [
        Probe("summary(emmeans(fit, 'a', data = df))$df", "fit.emmeans('a')['df']", 0.02),
        Probe("summary(pairs(emmeans(fit, 'b', data = df)))$df", "fit.emmeans('b', pairwise=True)['df']", 0.02),
    ]
    r = f"gls(y ~ a + b + x, df, correlation = {correlation or 'NULL'}, weights = {weights or 'NULL'})"
    py = f"gls('y ~ a + b + x', df, {correlation!r}, {weights!r})"
    return Case(f"{correlation} {weights}", clustered_rows(seed), r, py, probes)


def _wald_case(formulas, kind="HC3", family=None, test="F", same_in_r=None):
    """`same_in_r` spans the same models with terms that are nested by name, as waldtest needs."""
    r_call = f"glm({{}}, {family}, df, epsilon = 1e-13)" if family else "lm({}, df)"
    py_call = f"glm({{!r}}, df, {family!r}, epsilon=1e-13)" if family else "ols({!r}, df)"
    r_fits = ", ".join(map(r_call.format, same_in_r or formulas))
    py_fits = ", ".join(f"{py_call.format(formula)}.robust({kind!r})" for formula in formulas)
    r = f"waldtest({r_fits}, vcov = function(m) vcovHC(m, {kind!r}), test = {test!r})"
    return Case(
        f"{formulas} {family}", clustered_rows(), r, f"anova({py_fits}, test={test!r})", [Probe("fit", "fit", 1e-6)]
    )


GLS = [_gls_case(seed, *structure) for seed, structure in enumerate(STRUCTURES)]
WALD = [
    _wald_case(["y ~ 1", "y ~ x", "y ~ x + a * b"]),
    _wald_case(["y ~ x + a", "y ~ x"], "HC1", test="Chisq"),
    _wald_case(["y ~ x", "y ~ poly(x, 3)"], same_in_r=["y ~ x", "y ~ x + I(x^2) + I(x^3)"]),
    _wald_case(["y ~ I(a == 'p')", "y ~ a"], same_in_r=["y ~ I(a == 'p')", "y ~ I(a == 'p') + I(a == 'q')"]),
    _wald_case(["y ~ offset(2 * x)", "y ~ x + z"], same_in_r=["I(y - 2 * x) ~ 1", "I(y - 2 * x) ~ x + z"]),
    _wald_case(["y ~ 0 + x", "y ~ z + x + I(x + z)"], same_in_r=["y ~ 0 + x", "y ~ 0 + x + z + I(x^0)"]),
    _wald_case(["count ~ x", "count ~ x + a"], "HC0", "poisson"),
    _wald_case(
        ["count ~ I(x + z)", "count ~ x + z"], "HC0", "poisson", "Chisq", ["count ~ I(x + z)", "count ~ I(x + z) + z"]
    ),
]
_ESTIMATES = "fit._model.estimates(fit._model.covariance_of_means())"
RANDOM_INTERCEPTS = [
    Case(
        method,
        clustered_rows(3, kept=0.7),
        f"lmerTest::lmer(y ~ a + b + x + (1 | g), df, REML = {method!r} == 'REML')",
        f"gls('y ~ a + b + x', df, 'corCompSymm(form = ~ 1 | g)', method={method!r})",
        [
            Probe("coef(summary(fit))[, 'df']", f"{_ESTIMATES}.coefficients.df", 1e-4),
            Probe("lmerTest::contest(fit, diag(5)[2:5, ])$DenDF", f"{_ESTIMATES}.overall_test().dendf", 1e-4),
        ],
    )
    for method in ("REML", "ML")
]
CRITERIA = [
    Case(
        name,
        clustered_rows(),
        f"{name}(lm(count ~ x, df), glm(count ~ a, poisson, df), gls(count ~ x, df, corAR1(), method = 'ML'){k})",
        f"{name.lower()}(ols('count ~ x', df), glm('count ~ a', df, 'poisson'), "
        f"gls('count ~ x', df, 'corAR1()', method='ML'){k})",
        [Probe("fit", "fit", 1e-7)],
    )
    for name, k in [("AIC", ""), ("BIC", ""), ("AIC", ", k=3")]
]


def answers_to(case):
    return zip(case.probes, json.loads(ANSWERS.read_text())[case.r], strict=True)


if __name__ == "__main__":
    cases = GLS + RANDOM_INTERCEPTS + WALD + CRITERIA
    answers = ask_r(cases, steady_only=False)["answers"]
    ANSWERS.write_text(json.dumps({case.r: each for case, each in zip(cases, answers)}, indent=1) + "\n")
