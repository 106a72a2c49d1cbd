"""Least squares with absorbed factors: `ols` beside `lm` with dummies, and beside fixest's `feols`."""

import re

import numpy as np

from tests.oracle.agreement.panels import (
    EVENT_STUDY,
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
from tests.oracle.cases import Case

MODELS = 800

QUESTIONS = [
    ("own(coef(summary(dummies)))", "fit.summary().coefficients.dropna(how='all')"),
    FIXEST_ESTIMATES,
    *SHARED_QUESTIONS,
    *REFITTED_QUESTIONS,
    ("confint(dummies, own_names(), 0.9)", f"fit.confint(list({KEPT}), level=0.9)"),
    (
        "confint(dummies, own_names(), 0.8)",
        "fit.tidy(conf_int=True, conf_level=0.8).dropna(subset='estimate').iloc[:, -2:]",
    ),
    ("c(logLik(dummies), AIC(dummies, k = 3), BIC(dummies))", "[fit.loglik(), fit.aic(k=3), fit.bic()]"),
    ("c(sigma(dummies), sqrt(deviance(dummies)))", "[fit.sigma(), np.sqrt(fit.deviance())]"),
    (
        "1 - deviance(dummies) / deviance(update(dummies, . ~ 1, offset = offsets(dummies)))",
        "fit.summary().r_squared",
    ),
    ("wald_f(dummies, vcov(dummies), setdiff(own_names(), '(Intercept)'))", "fit.glance()['statistic']"),
    ("r2(fixed, c('r2', 'wr2'))", "fit.glance()[['r.squared', 'within.r.squared']]"),
    ("r2(counted_alike(), 'ar2')", "fit.summary().adj_r_squared"),
    ("residuals(dummies, 'pearson')", "fit.residuals('pearson').WEIGHTED"),
    ("cbind(fitted(dummies), residuals(dummies))", "fit.augment()[['.fitted', '.resid']].WEIGHTED"),
    ("fitted(dummies)", "fit.predict(NEW_ROWS).loc[fit.fitted().WEIGHTED.index]"),
    ("fitted(dummies)", "fit.augment(NEW_ROWS)['.fitted'].loc[fit.fitted().WEIGHTED.index]"),
    ("own(anova(dummies))[, c(1, 4, 5)]", "fit.anova().iloc[:, [0, 3, 4]]"),
    ("own(Anova(dummies))[, 2:4]", "fit.anova(type=2).iloc[:, 1:]"),
    ("own(drop1(dummies, test = 'F'))[, c(1, 5, 6)]", "fit.drop1(test='F').iloc[:, [0, 4, 5]]"),
    (
        "add1(dummies, ~ . + extra + h, test = 'F')[, c(1, 5, 6)]",
        "fit.add1('~ . + extra + h', test='F').iloc[:, [0, 4, 5]]",
    ),
    (
        "anova(dummies, update(dummies, . ~ . + extra))[2, c(1, 3, 5, 6)]",
        "fit.anova(fit.update('. ~ . + extra')).iloc[1, [0, 2, 4, 5]]",
    ),
    FIXEF,
    (
        "own(Anova(update(dummies, contrasts = sum_contrasts(dummies)), type = 3))[, 2:3]",
        "fit.anova(type=3).iloc[:, 1:3]",
    ),
    ("sigma(dummies)", "np.sqrt((fit.simulate(400, seed=1).var(axis=1) * df.w).WEIGHTED.mean())", 0.1),
]
# R counts rows of weight zero in these, and the reference has none.
CRITERIA = [
    ("extractAIC(dummies, k = 3)", "fit.extract_aic(k=3)"),
    ("own(drop1(dummies, k = 4))$AIC", "fit.drop1(k=4)['AIC']"),
    ("deviance(step(dummies, list(lower = ~D), trace = 0, k = 3))", "fit.step(k=3, trace=False).deviance()"),
]


def random_case(seed):
    random = np.random.default_rng(seed)
    setting = Setting.drawn(random)
    offset = f" + offset(x2 * {setting.frame.y.std() / 10:.1g})"  # a far larger one would round the response away
    terms = setting.terms(random) + pick(random, [""] * 7 + [offset])
    formula = f"y ~ {terms} | {setting.absorbed}"
    questions = list(QUESTIONS)
    if setting.weights != "zeros":
        questions += CRITERIA
    if setting.weights:
        questions.append(("weights(dummies)", "fit.weights().WEIGHTED"))
    if terms.count("i(") == terms.count("i(shift") == 1:
        questions += [EVENT_STUDY] * 3
    if setting.is_panel:
        questions += PANEL_QUESTIONS
    fixed = setting.fixest_call("feols", formula)
    if not setting.suits_dummies:
        fixed = f"without_twins({fixed})"
    references = promised(setting.dummies_call("lm", f"y ~ D + {terms}"), fixed)
    probes = asked(random, setting, questions, tolerance=1e-6)
    return Case(f"seed {seed}, {setting.graph}", setting.frame, references, setting.our_call("ols", formula), probes)


def listed_difference(case, probe, found):
    has_slopes_alone = "| region[[x4]]'" in case.py
    if has_slopes_alone and "'wr2'" in probe.r and found.startswith("1 of 2 values"):
        return "beside slopes alone, the within R squared does not credit the intercept"
    if has_slopes_alone and "type=3" in probe.py and (sizes := re.fullmatch(r"(\d+) values, where R has (\d+)", found)):
        return "type III has no row for the intercept" if int(sizes[2]) - int(sizes[1]) == 2 else None
    return shared_difference(case, probe, found)
