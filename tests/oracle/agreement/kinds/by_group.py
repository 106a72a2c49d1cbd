"""A fit for each group: `by=`, beside `lm` or `glm` on each part of `split`."""

import warnings

import numpy as np

from olsformula import ModelWarning
from tests.oracle.agreement import grouped_draws as draws
from tests.oracle.agreement.grouped_draws import pick
from tests.oracle.cases import Case, Probe, fitted

MODELS = 200
TERMS = [
    *("1", "x", "x + z", "x * h", "f + x", "0 + f", "x + day", "far + z", "z + twice", "poly(z, 2)", "scale(x) + h"),
    *("x + offset(z)", "ns(z, 2)", "I(z - mean(z))"),
]
OPTIONS = {"weights": ["w", "w", "w0"], "subset": ["z > -1"]}
# A group that R cannot fit is left out, as it is from ours.
R_FITS = """{{
parts <- split(df, df[{keys}], drop = TRUE, lex.order = TRUE)
Filter(Negate(is.null), lapply(parts, function(part) tryCatch({call}, error = function(e) NULL)))
}}"""


def of_each(expression):
    return f"unlist(lapply(fit, function(m) {expression}))"


ALWAYS = [
    Probe(of_each("nobs(m)"), "fit.glance()['nobs']", 1e-12),
    Probe(of_each("coef(m)"), "fit.tidy()['estimate']", 1e-6),
]
PROBES = [
    Probe(of_each("coef(m)[1]"), "[fit.coef().loc[key, each.coef().index[0]] for key, each in fit.items()]", 1e-6),
    Probe(of_each("sqrt(diag(vcov(m)))"), "fit.tidy()['std.error']", 1e-5),
    Probe(of_each("deviance(m)"), "fit.glance()['deviance']", 1e-6),
    Probe(of_each("df.residual(m)"), "fit.glance()['df.residual']", 1e-12),
    Probe(
        of_each("coef(summary(m))[, 4]"), "pd.concat(s.coefficients for s in fit.summary().values()).iloc[:, 3]", 1e-5
    ),
    Probe("summary(fit[[1]])", "next(iter(fit.summary().values()))"),
    Probe(
        "{p <- unlist(unname(lapply(fit, predict))); p[order(as.integer(names(p)))]}",
        "fit.predict()[sorted(row for each in fit.values() for row in each.fitted().index)]",
        1e-6,
    ),
]
INTERVALS = Probe(
    of_each("t(confint(m, level = 0.9))"), "fit.tidy(conf_int=True, conf_level=0.9)[['conf.low', 'conf.high']]", 1e-6
)


def random_frame(random, *, rows_per_group):
    groups = pick(random, [2, 3, 5, 8, 20])
    rows = groups * rows_per_group
    frame = draws.predictors(random, rows)
    codes = draws.uneven_codes(random, groups, rows)
    frame["g"] = pick(random, [draws.labels("g", codes), 10 * codes - 15, codes / 4])
    frame["flag"] = random.random(rows) < 0.5
    y = pick(random, [0, 500]) + random.normal(size=groups)[codes] * frame.x + random.normal(size=rows)
    frame["y"] = y * pick(random, draws.UNITS)
    frame["count"] = random.poisson(np.exp(2 + 0.2 * frame.z))
    frame["x"] *= pick(random, draws.UNITS)
    return draws.with_gaps(random, frame, ["y", "x", "f", "g"])


def random_case(seed):
    random = np.random.default_rng(seed)
    is_glm = random.random() < 0.2
    frame = random_frame(random, rows_per_group=pick(random, [6, 15, 40, 40, 300]))
    keys = pick(random, [["g"], ["g"], ["g", "flag"]])
    options = draws.drawn_options(random, OPTIONS)
    r_rest, our_rest = draws.r_arguments(options), f"{draws.our_arguments(options)}, by={keys}"
    terms = pick(random, TERMS)
    probes = [*ALWAYS, *draws.some(random, PROBES, 3)]
    if is_glm:
        r = f"glm(count ~ {terms}, poisson, part{r_rest})"
        ours = f"glm('count ~ {terms}', df, 'poisson'{our_rest})"
    else:
        r, ours = f"lm(y ~ {terms}, part{r_rest})", f"ols('y ~ {terms}', df{our_rest})"
        probes.append(INTERVALS)
    r_keys = f"c({', '.join(map(repr, keys))})"
    return Case(f"seed {seed}", frame, R_FITS.format(keys=r_keys, call=r), ours, probes)


def _lacks_only_weightless_rows_of_aliased_fits(case, found):
    if "weights='w0'" not in case.py or "values differ: [nan" not in found:
        return False
    fits = fitted(case)
    rows = [row for each in fits.values() if each.coef().isna().any() for row in each.fitted().index]
    with warnings.catch_warnings(action="ignore", category=ModelWarning):
        is_open = fits.predict()[rows].isna() & (case.frame.w0[rows] == 0)
    return found.startswith(f"{is_open.sum()} of ")


def listed_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference, if one does."""
    if "fit.predict()" in probe.py and _lacks_only_weightless_rows_of_aliased_fits(case, found):
        return "what an aliased fit cannot determine is NaN"
    if "values, where R has" not in found:
        return None
    failures = " ".join(fitted(case).failed.values())
    if "all the weights are zero" in failures:
        return "a fit whose weights are all zero is refused"
    if "like an identifier" in failures:
        return "text with a different value in every row is refused"
    if "a spline needs finite values that are not all the same" in failures:
        return "ns of a single row is refused"
    return None
