"""Seeded random frames and formulas, with missing values, weights, empty cells and collinear columns."""

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe

NUMERIC = [
    *("x1", "x2", "x3", "k") * 3,
    *(
        "twice",
        "total",
        "I(x1^2)",
        "log(x2)",
        "sqrt(x2)",
        "I(x1 * x3)",
        "I(1/x2)",
        "scale(x3)",
        "exp(-x2/4)",
        "abs(x3)",
    ),
    *("poly(whole, 2)", "poly(x2, 3, raw = TRUE)", "ns(x2, df = 3)", "bs(whole, df = 4)", "pmax(x1 - 1, 0)", "I(k%%2)"),
    *("`my var`", "round(x3, 1)", "cbind(x3, k)", "as.numeric(o)", "ifelse(b, x3, 0)", "I(x3 - mean(x3))"),
]
FACTORS = [
    *("f", "g", "o", "b") * 3,
    *("factor(k)", "cut(x2, 3)", "I(x3 > 0)", 'relevel(f, ref = "mid")', "interaction(g, b)", "ordered(k)", "coarse"),
]
CONTRASTS = ["contr.sum", "contr.helmert", "contr.SAS", "contr.poly", "contr.treatment"]
FAMILIES = [
    ("b2", "binomial"),
    ("b2", 'binomial(link = "probit")'),
    ("b2", 'binomial(link = "cloglog")'),
    ("cbind(count, k)", "binomial"),
    ("cbind(count, k)", "quasibinomial"),
    ("count", "poisson"),
    ("count", "quasipoisson"),
    ("count", 'poisson(link = "sqrt")'),
    ("size", "Gamma"),
    ("size", 'Gamma(link = "log")'),
    ("size", 'inverse.gaussian(link = "log")'),
    ("size", 'gaussian(link = "log")'),
    ("y", "gaussian"),
]


def random_frame(random, rows, with_gaps):
    def pick(levels, shares=None):
        return np.array(levels, dtype=object)[random.choice(len(levels), rows, p=shares)]

    x1, x2, x3 = (
        random.normal(1, 2, rows),
        random.uniform(0.5, 9, rows),
        random.normal(0, 10.0 ** random.randint(-2, 4), rows),
    )
    f = pd.Categorical(pick(["lo", "mid", "hi"], [0.5, 0.35, 0.15]), ["lo", "mid", "hi", "never"])
    signal = random.choice([0, 0.2, 1, 8]) * (0.4 * x1 + 0.2 * x2 + 0.7 * f.codes)
    mild = 0.15 * x1 + 0.2 * f.codes
    frame = pd.DataFrame(
        {
            "y": (random.choice([0, 3, 500]) + signal + random.normal(size=rows))
            * 10.0 ** random.choice([0, 0, 0, -6, -3, 2, 5, 9]),
            "x1": x1,
            "x2": x2,
            "x3": x3,
            "twice": 2 * x2,
            "total": x2 + x3,
            "whole": random.uniform(-3, 40, rows),
            "my var": random.exponential(size=rows),
            "k": random.randint(1, 5, rows),
            "f": f,
            "coarse": np.where(f == "lo", "low", "other"),
            "g": pick(["b", "A", "é", "a b"][: random.randint(2, 5)]),
            "o": pd.Categorical(pick(["S", "M", "L"]), ["S", "M", "L"], ordered=True),
            "b": random.uniform(size=rows) < 0.5,
            "w": random.uniform(0.2, 3, rows),
            "w0": random.randint(0, 4, rows).astype(float),
            "b2": (random.uniform(size=rows) < 1 / (1 + np.exp(0.3 - mild))).astype(int),
            "count": random.poisson(np.exp(1.2 + mild)),
            "size": random.gamma(8, np.exp(mild) / 8) + 0.5,
        },
        pd.RangeIndex(1, rows + 1),
    )
    for name in ("y", "x1", "f", "g", "w") if with_gaps else ():
        frame.loc[random.uniform(size=rows) < 0.04, name] = None
    return frame


def random_side(random, depth, numeric=NUMERIC, factors=FACTORS):
    if depth == 0 or random.uniform() < 0.25:
        return str(random.choice(numeric if random.uniform() < 0.55 else factors))
    left = random_side(random, depth - 1, numeric, factors)
    right = random_side(random, depth - 1 - (depth > 1), numeric, factors)
    shape = random.choice(
        ["{} + {}"] * 6 + ["({}) * ({})", "({}):({})", "({})/({})", "({}) %in% ({})", "({} + {})^2", "{} - ({})"]
    )
    return shape.format(left, right)


