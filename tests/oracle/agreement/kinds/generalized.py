"""Generalised linear models: `glm` beside `glm`.

A fit at the default `epsilon` takes R's very steps, so its printed text is compared too. Where the steps differ on
purpose, both sides iterate until the path no longer matters.
"""

import numpy as np
from scipy.special import expit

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

MODELS = 1500

PROPORTION_RESPONSES = ["won", "won", "won > 0", "verdict", "cbind(hits, trials - hits)", "hits/trials"]
PROPORTION_LINKS = ["logit", "logit", "probit", "probit", "cloglog", "cauchit", "log", "identity"]
COUNT_LINKS = ["log", "log", "log", "sqrt", "identity", "inverse"]
FAMILIES = [
    *[("binomial", PROPORTION_RESPONSES, PROPORTION_LINKS)] * 4,
    ("quasibinomial", PROPORTION_RESPONSES, PROPORTION_LINKS),
    *[("poisson", ["count"], COUNT_LINKS)] * 2,
    ("quasipoisson", ["count", "y"], COUNT_LINKS),
    ("negative.binomial", ["count"], ["log", "sqrt", "identity"]),
    ("gaussian", ["y"], ["identity", "log", "inverse", "sqrt"]),
    ("Gamma", ["y"], ["inverse", "log", "identity", "sqrt"]),
    ("inverse.gaussian", ["y"], ["1/mu^2", "inverse", "log", "identity", "sqrt"]),
]
LINKS_OF_THE_WHOLE_LINE = ("logit", "probit", "cloglog", "cauchit", "log")

OPTIMUM = Probe("c(deviance(fit), fit$null.deviance)", "[fit.deviance(), fit.summary().null_deviance]", 1e-7)
COEFFICIENTS = Probe("coef(summary(fit))[, 1:3]", "fit.summary().coefficients.iloc[:, :3]", 1e-4)
COMPARED = [
    *glm_probes(1e-4),
    Probe('if_refits_converge(anova(fit, test = "F"))', "fit.anova(test='F')", 1e-4),
    Probe(
        'anova(fit, at_optimum(update(fit, . ~ . + extra)), test = "Chisq")',
        "anova(fit, fit.update('. ~ . + extra'), test='Chisq')",
        1e-4,
    ),
]
PRINTED = [
    Probe("fit", "fit"),
    Probe("summary(fit)", "fit.summary()"),
    Probe("summary(fit, correlation = TRUE)", "fit.summary(correlation=True)"),
]


def add_responses(random, frame, signal, link, unit):
    """The means of links that can leave the family's range stay clear of its bounds."""
    is_bounded = link not in LINKS_OF_THE_WHOLE_LINE
    chances = expit(0.4 * signal - 0.6) if is_bounded or link == "log" else expit(1.5 * signal - 0.3)
    means = 6 * np.exp(0.25 * signal) if is_bounded else pick(random, [0.7, 5, 300]) * np.exp(0.6 * signal)
    frame["won"] = random.binomial(1, chances)
    frame["verdict"] = np.where(frame.won, "yes", "no")
    frame["verdict"] = frame.verdict.astype("category")
    frame["trials"] = random.randint(1, pick(random, [4, 30, 1000]), len(frame))
    frame["hits"] = random.binomial(frame.trials, chances)
    frame["count"] = random.poisson(random.gamma(20, means / 20))
    frame["y"] = random.gamma(12, means / 12) * unit


def random_case(seed):
    random = np.random.RandomState(seed)
    name, responses, links = pick(random, FAMILIES)
    response, link = pick(random, responses), pick(random, links)
    rows = random_rows(random)
    frame, signal = random_predictors(random, rows)
    unit = 10.0 ** pick(random, [0, 0, 0, -9, -3, 4, 12]) if response == "y" else 1
    add_responses(random, frame, signal, link, unit)

    call = Call()
    theta = "2.5, " if name == "negative.binomial" else ""
    family = f'{name}({theta}link = "{link}")'
    weights = "trials" if response == "hits/trials" else pick(random, [None] * 5 + ["k", "w", "w0", "survey"])
    if weights:
        call.add_expression("weights", weights)
    has_own_path = (weights and response in ("won", "won > 0", "verdict")) or unit != 1 or name == "inverse.gaussian"
    may_halve = link not in ("logit", "probit", "log") or (link == "log" and "binomial" in name)
    is_tight = has_own_path or may_halve or random.uniform() < 0.2
    if is_tight:
        call.add("epsilon = 1e-14, maxit = 200", "epsilon=1e-14, maxit=200")
    r_family = f"MASS::{family}" if theta else family
    if is_tight and (responses is PROPORTION_RESPONSES or link != "log"):
        r_family = f"from_the_mean({r_family})"
    call.add(f"family = {r_family}", f"family={family!r}")
    side = random_side(random, rows, may_alias=not is_tight)
    if link in LINKS_OF_THE_WHOLE_LINE:
        side += pick(random, [""] * 6 + [" + offset(log(exposure))", " + f - 1"])
        if random.uniform() < 0.1:
            call.add_expression("offset", "size/40")
    call.add_rows_and_coding(random, frame, side)

    probes = [OPTIMUM, COEFFICIENTS, *some_of(random, quick(COMPARED, rows), 4)]
    if not is_tight:
        probes += some_of(random, PRINTED, 1)
    return call.case(seed, frame, f"{response} ~ {side}", "at_optimum(in_any_units(glm({})))", "glm", probes)


listed_difference = glm_difference
