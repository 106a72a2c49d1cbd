"""Average slopes and predictions of every kind of fit, beside marginaleffects."""

import re

import numpy as np
import pandas as pd

from tests.oracle.agreement.any_model import (
    COVARIATES,
    FACTORS,
    difference_of_fits,
    differs_only_in_nan,
    is_fixed_at_zero,
    our_value,
    perhaps_robust,
    pick,
    random_fit,
    rank_of_design,
)
from tests.oracle.cases import Probe, fitted

MODELS = 200
STEADY_ONLY = False
KINDS = ["ols", "glm", "lmer", "glm", "glm_nb", "rlm", "gls", "ivreg", "absorbed", "absorbed_glm"]
TOLERANCE = 1e-4  # R differentiates numerically, twice over for the error of a slope
# marginaleffects has no slope for a date, loses digits to its distant origin, and cannot pass over an unused level.
R_ROWS = "rows <- droplevels(rows); rows$day <- as.numeric(rows$day - min(rows$day))"


def random_case(seed):
    random = np.random.default_rng(seed)
    fit = perhaps_robust(random, random_fit(random, KINDS[seed % len(KINDS)])).in_plain_units()
    # In a glm, marginaleffects learns poly() and scale() again from the shifted rows, and finds no slope.
    call = fit.r.replace("poly(x2, 2)", "poly(x2, 2, raw = TRUE)").replace("scale(x1)", "I(1 * x1)")
    if "glm" in fit.kind:
        call = call.replace("ns(x2, df = 3)", _spline_with_knots(fit.frame["x2"]))
    fit = fit._replace(r=f"{R_ROWS}; with_learned_bases({{{call}}}, rows)")
    return fit.case(seed, [_average(random, fit)])


def _spline_with_knots(x2):
    """ns(x2, df = 3) of all the rows, whose knots marginaleffects can otherwise learn again from a subset."""
    least, first, second, greatest = x2.quantile([0, 1 / 3, 2 / 3, 1])
    return f"ns(x2, knots = c({first}, {second}), Boundary.knots = c({least}, {greatest}))"


def _average(random, fit):
    is_slope = (
        fit.kind.startswith("absorbed") or random.random() < 0.65
    )  # with absorbed factors, only these have errors
    name = pick(random, fit.uses([*FACTORS, "d", *COVARIATES * 3]))
    r, py = _rows_and_scale(random, fit)
    by = []
    if name == "x2" and random.random() < 0.3:
        r, py = [*r, "variables = list(x2 = c(2, 5))"], [*py, "variables={'x2': [2, 5]}"]
    else:
        r, py = [*r, f"variables = '{name}'"], [*py, f"variables='{name}'"]
    groups = [group for group in fit.uses(["a", "o", "flag"]) if group != name]
    if groups and random.random() < 0.35:
        by = [pick(random, groups)]
        r_by = by if is_slope else [name, *by]
        r, py = [*r, f"by = c({', '.join(map(repr, r_by))})"], [*py, f"by={by}"]
    function = "avg_slopes" if is_slope else "avg_predictions"
    r_function = "avg_comparisons" if is_slope and "list(x2" in "".join(r) else function
    theirs = f"marginaleffects::{r_function}(fit, {', '.join(r)}, numderiv = list('fdcenter', eps = 1e-6))"
    ours = f"fit.{function}({', '.join(py)})"
    if is_slope or name in FACTORS:
        labels = ["contrast" if is_slope else name, *by]
        theirs = f"by_label({theirs}, c({', '.join(map(repr, labels))}))"
        ours += ".sort_index(key=lambda labels: labels.astype(str))"
    columns = ["estimate", "std.error"]
    if fit.kind not in ("lmer", "gls") and "cluster" not in fit.py:  # those have degrees of freedom of their own
        columns += ["conf.low", "conf.high"]
    unit = fit.response_unit / (fit.units["x1"] if is_slope and name == "x1" else 1)
    tolerance = max(TOLERANCE, 10 * fit.tolerance)
    return Probe(f"{unit} * as.data.frame({theirs})[c{tuple(columns)}]", f"{ours}[{columns}]", tolerance)


def _rows_and_scale(random, fit):
    """The arguments that slopes and predictions share, in R and in Python."""
    scale = pick(random, ["response", "response", "link"]) if "glm" in fit.kind else "response"
    r, py = [f"type = '{scale}'"], [f"type='{scale}'"]
    if random.random() < 0.25:
        r, py = [*r, "wts = 'survey'"], [*py, "weights='survey'"]
    if random.random() < 0.25:
        r, py = [*r, "newdata = head(na.omit(rows), 25)"], [*py, "newdata=df.dropna().head(25)"]
    else:
        r.append("newdata = fitted_rows(fit)")
    if fit.covariance:
        r.append(f"vcov = {fit.covariance}")
    if fit.kind == "absorbed_glm":  # our errors leave out the effects' own noise
        r.append("vcov = without_noise_of_sites(fit)")
    if fit.kind == "lmer":
        r.append("re.form = NA")
    return r, py


def listed_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference, if one does."""
    if found.startswith("refused"):
        return None
    table = our_value(case, probe.py)
    if is_fixed_at_zero(case, found, table["std.error"]):
        return "a contrast that the model fixes at zero"
    if differs_only_in_nan(found, table) and _leaves_the_span_of_the_rows(case, probe):
        return "what an aliased fit cannot determine is NaN"
    return difference_of_fits(case, found)


def _leaves_the_span_of_the_rows(case, probe):
    """Whether new rows, or other values of the variable, give the design a higher rank than the fitted rows do."""
    fit, name = fitted(case), re.search(r"variables=\{?'(\w+)'", probe.py)[1]
    rows = case.frame.loc[fit.fitted().index]
    averaged = case.frame.dropna().head(25) if "newdata" in probe.py else rows
    changed = [averaged.assign(**{name: value}) for value in rows[name].unique()[:4]]
    return rank_of_design(fit.model_matrix(pd.concat([rows, *changed]))) > rank_of_design(fit.model_matrix(rows))
