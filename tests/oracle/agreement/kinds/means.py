"""Marginal means, trends and their contrasts, of every kind of fit, beside emmeans."""

import re

import numpy as np

from tests.oracle.agreement.any_model import (
    COVARIATES,
    FACTORS,
    difference_of_fits,
    is_undetermined,
    perhaps_robust,
    pick,
    random_fit,
)
from tests.oracle.cases import Probe, difference

MODELS = 700
KINDS = [
    "ols",
    "glm",
    "lmer",
    "ols",
    "glm_nb",
    "rlm",
    "gls",
    "ols",
    "glm",
    "ivreg",
    "absorbed",
    "absorbed_glm",
    "strata",
]
WEIGHTS = ["proportional", "outer", "cells", "flat"]
ADJUSTMENTS = ["tukey", "bonferroni", "holm", "sidak", "scheffe", "fdr", "none"]
METHODS = ["pairwise", "revpairwise", "consec", "poly", "eff", "trt.vs.ctrl", "trt.vs.ctrlk"]
TOLERANCE_OF_TRENDS = 1e-4  # R takes a forward difference
WITHOUT_UNITS = ["df", "null", "t.ratio", "z.ratio", "p.value", ".group"]
NOTES = re.compile(
    r"NOTE: (Results may|A nesting)| +\w+ %in% |Degrees-of-freedom method: user|.* adjustment: .* for 1 "
)
NOTES_OF_LETTERS = re.compile(r"Note: contrasts are still| +regrid\(\) if|Tests are performed|.* log odds ratio \(not")


def random_case(seed):
    random = np.random.default_rng(seed)
    fit = perhaps_robust(random, random_fit(random, KINDS[seed % len(KINDS)])).in_plain_units()
    tables = [_next_step(random, fit, *_means(random, fit)) for _ in range(1 if fit.kind in ("gls", "lmer") else 2)]
    return fit.case(seed, [probe for r, py in tables for probe in _probes(fit, r, py)])


def _probes(fit, r, py):
    """The numbers with units, those without, and the printed text. R computes the table once."""
    is_trend = "emtrends" in py
    unit = fit.response_unit / (fit.units["x1"] if is_trend and "'x1'" in py else 1)
    tolerance = max(10 * fit.tolerance, TOLERANCE_OF_TRENDS if is_trend else 0)
    theirs, ours = "shown", py
    if _is_nested(fit.terms):  # emmeans puts nested means in another order
        theirs, ours = "by_estimate(shown)", f"{py}.pipe(lambda table: table.sort_values(table.columns[0]))"
    theirs_in_units = f"in_units({theirs})"
    ours_in_units = f"{ours}.drop(columns={WITHOUT_UNITS}, errors='ignore')"
    if _is_gls_by_ml(fit.py):  # the limits follow the degrees of freedom
        theirs_in_units, ours_in_units = f"{theirs_in_units}[1:2]", f"{ours_in_units}.iloc[:, :2]"
    probes = [
        Probe(f"shown <- NULL; shown <- tabled({r}); {unit} * {theirs_in_units}", ours_in_units, tolerance),
        Probe(
            f"stopifnot(!is.null(shown)); without_units({theirs})",
            f"{ours}.filter(['df', 'p.value']).replace(np.inf, -1)",
            10 * tolerance,
        ),
    ]
    if fit.kind in ("ols", "glm", "glm_nb") and not fit.covariance and not is_trend and unit == 1:
        probes.append(Probe("stopifnot(!is.null(shown)); shown", py))
    return probes


def _is_gls_by_ml(call):
    return call.startswith("gls") and "'ML'" in call


def _means(random, fit):
    """A call of emmeans or emtrends, in R and in Python."""
    others, covariates = fit.uses(FACTORS[1:]), fit.uses(COVARIATES)
    specs = "a"
    if others and random.random() < 0.6:
        specs = pick(random, ["a | {}", "{} | a", "a * {}", "{}"]).format(pick(random, others))
    if specs == "a * b" and _is_nested(fit.terms):
        specs = "b * a"  # as emmeans would turn it, and the signs of the contrasts with it
    r, py = ["as_lm(fit)" if fit.kind == "ivreg" else "fit", f"~ {specs}"], [f"'~ {specs}'"]
    function = "emtrends" if covariates and random.random() < 0.3 else "emmeans"
    if function == "emtrends":
        name = pick(random, covariates)
        r += [f"'{name}'", f"delta.var = 1e-7 * diff(range(as.numeric(rows${name}), na.rm = TRUE))"]
        py += [f"'{name}'"]
    elif random.random() < 0.6:
        r, py = [*r, "type = 'response'"], [*py, "type='response'"]
    if random.random() < 0.35:
        weights = pick(random, WEIGHTS)
        py.append(f"weights='{weights}'")
        if fit.kind != "strata":  # emmeans fails on these, which are balanced, so that all weights are equal
            r.append(f"weights = '{weights}'")
    if "x2" in covariates and random.random() < 0.3:
        r, py = [*r, "at = list(x2 = c(2, 5))"], [*py, "at={'x2': [2, 5]}"]
    elif "day" in covariates and random.random() < 0.4:
        day = pick(random, ["'2021-03-15'", "pd.Timestamp('2021-03-15')"])
        r, py = [*r, "at = list(day = as.Date('2021-03-15'))"], [*py, f"at={{'day': {day}}}"]
    if random.random() < 0.2:
        r, py = [*r, "level = 0.8"], [*py, "level=0.8"]
    if fit.covariance or fit.kind == "ivreg":
        r.append(f"vcov. = {fit.covariance or 'vcov(fit)'}")
    if fit.df:
        r.append(f"df = {fit.df}")
    if fit.kind.startswith("absorbed"):  # only differences have errors
        py[0] = f"'pairwise ~ {specs}'"
        return f"pairs({function}({', '.join(r)}))", f"fit.{function}({', '.join(py)})"
    return f"{function}({', '.join(r)})", f"fit.{function}({', '.join(py)})"


