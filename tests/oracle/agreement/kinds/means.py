"""Marginal means, trends and their contrasts, of every kind of fit, beside emmeans."""

import re

import numpy as np

from tests.oracle.agreement.any_model import (
    COVARIATES,
    FACTORS,
    difference_of_fits,
    differing_values,
    is_fixed_at_zero,
    our_value,
    perhaps_robust,
    pick,
    random_fit,
)
from tests.oracle.cases import Probe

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
NOTE_ON_SCALE = re.compile(r"Note: contrasts are still| +regrid\(\) if")
NOTES_OF_LETTERS = re.compile(rf"{NOTE_ON_SCALE.pattern}|Tests are performed|.* log odds ratio \(not")


def random_case(seed):
    random = np.random.default_rng(seed)
    fit = perhaps_robust(random, random_fit(random, KINDS[seed % len(KINDS)])).in_plain_units()
    fit = fit._replace(r=f"rows$day <- near_origin(rows$day); {fit.r}")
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
    of_grid, of_means, py = _covariance_and_nests(fit), [f"~ {specs}"], [f"'~ {specs}'"]
    variable = weights = None
    if covariates and random.random() < 0.3:
        variable = pick(random, covariates)
        py.append(f"'{variable}'")
    elif random.random() < 0.6:
        of_grid, py = [*of_grid, "type = 'response'"], [*py, "type='response'"]
    if random.random() < 0.35:
        weights = pick(random, WEIGHTS)
        py.append(f"weights='{weights}'")
    if "x2" in covariates and random.random() < 0.3:
        of_grid, py = [*of_grid, "at = list(x2 = c(2, 5))"], [*py, "at={'x2': [2, 5]}"]
        if not _is_nested(fit.terms):  # for us, a covariate is never nested
            of_grid.append("nesting = NULL")
    elif "day" in covariates and random.random() < 0.4:
        day = pick(random, ["'2021-03-15'", "pd.Timestamp('2021-03-15')"])
        of_grid, py = [*of_grid, "at = list(day = near_origin(as.Date('2021-03-15')))"], [*py, f"at={{'day': {day}}}"]
    level = 0.95
    if random.random() < 0.2:
        level, py = 0.8, [*py, "level=0.8"]
    grid = _grid(fit, variable, of_grid)
    if weights and fit.kind != "strata":  # emmeans fails on these, which are balanced, so that all weights are equal
        grid = _with_counts(grid, fit, weights)
        of_means.append(f"weights = '{weights}'")
    r = f"update(emmeans({grid}, {', '.join(of_means)}), level = {level})"
    function = "emtrends" if variable else "emmeans"
    if fit.kind.startswith("absorbed"):  # only differences have errors
        r, py[0] = f"pairs({r})", f"'pairwise ~ {specs}'"
    return r, f"fit.{function}({', '.join(py)})"


def _covariance_and_nests(fit):
    arguments = []
    if fit.covariance or fit.kind == "ivreg":
        arguments.append(f"vcov. = {fit.covariance or 'vcov(fit)'}")
    if fit.df:
        arguments.append(f"df = {fit.df}")
    if "a / b" in fit.terms and "sqrt(x2):b" in fit.terms:  # for us, a factor with slopes of its own is not nested
        arguments.append("nesting = NULL")
    return arguments


def _grid(fit, variable, arguments):
    """R's reference grid of predictions, or of slopes in the variable. Our slopes include that of an offset."""
    model = "as_lm(fit)" if fit.kind == "ivreg" else "fit"
    if variable is None:
        return f"ref_grid({', '.join([model, *arguments])})"
    step = f"delta.var = 1e-7 * diff(range(as.numeric(rows${variable}), na.rm = TRUE))"
    grid = f"emtrends({', '.join([model, 'NULL', repr(variable), step, *arguments])})"
    if variable == "x2" and "offset(x2/20)" in fit.terms:
        return f"with_offset({grid}, 1 / {20 * fit.response_unit})"
    return grid


def _with_counts(grid, fit, weights):
    """R's own weights of the cells stay, but where docs/differences.md says that ours are others."""
    if weights == "outer" and _is_nested(fit.terms):
        return f"with_outer_counts({grid}, fit)"
    if fit.kind in ("gls", "absorbed", "absorbed_glm") or "x2 = c(2, 5)" in grid:
        return f"with_counts({grid}, fit)"
    return grid


def _next_step(random, fit, r, py):
    adjust, method = pick(random, ADJUSTMENTS), pick(random, METHODS)
    level = 0.8 if "level=0.8" in py else 0.95  # our tables keep their level, where R's confint() goes back to 0.95
    steps = [(r, py), (_intervals(r, level, adjust), f"{py}.confint(adjust='{adjust}')")]
    if fit.kind.startswith("absorbed"):
        return pick(random, steps)
    contrast = f"contrast({r}, '{method}', adjust = '{adjust}')", f"{py}.contrast('{method}', adjust='{adjust}')"
    tests = (f"by_scheffe({contrast[0]})", contrast[1]) if adjust == "scheffe" else contrast
    steps += [
        (r, py),
        (f"pairs({r})", f"{py}.pairs()"),
        (f"confint(pairs({r}, reverse = TRUE), level = 0.9)", f"{py}.pairs(reverse=True).confint(0.9)"),
        tests,
        tests,
        (_intervals(contrast[0], level, adjust), f"{contrast[1]}.confint()"),
        (f"multcomp::cld({r})", f"{py}.cld()"),
    ]
    if "emmeans" in py:
        regrid = "regrid_with_own_df" if fit.kind in ("lmer", "gls", "strata") else "regrid"
        steps.append((f"pairs({regrid}({r}))", f"{py}.regrid().pairs()"))
    if "a * " in py:
        steps += [
            (f"contrast({r}, interaction = 'pairwise')", f"{py}.contrast(interaction='pairwise')"),
            (f"pairs({r}, by = 'a')", f"{py}.pairs(by='a')"),
        ]
    return pick(random, steps)


