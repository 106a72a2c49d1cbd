"""Analysis of variance in strata: `aov` with `Error()`, beside R's.

R drops a column whose squares in a stratum are tiny, and passes over an offset. So it is given `x` in ordinary
units, on which no table depends, and the response less the offset.
"""

import re

import numpy as np
import pandas as pd

from tests.oracle.agreement import grouped_draws as draws
from tests.oracle.agreement.grouped_draws import pick
from tests.oracle.cases import Case, Probe

MODELS = 300
# Units `s` lie in groups `g`, and each has every combination of `a`, `b` and `c`.
STRATA = ["s", "s/a", "s:a", "s/a/b", "s/(a * b)", "s/(a + b)", "s/(a * b * c)", "s + a", "g/s", "s + s:b", "block"]
TERMS = [
    *("1", "a", "a * b", "a * b * c", "g * a", "g * a * b", "a + b + c", "a/b", "s + a * b", "0 + b", "x + a * b"),
    *("a * x", "g + level + a", "day + b", "far + a", "z + twice + c", "a * dose", "poly(z, 2) + a", "f + a"),
    *("a + offset(z)", "order * a"),
]
OPTIONS = {"subset": ["s != 's000'", "s != 's000'", "b != 'b002'"]}
TIDY = "as.data.frame(broom::tidy(fit))"
PROBES = [
    Probe("fit", "fit"),
    *draws.by_column(TIDY, "fit.tidy()", ["df", "sumsq", "meansq", "statistic", "p.value"], 1e-6),
]
# effectsize gives 1 for a term whose stratum has no residuals, which we leave out.
ETA_SQUARED = Probe(
    "sort(Filter(function(eta) eta < 1, effectsize::eta_squared(fit, ci = NULL)$Eta2_partial))",
    "np.sort(fit.eta_squared().iloc[:, 0])",
    1e-6,
)


def random_frame(random):
    units = pick(random, [random.integers(4, 12)] * 19 + [40])
    sizes = {"s": units, "a": random.integers(2, 4), "b": random.integers(2, 5), "c": 2}
    codes = dict(zip(sizes, np.indices(tuple(sizes.values())).reshape(len(sizes), -1), strict=True))
    rows = len(codes["s"])
    frame = draws.predictors(random, rows).assign(**{name: draws.labels(name, own) for name, own in codes.items()})
    frame["g"] = draws.labels("g", codes["s"] % pick(random, [2, 2, 3]))
    frame["block"] = draws.labels("k", 2 * codes["s"] + (codes["a"] + codes["b"] + codes["c"]) % 2)  # confounds a:b:c
    frame["order"] = pd.Categorical(frame.b, ordered=True)
    frame["dose"] = codes["b"] ** 2.0
    frame["level"] = random.normal(size=units)[codes["s"]]
    y = pick(random, [0, 40, 1e4]) + frame.z + 0.5 * codes["a"] + random.normal(size=rows)
    for grouping in (["s"], ["s", "a"], ["s", "b"]):
        y += pick(random, [0, 1, 10]) * random.normal(size=rows)[frame.groupby(grouping).ngroup()]
    frame["y"] = y * pick(random, draws.UNITS)
    frame["x"] *= pick(random, draws.UNITS)
    if random.random() < 0.15:  # a whole unit is missing, or one row, which unbalances the rest
        frame["y"] = frame.y.mask(pick(random, [frame.s == "s001", frame.s == "s001", frame.index == 3]))
    return frame.iloc[random.permutation(rows)]


def random_case(seed):
    random = np.random.default_rng(seed)
    frame = random_frame(random)
    strata = pick(random, STRATA if len(frame) < 300 else STRATA[:3])
    terms = pick(random, TERMS)
    options = draws.drawn_options(random, OPTIONS)

    def r_fit(terms):
        sides = f"I(y - z) ~ {terms.replace(' + offset(z)', '')}" if "offset" in terms else f"y ~ {terms}"
        return f"aov({sides} + Error({strata}), transform(df, x = x / sd(x)){draws.r_arguments(options)})"

    updated = Probe(f"broom::tidy({r_fit(terms + ' + w')})$sumsq", "fit.update('. ~ . + w').tidy()['sumsq']", 1e-6)
    probes = [Probe("summary(fit)", "fit.summary()"), *draws.some(random, PROBES, 2)]
    if random.random() < 0.4:  # these are slow in R
        probes.append(pick(random, [ETA_SQUARED, updated]))
    ours = f"aov('y ~ {terms} + Error({strata})', df{draws.our_arguments(options)})"
    return Case(f"seed {seed}", frame, r_fit(terms), ours, probes)


def has_unequal_units(case, factors):
    rows = case.frame.dropna(subset="y")
    if subset := re.search(r'subset="(.*)"', case.py):
        rows = rows.query(subset[1])
    return rows.groupby(factors).size().nunique() > 1


def listed_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference, if one does."""
    unequal = re.search(r"unbalanced: the units of (\S+) have from", found)
    if unequal and has_unequal_units(case, unequal[1].split(":")):
        return "units of unequal size are refused"
    if probe == ETA_SQUARED and "no stratum has both a term and residuals" in found:
        return "an effect without residuals has no size"
    return None
