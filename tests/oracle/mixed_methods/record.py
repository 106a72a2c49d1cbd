"""Record what lme4 and lmerTest say about mixed fits: `python -m tests.oracle.mixed_methods.record`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")
_CONTROL = "control = lme4::lmerControl('bobyqa', optCtrl = list(rhoend = 1e-11))"


def frame():
    random, size = np.random.default_rng(7), 150
    g, h = random.integers(14, size=size), random.integers(6, size=size)
    x = random.normal(1, 1, size)
    intercepts, slopes = random.normal(size=(2, 14))
    noise = random.normal(size=size) + random.normal(size=6)[h]
    a, b = random.integers(3, size=(2, size))
    columns = {"y": 2 * intercepts[g] + (0.5 + slopes[g]) * x + 0.4 * a + noise, "x": x}
    columns |= {"g": [f"g{each:02}" for each in g], "h": [f"h{each}" for each in h]}
    columns |= {"a": [f"a{each}" for each in a], "b": [f"b{each}" for each in b]}
    return pd.DataFrame(columns | {"w": random.uniform(0.5, 3, size), "idle": [f"i{at % 7}" for at in range(size)]})


def _r(formula, more=""):
    return f"lmerTest::lmer({formula}, df, {more}{_CONTROL})"


def _table(r, py, tolerance=2e-4):
    return Probe(f"as.vector(t(as.matrix(as.data.frame({r}))))", f"{py}.to_numpy()", tolerance)


def _case(name, formula, probes, r="", py=""):
    return Case(name, frame(), _r(formula, r), f"lmer('{formula}', df, {py})", probes)


def cases():
    terms = [_table(f"anova(fit, type = {each})", f"fit.anova(type={each})") for each in (1, 2, 3)]
    terms.append(_table("drop1(fit)", "fit.drop1()"))
    profile = _table("confint(fit, quiet = TRUE)", "fit.confint()", 2e-3)
    deviations = _table("confint(fit, 'theta_', quiet = TRUE)", "fit.confint('theta_')", 2e-3)
    wald = _table("confint(fit, method = 'Wald', level = 0.9)", "fit.confint(method='Wald', level=0.9)")
    ranova = _table("lmerTest::ranova(fit)", "fit.ranova()")
    effects = _table("as.data.frame(lme4::ranef(fit))[4:5]", "fit.ranef().to_frame()[['condval', 'condsd']]")
    printed = [Probe(f"{name}(fit)", f"fit.{name}()") for name in ("anova", "drop1", "ranova")]
    printed[-1] = Probe("lmerTest::ranova(fit)", "fit.ranova()")
    small = "y ~ x + (1 | h)"
    compared = [
        _table(f"anova(fit, {_r(small)})", f"anova(fit, lmer('{small}', df))"),
        _table(f"anova(fit, {_r(small)}, refit = FALSE)", f"fit.anova(lmer('{small}', df), refit=False)"),
        _table("anova(fit, lm(y ~ x, df))", "anova(ols('y ~ x', df), fit)"),
    ]
    weighted = _table("anova(fit, lm(y ~ a, df, weights = w))", "fit.anova(ols('y ~ a', df, weights='w'))")
    summed = "contrasts = list(a = 'contr.sum'), ", "contrasts={'a': 'contr.sum'}"
    return [
        _case("factorial", "y ~ a * b + a * x + (1 | g)", [*terms, ranova, *printed]),
        _case("sum contrasts", "y ~ a * b + (1 | g)", terms, *summed),
        _case("nested terms", "y ~ a / b + poly(x, 2) + (1 | g)", [terms[0], terms[3]]),
        _case("no intercept", "y ~ 0 + a + b + (1 | g)", terms),
        _case("weights", "y ~ a * b + (1 | g)", [*terms, deviations, ranova, weighted], "weights = w, ", "weights='w'"),
        _case("slopes", "y ~ x + (x | g)", [profile, wald, ranova, effects, printed[-1]]),
        _case("independent", "y ~ x + (x || g)", [profile, ranova, effects], "REML = FALSE, ", "method='ML'"),
        _case("crossed", "y ~ x + (1 | h) + (1 | g)", [profile, ranova, effects, *compared]),
        _case("boundary", "y ~ 1 + (1 | g) + (1 | idle)", [profile]),
    ]


if __name__ == "__main__":
    ANSWERS.write_text(json.dumps(ask_r(cases(), steady_only=False)) + "\n")