def _intervals(r, level, adjust):
    if adjust == "scheffe":
        return f"by_scheffe({r}, infer = c(TRUE, FALSE), level = {level})"
    return f"confint({r}, level = {level}, adjust = '{adjust}')"


def listed_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference, if one does."""
    if found.startswith("refused"):
        return None
    table = our_value(case, re.split(r"\.filter\(|\.drop\(|\.pipe\(", probe.py)[0])
    if probe.tolerance is None:
        reason = _of_text(case, probe, found, table)
    elif "'p.value'])" in probe.py:
        reason = _of_tests(case, probe, found, table)
    else:
        reason = _of_estimates(case, found, table)
    return reason or difference_of_fits(case, found)


def _of_estimates(case, found, table):
    if is_fixed_at_zero(case, found, table["SE"]):
        return "a contrast that the model fixes at zero"
    ours, theirs = differing_values(found, all_of_them=True)
    are_close = len(ours) and np.allclose(ours, theirs, rtol=0, atol=1e-6 * table["SE"].min())
    if are_close and "Conf-level adjustment: tukey" in str(table):
        return "R's quantile of Tukey's range has fewer digits"
    return None


def _of_tests(case, probe, found, table):
    """The question about the estimates shows whether R's errors are rounding where ours are zero."""
    if table["SE"].max() == 0:
        return "a contrast that the model fixes at zero"
    if case.py.startswith("gls") and _has_df_of_lmer(case, probe, table):
        return "a gls has the degrees of freedom of lmerTest"
    if _is_gls_by_ml(case.py) and _has_df_near_those_of_reml(case, probe, table):
        return "emmeans' degrees of freedom under ML are far from those under REML"
    return None


def _has_df_of_lmer(case, probe, table):
    if "corCompSymm" not in case.py:
        return False
    formula, method = case.py.split("'")[1], "ML" if _is_gls_by_ml(case.py) else "REML"
    mixed = _table_of_other_fit(case, probe, f"lmer('{formula} + (1 | unit)', df, '{method}')")
    return np.allclose(table["df"], mixed["df"].loc[table.index], rtol=1e-3, equal_nan=True)


def _has_df_near_those_of_reml(case, probe, table):
    """For the structures that lmer lacks. ML charges nothing for the coefficients, hence the factor n / (n - p)."""
    restricted = _table_of_other_fit(case, probe, case.py.replace("'ML'", "'REML'"))
    most = our_value(case, "fit.nobs() / (fit.nobs() - fit.coef().count())")
    ratios = (table["df"] / restricted["df"]).dropna()
    return "corCompSymm" not in case.py and ratios.between(0.9, 1.25 * most).all()


def _table_of_other_fit(case, probe, call):
    return our_value(case, probe.py.split(".filter(")[0].replace("fit.", f"{call}.", 1))


def _of_text(case, probe, found, table):
    """The numbers have questions of their own."""
    if not found.startswith("--- R"):
        return None
    notes = [NOTES]
    if ".cld(" in probe.py:
        notes.append(NOTES_OF_LETTERS)
    if _is_nested(case.py):
        notes.append(NOTE_ON_SCALE)
    if ".pairs(" in probe.py or ".contrast(" in probe.py:
        found = found.replace("sqrt[log]", "log")
    theirs, ours = (_words_of_lines(found, sign, notes) for sign in "-+")
    if theirs == ours:
        return "notes, padding and order of means"
    if table["SE"].max() == 0:
        return "a contrast that the model fixes at zero"
    if table["SE"].isna().all() and not re.search(r"^-.*\d\.\d\d\d", found, re.M):
        return "columns keep their names when no row is estimable"
    ratios = table.filter(like=".ratio").filter(regex="^[tz]").to_numpy().ravel()
    rounded_twice = {f"{ratio:.3f}": f"{round(ratio, 7) * (1 + 1e-12):.3f}" for ratio in ratios}
    if theirs == sorted(sorted(rounded_twice.get(word, word) for word in line) for line in ours):
        return "emmeans rounds a ratio twice"
    return None


def _is_nested(formula):
    return "a / b" in formula or "inner" in formula


def _words_of_lines(found, sign, notes):
    """One side of a difference of texts, in no order and without these notes."""
    lines = [line[1:] for line in found.splitlines()[2:] if line[0] == sign and line[1:]]
    kept = [line for line in lines if not any(note.match(line) for note in notes)]
    return sorted(sorted(line.replace(",", "").split()) for line in kept)
