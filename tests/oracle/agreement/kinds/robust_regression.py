"""M-estimation: `rlm` at its defaults beside MASS's `rlm` with a small `acc`."""

import re

import numpy as np

from tests.oracle.agreement.iterated import (
    Call,
    coefficient_probes,
    is_imprecision_near_zero,
    pick,
    quick,
    random_predictors,
    random_rows,
    random_side,
    sandwich_probes,
    some_of,
)
from tests.oracle.cases import Probe, fitted

MODELS = 400

CLOSE = 1e-5
ALWAYS = [
    Probe("coef(summary(fit))", "fit.summary().coefficients", CLOSE),
    Probe("c(fit$s, summary(fit)$stddev)", "[fit.sigma(), fit.summary().stddev]", CLOSE),
]
PAIRS = {
    "naresid(fit$na.action, fit$w)": "fit.weights('robustness')",
    "cbind(fit$fitted.values, fit$residuals, fit$w)": "fit.augment().iloc[:, -3:].dropna()",
    'residuals(fit, "partial")': "fit.residuals('partial')",
    "c(nobs(fit), summary(fit)$df[2])": "[fit.nobs(), fit.df_residual()]",
    "glance(fit)[c('sigma', 'converged', 'nobs')]": "fit.glance()[['sigma', 'converged', 'nobs']]",
    "tidy(fit)[2:4]": "fit.tidy().iloc[:, 1:4]",
    "model.matrix(fit)": "fit.model_matrix()",
    "summary(fit, correlation = TRUE)$correlation": "fit.summary(correlation=True).correlation",
    "coef(fit) + sqrt(diag(vcov(fit))) %o% qt(c(0.05, 0.95), summary(fit)$df[2])": "fit.confint(level=0.9)",
    "head(Anova(fit)$F, -1)": "fit.anova(type=2)['F'].iloc[:-1]",
    "coef(settled(update(fit, . ~ . + extra)))": "fit.update('. ~ . + extra').coef()",
    "coef(summary(settled(update(fit, . ~ . + extra))))['extra', 3]^2": (
        "anova(fit, fit.update('. ~ . + extra'))['F'].iloc[1]"
    ),
}
COMPARED = [*(Probe(r, py, CLOSE) for r, py in PAIRS.items()), *coefficient_probes(CLOSE)]


def random_case(seed):
    random = np.random.RandomState(seed)
    rows = random_rows(random)
    frame, signal = random_predictors(random, rows)
    frame["f"] = frame.f.cat.remove_unused_categories()  # which MASS would keep, and then refuse
    errors = random.standard_t(pick(random, [1, 2, 5, 50]), rows)
    errors[random.uniform(size=rows) < pick(random, [0, 0.05, 0.15])] += pick(random, [8, 1e3])
    frame["y"] = (pick(random, [0, 3, 1e4]) + 2 * signal + errors) * 10.0 ** pick(random, [0, 0, 0, -9, -3, 4, 12])

    call = Call()
    psi, r_name, constants = pick(random, [("huber", "k", [0.7, 2]), ("bisquare", "c", [3.5, 6])])
    call.add(f"psi = MASS::psi.{psi}, acc = 1e-12, maxit = 3000", f"psi={psi!r}")
    if random.uniform() < 0.3:
        constant = pick(random, constants)
        call.add(f"{r_name} = {constant}", f"k={constant}")
    weights = pick(random, [None] * 5 + ["k", "w", "w0", "survey"])
    if weights:
        call.add_expression("weights", weights)
    if weights == "w0":
        frame.loc[frame.w0 == 0, "w0"] = np.nan  # MASS counts rows of weight 0 in its scale, so it does not see them
    side = random_side(random, rows, may_alias=False)  # MASS refuses a singular design
    side += pick(random, [""] * 6 + [" + offset(y * exposure / 9)", " + f - 1"])
    call.add_rows_and_coding(random, frame, side)
    compared = COMPARED if weights else [*COMPARED, *sandwich_probes(CLOSE)]  # with weights they differ on purpose
    probes = [*ALWAYS, *some_of(random, quick(compared, rows), 4)]
    return call.case(seed, frame, f"y ~ {side}", "library(MASS); settled(rlm({}))", "rlm", probes)


def listed_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference, if one does."""
    if found.startswith("refused: a sandwich has no value here"):
        return "no sandwich where all the rows of a coefficient are discounted"
    if re.search("HC[234]", probe.py) and "R has [nan" in found:
        basis = np.linalg.qr(fitted(case).model_matrix()).Q
        if np.isclose((basis**2).sum(axis=1), 1).any():
            return "a row with leverage 1 adds nothing"
    if is_imprecision_near_zero(case, probe, found):
        return "iterations give values near zero fewer digits"
    if "psi='huber'" in case.py and not found.startswith("refused") and _has_many_solutions(fitted(case)):
        return "Huber's estimate is not unique"
    return None


def _has_many_solutions(fit):
    """Whether the fit solves Huber's equations, and its rows of full weight leave a coefficient free."""
    x, discounts = fit.model_matrix().to_numpy(), fit.weights("robustness").dropna().to_numpy()
    x = x / np.linalg.norm(x, axis=0)
    return fit.summary().converged and np.linalg.matrix_rank(x[discounts == 1]) < x.shape[1]
