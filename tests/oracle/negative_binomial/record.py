"""MASS's answers on synthetic counts. To record them again: python -m tests.oracle.negative_binomial.record"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")


def frame(rows=90):
    random = np.random.default_rng(4)
    data = pd.DataFrame({"x": random.uniform(0, 2, rows), "u": random.normal(size=rows)})
    data["g"], data["firm"] = np.tile(list("abc"), rows // 3), np.arange(rows) // 9
    data["w"], data["t"] = random.integers(1, 4, rows), random.uniform(0.5, 2, rows)
    means = data.t * (5 + 6 * data.x + 4 * (data.g == "b"))
    data["y"] = random.poisson(random.gamma(3, means / 3))
    return data


_OF_ANY_FIT = [
    Probe("coef(summary(fit))", "fit.summary().coefficients", 1e-4),
    Probe(
        "c(logLik(fit), AIC(fit), BIC(fit), deviance(fit), fit$null.deviance)",
        "[fit.loglik(), fit.aic(), fit.bic(), fit.deviance(), fit.summary().null_deviance]",
        1e-7,
    ),
    Probe("drop1(fit, test = 'Chisq')", "fit.drop1(test='Chisq')", 1e-4),
    Probe("anova(fit, test = 'Chisq')", "fit.anova(test='Chisq')", 1e-5),
    Probe("confint(fit)", "fit.confint()", 5e-3),  # R interpolates the profile
    Probe("as.vector(sandwich::vcovHC(fit, 'HC3'))", "fit.robust('HC3').vcov()", 1e-4),
    Probe("rstudent(fit)[1:9]", "fit.rstudent()[:9]", 1e-4),
    Probe("rstandard(fit)[1:9]", "fit.rstandard()[:9]", 1e-4),
    Probe("cooks.distance(fit)[1:9]", "fit.cooks_distance()[:9]", 1e-4),
    Probe("predict(fit, df[1:3, ], type = 'response')", "fit.predict(df[:3], type='response')", 1e-5),
]
_OF_THETA = [
    Probe("c(fit$theta, fit$SE.theta)", "[fit.summary().theta, fit.summary().se_theta]", 1e-4),
    Probe("extractAIC(fit)", "fit.extract_aic()", 1e-8),
]
_OF_METHODS = [
    Probe("summary(fit)", "fit.summary()"),
    Probe("fit", "fit"),
    Probe("anova(fit)", "fit.anova()"),
    Probe("{step(fit); 1}", "fit.step() and '[1] 1'"),
    Probe("step(fit, trace = 0)$theta", "fit.step(trace=False).summary().theta", 1e-6),
    Probe("update(fit, . ~ . - x)$theta", "fit.update('. ~ . - x').summary().theta", 1e-6),
    Probe("add1(fit, ~ . + t, test = 'Chisq')", "fit.add1('~ . + t', test='Chisq')", 1e-4),
    Probe("car::Anova(fit)", "fit.anova(type=2)", 1e-4),
    Probe("anova(fit, update(fit, . ~ u))[, -c(1, 5)]", "fit.anova(fit.update('. ~ u'))", 1e-5),
    Probe(
        "unlist(lmtest::lrtest(glm(y ~ x + u + g, poisson, df), fit)[2, 3:5]) * c(1, 1, 0.5)",
        "anova(glm('y ~ x + u + g', df, 'poisson'), fit).iloc[1, 3:]",
        1e-6,
    ),
    Probe("unlist(broom::glance(fit))", "fit.glance()", 1e-7),
    Probe("as.vector(sandwich::vcovCL(fit, df$firm))", "fit.robust(cluster='firm').vcov()", 1e-4),
    Probe("dfbetas(fit)[1:3, ]", "fit.dfbetas()[:3]", 1e-4),
    Probe("dffits(fit)[1:9]", "fit.dffits()[:9]", 1e-4),
    Probe(
        "summary(emmeans::emmeans(fit, 'g', type = 'response'))[, 2:3]",
        "fit.emmeans('g', type='response')[['response', 'SE']]",
        1e-5,
    ),
    Probe(
        "as.data.frame(marginaleffects::avg_slopes(fit, variables = 'x'))[, c('estimate', 'std.error')]",
        "fit.avg_slopes('x')[['estimate', 'std.error']]",
        1e-3,
    ),
]
_OF_ABSORBED = [
    Probe("coef(summary(fit))[2:3, ]", "fit.summary().coefficients", 1e-4),
    Probe("c(AIC(fit), deviance(fit))", "[fit.aic(), fit.deviance()]", 1e-8),
]
_TIGHT = "control = glm.control(1e-12, 100)"


def _estimated(name, formula, r="", py="", probes=()):
    r_fit = f"{{library(MASS); glm.nb({formula}, df, {_TIGHT}{r})}}"
    return Case(name, frame(), r_fit, f"glm_nb({formula!r}, df{py})", [*_OF_ANY_FIT, *_OF_THETA, *probes])


def _fixed(name, formula, family, probes, absorbed_formula=None):
    r_fit = f"glm({formula}, MASS::{family}, df, {_TIGHT})"
    return Case(name, frame(), r_fit, f"glm({absorbed_formula or formula!r}, df, {family!r}, epsilon=1e-12)", probes)


def cases():
    return [
        _estimated("log", "y ~ x + u + g", probes=_OF_METHODS),
        _estimated("weights and offset", "y ~ x + g + offset(log(t))", ", weights = w", ", weights='w'"),
        _estimated("sqrt", "y ~ x + g", ", link = sqrt", ", link='sqrt'"),
        _estimated("identity", "y ~ x + g", ", link = identity", ", link='identity'"),
        _fixed("fixed", "y ~ x + g", "negative.binomial(2)", [*_OF_ANY_FIT, Probe("summary(fit)", "fit.summary()")]),
        _fixed("fixed sqrt", "y ~ x + g", "negative.binomial(link = 'sqrt', theta = 0.75)", _OF_ANY_FIT),
        _fixed("absorbed", "y ~ x + u + factor(firm)", "negative.binomial(2)", _OF_ABSORBED, "y ~ x + u | firm"),
    ]


if __name__ == "__main__":
    ANSWERS.write_text(json.dumps(ask_r(cases(), steady_only=False)) + "\n")