def random_case(seed):
    random = np.random.RandomState(seed)
    is_glm = seed % 5 == 4
    with_gaps = random.uniform() < 0.35
    frame = random_frame(random, random.choice([120, 300] if is_glm else [9, 14, 25, 40, 80, 200]), with_gaps)
    response, family = (
        FAMILIES[random.randint(len(FAMILIES))] if is_glm else (random.choice(["y"] * 8 + ["log(size)", "y/x2"]), None)
    )
    side = random_side(random, random.randint(1, 3 if is_glm else 4))
    side += random.choice([""] * 8 + [" - 1", " + 0", " + offset(x2/50)"])
    formula = f"{response} ~ {side}"
    r, py = [f"family = {family}"] * is_glm, [f"family={family!r}"] * is_glm
    for option, choices in {
        "weights": ["k"] if is_glm else ["w", "w0", "1/x2"],
        "subset": ["x2 > 2", "-c(1, 3)", 'f != "hi"'],
    }.items():
        if random.uniform() < 0.2:
            chosen = str(random.choice(choices))
            r, py = [*r, f"{option} = {chosen}"], [*py, f"{option}={chosen!r}"]
    if "(f)" in formula and random.uniform() < 0.5:
        chosen = str(random.choice(CONTRASTS))
        r, py = [*r, f'contrasts = list(f = "{chosen}")'], [*py, f"contrasts={{'f': {chosen!r}}}"]
    if with_gaps and random.uniform() < 0.3:
        r, py = [*r, "na.action = na.exclude"], [*py, "na_action='exclude'"]
    probes = [Probe("fit", "fit"), Probe("summary(fit)", "fit.summary()"), Probe("anova(fit)", "fit.anova()")]
    extras = [*SHARED_PROBES, *(GLM_PROBES if is_glm else LM_PROBES)]
    probes += [extras[position] for position in random.choice(len(extras), 3, replace=False)]
    r_call = f"{'glm' if is_glm else 'lm'}({', '.join([formula, 'data = df', *r])})"
    return Case(
        f"seed {seed}", frame, r_call, f"{'glm' if is_glm else 'ols'}({', '.join([repr(formula), 'df', *py])})", probes
    )


SHARED_PROBES = [
    Probe("summary(fit, correlation = TRUE)", "fit.summary(correlation=True)"),
    Probe('drop1(fit, test = "F")', "fit.drop1(test='F')"),
    Probe('drop1(fit, test = "Chisq")', "fit.drop1(test='Chisq')"),
    Probe('add1(fit, ~ . + whole + o + whole:o, test = "F")', "fit.add1('~ . + whole + o + whole:o', test='F')"),
    Probe("step(fit)", "fit.step()"),
    Probe("step(fit, ~ . + (whole + x2 + o)^2)", "fit.step('~ . + (whole + x2 + o)^2')"),
    Probe("anova(fit, update(fit, . ~ . + whole))", "anova(fit, fit.update('. ~ . + whole'))"),
    Probe("Anova(fit)", "fit.anova(type=2)"),
    Probe("hatvalues(fit)", "fit.hatvalues()", 1e-6),
    Probe("cooks.distance(fit)", "fit.cooks_distance()", 1e-5),
    Probe("rstudent(fit)", "fit.rstudent()", 1e-6),
    Probe("dfbetas(fit)", "fit.dfbetas()", 1e-5),
    Probe("c(logLik(fit), AIC(fit), BIC(fit))", "[fit.loglik(), fit.aic(), fit.bic()]", 1e-7),
    Probe('residuals(fit, "partial")', "fit.residuals('partial')", 1e-6),
    Probe("vif(fit)", "fit.vif()", 1e-6),
]
LM_PROBES = [
    Probe("confint(fit)", "fit.confint()", 1e-6),
    Probe('predict(fit, interval = "confidence")', "fit.predict(interval='confidence')", 1e-6),
]
GLM_PROBES = [
    Probe(
        'predict(fit, type = "response", se.fit = TRUE)$se.fit',
        "fit.predict(type='response', se_fit=True)['se.fit']",
        1e-6,
    ),
    Probe("confint(fit)", "fit.confint()", 2e-2),
    Probe('vcovHC(fit, "HC3")', "fit.vcov('HC3')", 1e-5),
]
