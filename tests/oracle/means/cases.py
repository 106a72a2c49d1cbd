"""Marginal means and their contrasts, in R and here. `python -m tests.oracle.means.cases` records R's answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")
WEIGHTS = ("equal", "proportional", "outer", "cells", "flat")


def trial(rows=160):
    random = np.random.default_rng(13)
    frame = pd.DataFrame(
        {
            "a": random.choice(list("pqrs"), rows, p=[0.4, 0.25, 0.2, 0.15]),
            "b": random.choice(list("uvw"), rows, p=[0.5, 0.3, 0.2]),
            "c": random.choice(["no", "yes"], rows, p=[0.7, 0.3]),
            "dose": random.choice([1, 2, 3, 4, 5, 6, 7], rows),
            "x": random.uniform(1, 5, rows).round(2),
            "w": random.integers(1, 4, rows),
        }
    )
    signal = 0.25 * frame.a.map(ord).sub(112) + 0.2 * (frame.b == "v") + 0.1 * frame.x
    return frame.assign(
        y=np.exp(signal + random.normal(0, 0.4, rows)).round(3),
        k=random.poisson(np.exp(signal)),
        hit=(random.random(rows) < 0.2 + signal / 3).astype(int),
        share=random.uniform(0.1, 0.9, rows).round(3),
        unit=frame.a + frame.b.where((frame.a != "p") | (frame.b != "w"), "u"),
        gappy=frame.b.where(frame.b != "w"),
    )


def text(r, py):
    """R's messages are printed too, as a console shows them."""
    show = "function(m) { cat(conditionMessage(m)); invokeRestart('muffleMessage') }"
    return Probe(f"withCallingHandlers({r}, message = {show})", py)


def values(r, py, tolerance=1e-7):
    return Probe(f"Filter(is.numeric, as.data.frame({r}))", py, tolerance)


def both(r, py, tolerance=1e-5):
    return [text(r, py), values(r, py, tolerance)]


def linear(formula, probes, r="", py=""):
    return Case(formula + py, trial(), f"lm({formula}, df{r})", f"ols({formula!r}, df{py})", probes)


def weighted(*specs, kinds=WEIGHTS):
    return [
        values(f"emmeans(fit, {each}, weights = '{kind}')", f"fit.emmeans('{each}', weights='{kind}')")
        for each in specs
        for kind in kinds
    ]


R, PY = "emmeans(fit, 'a')", "fit.emmeans('a')"
R_BACK, PY_BACK = "emmeans(fit, 'a', type = 'response')", "fit.emmeans('a', type='response')"
BACK = [
    text(R, PY),
    text(f"pairs({R})", f"{PY}.pairs()"),
    *both(R_BACK, PY_BACK),
    *both(f"pairs({R_BACK})", f"{PY_BACK}.pairs()"),
    *both(f"confint(pairs({R_BACK}))", f"{PY_BACK}.pairs().confint()"),
    values(f"pairs(regrid({R}))", f"{PY}.regrid().pairs()", 1e-4),
]
CONTRASTS = [
    *(
        probe
        for method in ("pairwise", "revpairwise", "poly", "eff")
        for probe in both(f"contrast({R}, '{method}')", f"{PY}.contrast('{method}')")
    ),
    *(
        text(f"contrast({R}, '{method}', adjust = 'holm')", f"{PY}.contrast('{method}', adjust='holm')")
        for method in ("consec", "trt.vs.ctrl", "trt.vs.ctrlk")
    ),
    *(
        text(f"confint(pairs({R}), level = 0.9, adjust = '{adjust}')", f"{PY}.pairs().confint(0.9, adjust='{adjust}')")
        for adjust in ("tukey", "sidak", "scheffe", "holm", "none")
    ),
    values(f"{{set.seed(1); confint(contrast({R}, 'consec'))}}", f"{PY}.contrast('consec').confint()", 2e-2),
    values(
        f"{{set.seed(1); confint(contrast({R}, 'trt.vs.ctrl', ref = 4, adjust = 'mvt'))}}",
        f"{PY}.contrast('trt.vs.ctrl', ref='s').confint()",
        2e-2,
    ),
    text(f"confint({R}, adjust = 'bonferroni')", f"{PY}.confint(adjust='bonferroni')"),
    text(f"contrast({R}, list(z = c(1, 1, -2, 0)))", f"{PY}.contrast({{'z': [1, 1, -2, 0]}})"),
    text(f"pairs(contrast({R}, 'consec'))", f"{PY}.contrast('consec').pairs()"),
    text(f"multcomp::cld({R})", f"{PY}.cld()"),
    text(f"multcomp::cld({R}, Letters = letters, alpha = 0.2)", f"{PY}.cld(letters='abcd', alpha=0.2)"),
    text("contrast(emmeans(fit, 'dose'), 'poly')", "fit.emmeans('dose').contrast('poly')"),
    text("contrast(emmeans(fit, 'dose'))", "fit.emmeans('dose').contrast()"),
]
CROSSED = [
    text(R, PY),
    text("emmeans(fit, ~ a | c)", "fit.emmeans('~ a | c')"),
    text("multcomp::cld(emmeans(fit, ~ a | b))", "fit.emmeans('~ a | b').cld()"),
    text("pairs(emmeans(fit, ~ a | b), by = 'a')", "fit.emmeans('~ a | b').pairs(by='a')"),
    text(
        "contrast(emmeans(fit, ~ a * b, type = 'response'), interaction = c('poly', 'consec'))",
        "fit.emmeans('~ a * b', type='response').contrast(interaction=['poly', 'consec'])",
    ),
    text("contrast(emmeans(fit, ~ a * b), interaction = 'pairwise')", "fit.emmeans('~ a * b').contrast('interaction')"),
    text(f"contrast({R_BACK}, list(z = c(1, 1, 0, 0)))", f"{PY_BACK}.contrast({{'z': [1, 1, 0, 0]}})"),
    values(
        "emmeans(fit, 'a', at = list(b = c('w', 'u')), weights = 'proportional')",
        "fit.emmeans('a', at={'b': ['w', 'u']}, weights='proportional')",
    ),
    values("pairs(emmeans(fit, ~ a | b, vcov. = vcovHC(fit)))", "fit.robust().emmeans('~ a | b').pairs()", 1e-5),
    *weighted("~ a", "~ 1", "~ c | b"),
]
NESTED = [*both(R, PY), *both(f"pairs({R})", f"{PY}.pairs()"), values("emmeans(fit, 'c')", "fit.emmeans('c')")]
TRENDS = [
    text("emtrends(fit, 'a', 'x', delta.var = 1e-6)", "fit.emtrends('a', 'x')"),
    values("pairs(emtrends(fit, 'a', 'x', delta.var = 1e-7))", "fit.emtrends('pairwise ~ a', 'x')", 1e-4),
    values(
        "emtrends(fit, ~ a | x, 'x', at = list(x = c(2, 4)), delta.var = 1e-7)",
        "fit.emtrends('~ a | x', 'x', at={'x': [2, 4]}).reset_index('x').astype(float)",
        1e-4,
    ),
]
EMPTY_CELL = {"r": ", subset = a != 'p' | b != 'w'", "py": ", subset=\"a != 'p' | b != 'w'\""}

