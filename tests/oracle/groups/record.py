"""Questions about groups and families of tests. Record R's answers with: python -m tests.oracle.groups.record"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")
ADJUSTMENTS = ("none", "tukey", "bonferroni", "holm", "hochberg", "sidak", "scheffe", "fdr", "BY", "mvt")


def _balanced():
    random = np.random.RandomState(11)
    frame = pd.DataFrame({"a": np.tile(list("pqrst"), 12), "b": np.repeat(list("uv"), 30), "x": random.normal(size=60)})
    means = np.tile([0, 0.6, 2.6, 1.5, 3.1], 12) + frame["x"] / 2
    return frame.assign(y=means + random.normal(size=60) * np.repeat([0.7, 1.5], 30))


BALANCED = _balanced()
UNBALANCED = BALANCED.drop([0, 1, 5, 13, 32, 44, 49])
EMPTY_CELL = BALANCED.query("not (a == 'q' and b == 'v')")


def _case(name, frame, formula, probes):
    return Case(name, frame, f"lm({formula}, df)", f"ols('{formula}', df)", probes)


def _eta(r_model, r_options, options):
    r = f"as.data.frame(effectsize::eta_squared({r_model}{r_options}))[, -1]"
    return Probe(r, f"fit.eta_squared({options})", 1e-4)


def _emmeans_tukey(specs, which):
    table = f"summary(pairs(emmeans(fit, ~ {specs})), infer = TRUE)"
    r = f"with({table}, cbind(-estimate, -upper.CL, -lower.CL, p.value))"
    return Probe(r, f"fit.tukey_hsd('{which}')", 1e-5)


LEVENE = [
    Probe("leveneTest(fit)", "fit.levene_test()"),
    Probe("leveneTest(fit)", "fit.levene_test()", 1e-9),
    Probe("leveneTest(fit, center = mean)", "fit.levene_test('mean')", 1e-9),
]
SUM_CODED = "update(fit, contrasts = list(a = 'contr.sum', b = 'contr.sum'))"
ETA = [
    _eta("fit", "", ""),
    _eta("fit", ", partial = FALSE, ci = 0.9", "partial=False, level=0.9"),
    _eta("Anova(fit)", "", "type=2"),
    _eta(f"Anova({SUM_CODED}, type = 3)", ", partial = FALSE", "type=3, partial=False"),
]
EVERY_TERM = Probe("do.call(rbind, TukeyHSD(aov(fit)))", "fit.tukey_hsd()", 1e-5)
CASES = [
    _case("one way", UNBALANCED, "y ~ a", [EVERY_TERM, *LEVENE, ETA[0]]),
    _case("crossed", BALANCED, "y ~ a * b", [EVERY_TERM, *LEVENE, *ETA]),
    _case("two levels", BALANCED, "y ~ b", [Probe("TukeyHSD(aov(fit))", "fit.tukey_hsd()")]),
    _case("covariate", UNBALANCED, "y ~ x + a * b", [_emmeans_tukey("a", "a"), *ETA]),
    _case("empty cell", EMPTY_CELL, "y ~ a * b", [*LEVENE, ETA[0], _emmeans_tukey("a * b", "a:b")]),
]


def _family(contrast, adjust):
    table = f"summary(contrast(emmeans(fit, 'a'), '{contrast}'), infer = TRUE, level = 0.9, adjust = '{adjust}')"
    return Probe(f"set.seed(1); with({table}, cbind(t.ratio, p.value, (upper.CL - estimate) / SE))", "", 0)


FAMILIES = [(contrast, adjust) for contrast in ("pairwise", "trt.vs.ctrl") for adjust in ADJUSTMENTS]
PRECISE_MVT = (
    "set.seed(1); r <- cov2cor(vcov(contrast(emmeans(fit, 'a'), 'eff'))); sapply(c(1, 2, 3), function(t) "
    "1 - mvtnorm::pmvt(rep(-t, 5), rep(t, 5), df = 7, corr = r, abseps = 2e-5, maxpts = 1e6))"
)
LETTERS = "multcomp::cld(emmeans(fit, 'a'), alpha = {})$.group"
ALPHAS = (0.5, 0.05, 1e-4)
MEANS = _case(
    "families",
    UNBALANCED,
    "y ~ x + a",
    [
        *(_family(*family) for family in FAMILIES),
        Probe(PRECISE_MVT, "", 0),
        *(Probe(f"noquote(paste({LETTERS.format(alpha)}, collapse = '|'))", "") for alpha in ALPHAS),
    ],
)


def recorded(case):
    return json.loads(ANSWERS.read_text(encoding="utf-8"))[case.name]


def recorded_numbers(case, position):
    return np.array(recorded(case)[position]["values"], dtype=float)


if __name__ == "__main__":
    cases = [*CASES, MEANS]
    answers = ask_r(cases, steady_only=False)["answers"]
    ANSWERS.write_text(json.dumps(dict(zip([case.name for case in cases], answers))) + "\n", encoding="utf-8")
