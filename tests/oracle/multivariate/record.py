"""R's and car's multivariate tests on synthetic data. Record with `python -m tests.oracle.multivariate.record`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")
TESTS = ("Pillai", "Wilks", "Hotelling-Lawley", "Roy")


def simulated(rows=60, levels=4):
    random = np.random.default_rng(15)
    frame = pd.DataFrame(random.normal(size=(rows, 5)), columns=["x", "z", "a", "b", "c"])
    frame["g"] = [f"g{level:03}" for level in random.integers(levels, size=rows)]
    frame["h"] = random.choice(["u", "v"], rows)
    frame["w"] = random.uniform(0.5, 2, rows)
    frame["a"] += 1 + 0.5 * frame["x"]
    frame["b"] += 0.6 * frame["a"] + (frame["g"] == "g001")
    frame["gappy"] = frame["c"].mask(frame.index % 11 == 3)
    return frame.round(4)


def _case(name, formula, *, weighted=False, types=(2, 3)):
    r_weights, weights = (", weights = w", ", weights='w'") if weighted else ("", "")
    probes = []
    for test in TESTS:
        r, ours = f"anova(fit, test = '{test}')", f"fit.anova(test='{test}')"
        if weighted:  # which R's anova refuses
            r = f"summary(manova({formula}, df, weights = w), test = '{test}', intercept = TRUE)$stats"
            probes.append(Probe(r, ours, 1e-9))
        else:
            probes += [Probe(r, ours), Probe(f"as.matrix({r})", ours, 1e-9)]
        for kind in types:
            r = f"car::Anova(fit, type = {kind}, test.statistic = '{test}')"
            probes.append(Probe(r, f"fit.anova(type={kind}, test='{test}')"))
    r_fit = f"{{options(contrasts = c('contr.sum', 'contr.poly')); lm({formula}, df{r_weights})}}"
    return Case(name, simulated(), r_fit, f"ols('{formula}', df{weights})", probes)


def _comparison(name, *rights):
    formulas = [f"cbind(a, b, c) ~ {right}" for right in rights]
    r_fits = ", ".join(f"lm({formula}, df)" for formula in formulas)
    first, *others = (f"ols('{formula}', df)" for formula in formulas)
    probes = []
    for test in TESTS:
        r, ours = f"anova({r_fits}, test = '{test}')", f"{first}.anova({', '.join(others)}, test='{test}')"
        probes += [Probe(r, ours), Probe(f"as.matrix({r})", ours, 1e-9)]
    return Case(name, simulated(), f"lm({formulas[0]}, df)", f"ols('{formulas[0]}', df)", probes)


CASES = [
    _case("interaction", "cbind(a, b, c) ~ x + g * h"),
    _case("two responses", "cbind(a, b) ~ g * x"),
    _case("weights and gaps", "cbind(a, b, gappy) ~ x + g", weighted=True),
    _case("offset", "cbind(a, b) ~ x + h + offset(z)"),
    _case("no intercept", "cbind(a, b, c) ~ 0 + x + z"),
    _case("only an intercept", "cbind(a, b, c) ~ 1"),
    _case("aliased", "cbind(a, b) ~ x + I(2 * x) + g + z", types=()),
    _comparison("growing", "1", "x + g", "x + g * h"),
    _comparison("shrinking", "x + z + g", "I(x + z)"),
]

if __name__ == "__main__":
    answers = ask_r(CASES, steady_only=False)["answers"]
    ANSWERS.write_text(json.dumps(dict(zip([case.name for case in CASES], answers))) + "\n", encoding="utf-8")
