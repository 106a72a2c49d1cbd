"""Generalised least squares: `gls` beside nlme's `gls`, whose optimiser gives about four digits."""

import numpy as np

from olsformula.models.gls.most_likely import AT_EDGE
from tests.oracle.agreement.iterated import (
    MANY_ROWS,
    TERMS,
    Call,
    coefficient_probes,
    is_imprecision_near_zero,
    likelihood_probes,
    pick,
    quick,
    random_predictors,
    random_rows,
    random_side,
    shown_values,
    some_of,
)
from tests.oracle.cases import Probe, fitted

MODELS = 500

CORRELATIONS = [
    None,
    None,
    "corAR1(form = ~ 1 | unit)",
    "corAR1(form = ~ time | unit)",
    "corAR1(0.3, form = ~ time | unit)",
    "corAR1(0.4, form = ~ time | unit, fixed = TRUE)",
    "corAR1(form = ~ 1 | site/unit)",
    "corCompSymm(form = ~ 1 | unit)",
    "corCompSymm(form = ~ 1 | site/unit)",
    "corCompSymm(0.2, form = ~ 1 | unit, fixed = TRUE)",
]
VARIANCES = [
    *[None] * 4,
    "varIdent(form = ~ 1 | g)",
    "varIdent(form = ~ 1 | g * b)",
    "varPower(form = ~ size)",
    "varPower(form = ~ size | b)",
    "varPower(fixed = 0.5, form = ~ size)",
    "varPower()",
    "varExp(form = ~ size)",
    "varExp(0.1, form = ~ x2 | g)",
    "varFixed(~ size)",
    "varFixed(~ 1/survey)",
    "varComb(varIdent(form = ~ 1 | g), varPower(form = ~ size))",
    "varComb(varFixed(~ w), varExp(form = ~ x2))",
]
LEARNING_TERMS = [term for term in TERMS if term.startswith(("poly(", "ns(", "cut(", "scale("))]

CLOSE = 2e-3
LIKELIHOOD = Probe("logLik(fit)", "fit.loglik()", 1e-7)
COEFFICIENTS = Probe("coef(summary(fit))[, 1:3]", "fit.summary().coefficients.iloc[:, :3]", CLOSE)
PAIRS = {
    'as.vector(residuals(fit, "pearson"))': "fit.residuals('pearson')",
    'as.vector(residuals(fit, "normalized"))': "fit.residuals('normalized')",
    "c(log(sigma(fit)), nobs(fit))": "[np.log(fit.sigma()), fit.nobs()]",
    "intervals(fit, 0.9, 'coef')$coef[, -2]": "fit.confint(level=0.9)",
    "anova(fit)[1:2]": "fit.anova().iloc[:, :2]",
    "coef(summary(fit))[, 4]": "fit.tidy()['p.value']",
    "head(Anova(fit)$Chisq, 9)": "fit.anova(type=2, test='Chisq')['Chisq'].dropna().iloc[:9]",
    "summary(fit)$corBeta": "fit.summary().correlation",
    "summary(fit)$residuals": "fit.summary().residuals.quantile([0, 0.25, 0.5, 0.75, 1])",
    "logLik(update(fit, . ~ . + extra))": "fit.update('. ~ . + extra').loglik()",
    "anova(highest(update(fit, method = 'ML')), highest(update(fit, . ~ . + I(x1^3), method = 'ML')))$logLik": (
        "anova(fit.update(method='ML'), fit.update('. ~ . - x1 + x1 + I(x1^3)', method='ML'))['logLik']"
    ),
}
COMPARED = [*(Probe(r, py, CLOSE) for r, py in PAIRS.items()), *coefficient_probes(CLOSE), *likelihood_probes(1e-7)]


def add_units_and_response(random, frame, signal):
    """Units of unequal size in shuffled rows, with gaps in time, and errors that depend on one another."""
    rows = len(frame)
    unit = np.append(np.sort(random.randint(0, max(rows // 6, 1), rows - 1)), rows)  # the last is a singleton
    time = np.cumsum(random.choice([1, 1, 1, 2, 3], rows))
    frame["f"] = frame.f.cat.remove_unused_categories()  # or car finds no terms in the fit
    errors, persistence = random.normal(size=rows), pick(random, [-0.5, 0, 0.5, 0.9])
    for row in range(1, rows):
        errors[row] += persistence * errors[row - 1]
    errors += pick(random, [0, 1]) * random.normal(size=rows + 1)[unit]
    order = random.permutation(rows) if random.uniform() < 0.5 else np.arange(rows)
    frame["site"] = unit[order] // 4
    frame["unit"], frame["time"] = unit[order], time[order] + pick(random, [0, 2000])
    spread = frame["size"] ** pick(random, [0, 0.7]) * np.where(frame.g == "A", pick(random, [1, 3]), 1)
    frame["y"] = (40 + 6 * signal + errors[order] * spread) * 10.0 ** pick(random, [0, 0, 0, -9, -3, 4, 12])


def random_case(seed):
    random = np.random.RandomState(seed)
    rows = random_rows(random)
    frame, signal = random_predictors(random, rows)
    add_units_and_response(random, frame, signal)

    call = Call()
    of_one_series = ["corAR1()"] if rows < 100 else []  # for which nlme makes a matrix of all the rows
    if correlation := pick(random, CORRELATIONS + of_one_series):
        call.add_expression("correlation", correlation)
    if variance := pick(random, VARIANCES if rows < MANY_ROWS else [None, "varFixed(~ size)"]):
        call.add_expression("weights", variance)
    method = pick(random, ["REML", "ML"])
    call.add(f"method = '{method}', control = glsControl(apVar = FALSE, tolerance = 1e-9)", f"method={method!r}")
    side = random_side(random, rows, may_alias=False)  # nlme refuses a singular design
    side += pick(random, [""] * 7 + [" + f - 1"])
    call.add_rows_and_coding(random, frame, side, takes_contrasts=False)
    if not any("na.action" in argument for argument in call.r):
        call.add("na.action = na.omit", None)
    probes = [LIKELIHOOD, COEFFICIENTS, *some_of(random, quick(COMPARED, rows), 4)]
    case = call.case(seed, frame, f"y ~ {side}", "gls({})", "gls", probes)
    drops_rows = "subset=" in case.py or frame.x1.isna().any()
    return learning_from_all_rows(case) if drops_rows else case


def learning_from_all_rows(case):
    """nlme learns knots and means from the rows that it uses, so it gets such terms as ready columns."""
    call, columns = case.r, ""
    for number, term in enumerate(LEARNING_TERMS):
        if term in call:
            call = call.replace(term, f"learnt{number}")
            columns += f"df$learnt{number} <- with(df, {term}); "
    return case._replace(r=f"{{{columns}{call}}}")


def listed_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference, if one does."""
    if found.startswith("refused"):
        return None
    if is_imprecision_near_zero(case, probe, found):
        return "iterations give values near zero fewer digits"
    fit = fitted(case)
    if "method='ML'" in probe.py:
        fit = fitted(case._replace(py=f"{case.py}.update(method='ML')"))
    if any("did not converge: the likelihood" in trouble for trouble in fit._model.troubles):
        return "the likelihood has no maximum"
    if "varPower()" in case.py and probe.tolerance < CLOSE and np.allclose(*shown_values(found), rtol=0, atol=2e-4):
        return "a variance of the fitted values settles to fewer digits"
    if AT_EDGE in fit._model.troubles:
        return "a parameter ran to the edge of its range"
    if "normalized" in probe.py and not case.frame.time.is_monotonic_increasing:
        return "nlme normalises rows that are out of order with the wrong neighbours"
    return None
