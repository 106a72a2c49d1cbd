"""R's answers for `aov`. To record them again: python -m tests.oracle.strata.record"""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")


def factorial(seed, **sizes):
    random = np.random.RandomState(seed)
    codes = dict(zip(sizes, np.indices(tuple(sizes.values())).reshape(len(sizes), -1)))
    frame = pd.DataFrame({name: [f"{name}{code}" for code in own] for name, own in codes.items()})
    first, second, *_ = codes.values()
    units = random.normal(0, 3, len(frame))[first] + random.normal(0, 2, len(frame))[first * 10 % len(frame) + second]
    frame["x"] = random.normal(5, 1, len(frame)).round(2)
    frame["y"] = 40 + sum(codes.values()) + units + frame.x + random.normal(size=len(frame))
    return frame


def _number(column):
    return column.str[1:].astype(int)


PLOTS = factorial(1, s=5, a=3, b=4, c=2)
PLOTS["dose"] = _number(PLOTS.b) ** 2 * 1.0
PLOTS["group"] = np.where(_number(PLOTS.s) < 2, "few", "many")
CONFOUNDED = factorial(2, r=3, a=2, b=2, c=2)
CONFOUNDED["block"] = CONFOUNDED.r + (sum(_number(CONFOUNDED[name]) for name in "abc") % 2).astype(str)
LATIN = factorial(3, r=5, c=5)
LATIN["a"] = "a" + ((_number(LATIN.r) + _number(LATIN.c)) % 5).astype(str)
INCOMPLETE = factorial(4, s=10, p=3).assign(a=[f"a{each}" for block in combinations(range(5), 3) for each in block])
GAPS = PLOTS.assign(y=PLOTS.y.mask(PLOTS.index % 17 == 0))

TIDY = "[c('df', 'sumsq', 'meansq')]"
TABLES = [
    Probe("summary(fit)", "fit.summary()"),
    Probe("fit", "fit"),
    Probe(f"as.matrix(as.data.frame(broom::tidy(fit)){TIDY})", "fit.tidy()[['df', 'sumsq', 'meansq']]", 1e-8),
]


def means(specs):
    r = f"as.matrix(as.data.frame(emmeans::emmeans(fit, ~ {specs}))[c('emmean', 'SE', 'df', 'lower.CL')])"
    return Probe(r, f"fit.emmeans('~ {specs}')[['emmean', 'SE', 'df', 'lower.CL']]", 1e-7)


def pairs(specs):
    r = f"as.matrix(as.data.frame(pairs(emmeans::emmeans(fit, ~ {specs})))[c('estimate', 'SE', 'df')])"
    return Probe(r, f"fit.emmeans('~ {specs}').pairs()[['estimate', 'SE', 'df']]", 1e-7)


def tukey(term):
    r = f"as.matrix(confint(pairs(emmeans::emmeans(fit, ~ {term}), reverse = TRUE))[c('estimate', 'lower.CL')])"
    return Probe(r, f"fit.tukey_hsd('{term}')[['diff', 'lwr']]", 1e-4)


ETA = Probe("effectsize::eta_squared(fit)$Eta2_partial", "fit.eta_squared()['Eta2_partial']", 1e-8)


def _case(name, frame, formula, *probes):
    r = f"{{rows <- df; aov({formula}, rows)}}"  # emmeans refits from the call, where df would be a function
    return Case(name, frame, r, f"aov({formula!r}, df)", [*TABLES, *probes])


CASES = [
    _case("no strata", PLOTS, "y ~ a * b + x", means("a")),
    _case("no strata, gaps", GAPS, "y ~ a * b"),
    _case("no strata, aliased", CONFOUNDED, "y ~ block + a * b * c"),
    _case("no strata, no intercept", PLOTS, "y ~ 0 + a"),
    _case("blocks", PLOTS, "y ~ a * b + Error(s)", means("a"), pairs("b | a")),
    _case("split", PLOTS, "y ~ a * b + Error(s/a)", means("b | a"), pairs("a * b"), pairs("a"), tukey("a"), ETA),
    _case("fixed blocks", PLOTS, "y ~ s + a * b + Error(s:a)", means("a"), pairs("a | b")),
    _case("blocks in both", PLOTS, "y ~ s + a * b + Error(s/a)", pairs("a | b")),
    _case("split twice", PLOTS, "y ~ a * b * c + Error(s/a/b)", means("a * c"), pairs("a | b * c")),
    _case("to single rows", PLOTS, "y ~ a * b * c + Error(s/(a * b * c))", pairs("b | c")),
    _case("repeated", PLOTS, "y ~ a * b + Error(s/(a * b))", means("a * b"), pairs("a | b"), ETA),
    _case("unequal groups", PLOTS, "y ~ group * a + Error(s/a)", pairs("group")),
    _case("covariate", PLOTS, "y ~ x + a * b + Error(s/a)", pairs("a"), pairs("b")),
    _case("dose", PLOTS, "y ~ a * dose + Error(s/a)"),
    _case("no intercept", PLOTS, "y ~ 0 + b + Error(s)"),
    _case("no terms", PLOTS, "y ~ 1 + Error(s/a)"),
    _case("confounded", CONFOUNDED, "y ~ a * b * c + Error(block)", means("a * b * c"), pairs("a | b * c")),
    _case("latin square", LATIN, "y ~ a + Error(r + c)", means("a"), pairs("a")),
    _case("incomplete blocks", INCOMPLETE, "y ~ a + Error(s)", pairs("a")),
]

if __name__ == "__main__":
    answers = ask_r(CASES, steady_only=False)["answers"]
    ANSWERS.write_text(json.dumps({case.name: answer for case, answer in zip(CASES, answers)}) + "\n")
