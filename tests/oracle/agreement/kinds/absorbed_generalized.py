"""Generalised linear models with absorbed factors: `glm` beside R's with dummies, and beside fixest's `feglm`."""

import numpy as np

from tests.oracle.agreement.panels import (
    FIXEF,
    FIXEST_ESTIMATES,
    KEPT,
    PANEL_QUESTIONS,
    REFITTED_QUESTIONS,
    SHARED_QUESTIONS,
    Setting,
    asked,
    pick,
    promised,
    shared_difference,
)
from tests.oracle.cases import Case, fitted

MODELS = 400

# The response, the family, and the outcomes that only an infinite effect fits.
FAMILIES = [
    *[("count", "poisson", "0")] * 4,
    *[("hit", "binomial", "0:1")] * 2,
    ("count", "quasipoisson", "0"),
    ("hit", 'binomial(link = "probit")', "0:1"),
    ("cbind(count, misses)", "binomial", "0:1"),
    ("cbind(count, misses)", 'binomial(link = "cloglog")', "0:1"),
    ("size", 'Gamma(link = "log")', "NULL"),
    ("size", "Gamma", "NULL"),
    ("size", 'gaussian(link = "log")', "NULL"),
    ("size", "gaussian", "NULL"),
]
QUESTIONS = [
    ("own(coef(summary(dummies)))[, 2:3]", "fit.summary().coefficients.dropna(how='all').iloc[:, 1:3]"),
    FIXEST_ESTIMATES,
    *SHARED_QUESTIONS,
    *REFITTED_QUESTIONS,
    ("own(coef(summary(dummies)))[, 4]", "fit.tidy().dropna()['p.value']"),
    ("c(logLik(dummies), AIC(dummies, k = 3), BIC(dummies))", "[fit.loglik(), fit.aic(k=3), fit.bic()]"),
    ("with(dummies, c(null.deviance, df.null, deviance))", "fit.glance()[['null.deviance', 'df.null', 'deviance']]"),
    ("c(sigma(dummies), summary(dummies)$dispersion)", "[fit.sigma(), fit.summary().dispersion]"),
    ("deviance(fixed)", "fit.deviance()"),
    *[
        (f"residuals(dummies, '{kind}')", f"fit.residuals('{kind}').WEIGHTED")
        for kind in ("deviance", "pearson", "working")
    ],
    ("weights(dummies, 'working')", "fit.weights('working').WEIGHTED"),
    ("predict(dummies)", "fit.augment()['.fitted'].WEIGHTED"),
    ("fitted(dummies)", "fit.predict(NEW_ROWS, type='response').loc[fit.fitted().WEIGHTED.index]"),
    ("own(anova(dummies, test = 'Chisq'))[-1, 1:5]", "fit.anova(test='Chisq').iloc[1:]"),
    ("own(Anova(dummies))[, 1:2]", "fit.anova(type=2).iloc[:, :2]"),
    (
        "own(drop1(dummies, test = 'F'))[, c('Df', 'Deviance', 'F value')]",
        "fit.drop1(test='F')[['Df', 'Deviance', 'F value']]",
    ),
    (
        "add1(dummies, ~ . + extra + h, test = 'Chisq')$`Pr(>Chi)`",
        "fit.add1('~ . + extra + h', test='Chisq')['Pr(>Chi)']",
    ),
    (
        "anova(dummies, update(dummies, . ~ . + extra), test = 'Chisq')[2, ]",
        "fit.anova(fit.update('. ~ . + extra'), test='Chisq').iloc[1]",
    ),
    (f"exp({FIXEF[0]})", f"np.exp({FIXEF[1]})"),  # an effect near zero has no more decimals than the others
    ("own(Anova(dummies, test = 'F'))[, 2:3]", "fit.anova(type=2, test='F').iloc[:, 1:3]"),
    ("own(anova(dummies, test = 'F'))[-1, 5:6]", "fit.anova(test='F').iloc[1:, 4:]"),
    ("add1(dummies, ~ . + extra, test = 'F')$`F value`", "fit.add1('~ . + extra', test='F')['F value']"),
]
WALD_INTERVALS = ("confint.default(dummies, own_names(), 0.9)", f"fit.confint(list({KEPT}), level=0.9)")
# R counts rows of weight zero in these, and the reference has none.
CRITERIA = [
    ("extractAIC(dummies, k = 3)", "fit.extract_aic(k=3)"),
    ("own(drop1(dummies, k = 4))$AIC", "fit.drop1(k=4)['AIC']"),
    ("deviance(step(dummies, list(lower = ~D), trace = 0, k = 3))", "fit.step(k=3, trace=False).deviance()"),
]


def random_case(seed):
    random = np.random.default_rng(seed)
    response, family, bounds = pick(random, FAMILIES)
    setting = Setting.drawn(random, least_periods=16 if response == "hit" else 7)
    if setting.graph == "long chain":  # R's glm needs many seconds for it
        return random_case(seed + 10**9)
    terms = setting.terms(random) + pick(random, [""] * 5 + [" + offset(log(x2)/20)"])
    formula = f"{response} ~ {terms} | {setting.absorbed}"
    questions = list(QUESTIONS)
    if family.startswith(("poisson", "binomial")):
        questions.append(WALD_INTERVALS)
    if setting.weights != "zeros" and not family.startswith("quasi"):
        questions += CRITERIA
    if family == "poisson":
        questions.append(("mean(fitted(dummies))", "fit.simulate(400, seed=1).WEIGHTED.to_numpy().mean()", 0.1))
    if setting.is_panel:
        questions += PANEL_QUESTIONS
    dummies = setting.dummies_call("glm", f"{response} ~ D + {terms}", f"family = {family}", bounds=bounds)
    tolerance = 1e-12 if setting.suits_dummies else 2.3e-13  # the least that it takes, where glm cannot check it
    fixed = setting.fixest_call("feglm", formula, f"family = {family}", f"glm.tol = {tolerance}", "glm.iter = 100")
    if setting.suits_dummies:
        fixed = f"at_optimum({fixed})"
    ours = setting.our_call("glm", formula, repr(family), "epsilon=1e-13", "maxit=100")
    probes = asked(random, setting, questions, tolerance=1e-4)
    return Case(f"seed {seed}, {setting.graph}", setting.frame, promised(dummies, fixed), ours, probes)


def listed_difference(case, probe, found):
    if not found.startswith("refused") and "Separation:" in str(fitted(case).summary()):
        return "separation is named"
    return shared_difference(case, probe, found)
