"""Negative binomial regression: `glm_nb` beside MASS's `glm.nb`. Their steps differ, so both iterate for long."""

import numpy as np

from tests.oracle.agreement.iterated import (
    Call,
    glm_difference,
    glm_probes,
    pick,
    quick,
    random_predictors,
    random_rows,
    random_side,
    some_of,
)
from tests.oracle.cases import Probe

MODELS = 400

ALWAYS = [
    Probe(
        "c(logLik(fit), fit$theta, se_theta(fit))", "[fit.loglik(), fit.summary().theta, fit.summary().se_theta]", 1e-4
    ),
    Probe("polished_table(fit)[, 1:3]", "fit.summary().coefficients.iloc[:, :3]", 1e-4),
]
COMPARED = [
    *glm_probes(1e-4),
    Probe(
        "anova(at_optimum(update(fit, . ~ . + extra)), fit)[, -c(1, 5)]", "fit.anova(fit.update('. ~ . + extra'))", 1e-4
    ),
]


def random_case(seed):
    random = np.random.RandomState(seed)
    rows = random_rows(random)
    frame, signal = random_predictors(random, rows)
    link, theta = pick(random, ["log"] * 4 + ["sqrt", "identity"]), pick(random, [0.3, 1, 3, 10])
    means = pick(random, [2, 10, 1e3, 1e6]) * np.exp(0.6 * signal) if link == "log" else 30 * np.exp(0.2 * signal)
    frame["count"] = random.poisson(random.gamma(theta, means / theta))

    call = Call()
    call.add(f"link = {link}", f"link={link!r}")
    if weights := pick(random, [None] * 5 + ["k", "w", "w0", "survey"]):
        call.add_expression("weights", weights)
    side = random_side(random, rows, may_alias=True)
    call.add("control = glm.control(1e-10, 100)", "epsilon=1e-12")  # with less, the turns in MASS never end
    if link == "log":
        side += pick(random, [""] * 3 + [" + offset(log(exposure))", " + f - 1"])
    else:
        call.add("mustart = 30 + 0 * k", None)  # without which R often finds no valid step
    call.add_rows_and_coding(random, frame, side)
    probes = [*ALWAYS, *some_of(random, quick(COMPARED, rows), 4)]
    return call.case(seed, frame, f"count ~ {side}", "library(MASS); at_optimum(glm.nb({}))", "glm_nb", probes)


listed_difference = glm_difference