def _next_step(random, fit, r, py):
    adjust, method = pick(random, ADJUSTMENTS), pick(random, METHODS)
    level = 0.8 if "level=0.8" in py else 0.95  # our tables keep their level, where R's confint() goes back to 0.95
    steps = [(r, py), (f"confint({r}, level = {level}, adjust = '{adjust}')", f"{py}.confint(adjust='{adjust}')")]
    if fit.kind.startswith("absorbed"):
        return pick(random, steps)
    contrast = f"contrast({r}, '{method}', adjust = '{adjust}')", f"{py}.contrast('{method}', adjust='{adjust}')"
    steps += [
        (r, py),
        (f"pairs({r})", f"{py}.pairs()"),
        (f"confint(pairs({r}, reverse = TRUE), level = 0.9)", f"{py}.pairs(reverse=True).confint(0.9)"),
        contrast,
        contrast,
        (f"confint({contrast[0]}, level = {level})", f"{contrast[1]}.confint()"),
        (f"multcomp::cld({r})", f"{py}.cld()"),
    ]
    if "emmeans" in py:
        steps.append((f"pairs(regrid({r}))", f"{py}.regrid().pairs()"))
    if "a * " in py:
        steps += [
            (f"contrast({r}, interaction = 'pairwise')", f"{py}.contrast(interaction='pairwise')"),
            (f"pairs({r}, by = 'a')", f"{py}.pairs(by='a')"),
        ]
    return pick(random, steps)


def listed_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference, if one does."""
    if found.startswith("refused"):
        return None
    if probe.tolerance is None and _is_only_in_notes(found, has_letters=".cld(" in probe.py):
        return "notes, padding and order of means"
    return _of_weights(case, probe) or _of_df(case, probe) or _of_model(case, probe, found)


def _of_weights(case, probe):
    asked = re.search(r"weights='(\w+)'", probe.py)
    if not asked:
        return None
    weights, formula = asked[1], case.py.split("'")[1]
    follows_cells = weights in ("cells", "flat") or (weights == "proportional" and _is_nested(formula))
    if "| site" in formula and follows_cells:
        return "means hold absorbed factors fixed"
    if weights == "outer" and _is_nested(formula):
        return "outer weights of nested means"
    if weights != "flat" and case.py.startswith("gls") and "weights=" in case.py:
        return "the cells of a gls count their rows"
    has_factor_after_x2 = re.search(r"x2.*\b(b|o|flag|d|k)\b", formula)
    if weights != "flat" and "'x2': [2, 5]" in probe.py and has_factor_after_x2:
        return "the values of a covariate count equally"
    return None


def _of_df(case, probe):
    if "'p.value'])" not in probe.py:
        return None
    if "regrid" in probe.py and case.py.startswith(("lmer", "gls", "aov")):
        return "each contrast after regrid has its own degrees of freedom"
    if _is_gls_by_ml(case.py) or ("corCompSymm" in case.py and _has_df_of_lmer(case, probe)):
        return "a gls has the degrees of freedom of lmerTest"
    return None


def _has_df_of_lmer(case, probe):
    formula = case.py.split("'")[1]
    of_gls = f"{_table_of(probe)}['df']"
    of_lmer = of_gls.replace("fit.", f"lmer('{formula} + (1 | unit)', df).", 1)
    return difference(case, Probe("", f"({of_gls} / {of_lmer}).mean()", 1e-4), {"values": ["1"]}) is None


def _of_model(case, probe, found):
    is_contrast = ".pairs(" in probe.py or ".contrast(" in probe.py
    if "a / b" in case.py and "sqrt(x2):b" in case.py:
        return "a factor with slopes of its own is not nested"
    if "emtrends('~" in probe.py and "'x2'" in probe.py and "offset" in case.py and not is_contrast:
        return "a trend includes the slope of an offset"
    if "day" in case.py and is_undetermined(case, found):
        return "estimability beside a large covariate"
    if _is_zero(case, probe, "['SE'].max()"):
        return "a contrast that the model fixes at zero"
    if probe.tolerance is None and _is_zero(case, probe, "['SE'].count()"):
        return "columns keep their names when no row is estimable"
    return difference_of_fits(case, found)


def _is_nested(formula):
    return "a / b" in formula or "inner" in formula


def _table_of(probe):
    return re.split(r"\.filter\(|\.drop\(", probe.py)[0]


def _is_zero(case, probe, summary):
    """Whether that summary of our table is zero."""
    return difference(case, Probe("", _table_of(probe) + summary, 0), {"values": ["0"]}) is None


def _is_only_in_notes(found, *, has_letters):
    """Whether both sides print the same words on the same lines, but for their order and some notes."""
    words = {"-": [], "+": []}
    for line in found.splitlines()[2:]:
        sign, text = line[0], line[1:]
        is_note = NOTES.match(text) or (has_letters and NOTES_OF_LETTERS.match(text))
        if sign in words and text and not is_note:
            words[sign].append(sorted(text.replace(",", "").split()))
    return found.startswith("--- R") and sorted(words["-"]) == sorted(words["+"])