CASES = [
    linear("y ~ a + factor(dose) + x", CONTRASTS),
    linear("log(y) ~ a * b + c + x", CROSSED),
    linear("y ~ a * b + c", weighted("~ a"), r=", weights = w", py=", weights='w'"),
    linear(
        "y ~ a * b",
        [
            *both(f"pairs({R})", f"{PY}.pairs()"),
            *both("pairs(emmeans(fit, ~ a | b))", "fit.emmeans('pairwise ~ a | b')"),
            text(f"multcomp::cld({R})", f"{PY}.cld()"),
            *weighted("~ a", kinds=("cells", "flat")),
        ],
        **EMPTY_CELL,
    ),
    linear(
        "y ~ a + unit + c",
        [
            *NESTED,
            *weighted("~ a", "~ c", kinds=("cells", "flat", "proportional")),
            text("emmeans(fit, 'unit')", "fit.emmeans('unit')"),
            values("pairs(emmeans(fit, ~ unit | a))", "fit.emmeans('~ unit | a').pairs()", 1e-5),
        ],
    ),
    linear("y ~ a / unit + c", NESTED),
    linear("y ~ c / a / b", [*weighted("~ c", "~ a", kinds=("equal", "cells")), *both(R, PY)]),
    Case(
        "gls",
        trial().sort_values("unit", ignore_index=True),  # R's degrees of freedom depend on the order of the rows
        "{trial <- df; gls(log(y) ~ a + x, trial, corCompSymm(form = ~ 1 | unit))}",
        "gls('log(y) ~ a + x', df, 'corCompSymm(form = ~ 1 | unit)')",
        [values(R_BACK, PY_BACK, 1e-2)],
    ),
    linear("y ~ a / b + c", [*NESTED, text("emmeans(fit, 'b')", "fit.emmeans('b')")], **EMPTY_CELL),
    linear("y ~ a * x + b", [*TRENDS, text(R, PY)]),
    linear("y ~ a * poly(x, 2)", TRENDS),
    linear("y ~ a * log(x)", [*TRENDS, values("emtrends(fit, 'a', 'log(x)')", "fit.emtrends('a', 'log(x)')")]),
    *(
        linear(f"{response} ~ a + b", BACK)
        for response in ("log(y)", "log2(y)", "log10(y)", "log(y + 2)", "log1p(y)", "sqrt(y)", "logit(share)")
    ),
    *(
        Case(
            f"{response} {family}",
            trial(),
            f"glm({response} ~ a + b, {family}, df)",
            f"glm('{response} ~ a + b', df, {family!r})",
            BACK,
        )
        for response, family in [
            ("hit", "binomial"),
            ("hit", 'binomial(link = "probit")'),
            ("k", "poisson"),
            ("y", "Gamma"),
        ]
    ),
    Case(
        "trials",
        trial(),
        "glm(cbind(k, dose) ~ a + b + c, binomial, df, w)",
        "glm('cbind(k, dose) ~ a + b + c', df, 'binomial', weights='w')",
        weighted("~ a"),
    ),
    linear("scale(y) ~ a + b", [*both(R_BACK, PY_BACK), *both(f"pairs({R_BACK})", f"{PY_BACK}.pairs()")]),
]

if __name__ == "__main__":
    ANSWERS.write_text(json.dumps(ask_r(CASES, steady_only=False), indent=0) + "\n")
