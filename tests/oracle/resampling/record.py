"""Record R's intervals for given draws, and its leave-one-out errors: python -m tests.oracle.resampling.record"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from olsformula import examples, ols
from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")
INTERVALS = {"bca": "bca[4:5]", "perc": "percent[4:5]", "basic": "basic[4:5]", "norm": "normal[2:3]"}
VALIDATED = [
    ("weight ~ poly(light, 2) * soil", "gaussian"),
    ("weight ~ ns(light, 3)", "gaussian"),
    ("flowers ~ light + offset(log(water))", "poisson"),
    ("survived ~ light", "binomial"),
]


def plants():
    return examples.plants()[:40]


def skewed_bootstrap():
    return ols("I(flowers^2) ~ light", plants()).boot(999, seed=1)


def _intervals_case():
    data, draws = plants(), skewed_bootstrap().draws["light"]
    frame = pd.concat([draws.rename("t"), data[["flowers", "light"]].astype(float)], axis="columns")
    code = """{
        rows <- df[1:40, ]; slope <- function(d, i) coef(lm(I(flowers^2) ~ light, d[i, ]))[[2]]
        fit <- boot::boot(rows, slope, 999); fit$t[, 1] <- df$t
        jack <- sapply(1:40, function(i) slope(rows, -i)); fit$L <- mean(jack) - jack; fit }"""
    probes = [
        Probe(f"boot::boot.ci(fit, 0.93, '{kind}', L = fit$L)${field}", kind, 1e-9) for kind, field in INTERVALS.items()
    ]
    return Case("intervals", frame, code, "", probes)


def main():
    cases = [_intervals_case()]
    for formula, family in VALIDATED:
        probe = Probe("boot::cv.glm(df, fit)$delta[1]", formula, 1e-6)
        cases.append(Case(formula, plants(), f"{{library(splines); glm({formula}, {family}, df)}}", "", [probe]))
    answers = {
        probe.py: np.array(answer["values"], float).tolist()
        for case, answered in zip(cases, ask_r(cases, steady_only=False)["answers"])
        for probe, answer in zip(case.probes, answered)
    }
    ANSWERS.write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    main()
