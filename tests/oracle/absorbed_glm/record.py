"""Cases for `glm` with absorbed factors. `python -m tests.oracle.absorbed_glm.record` asks fixest."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")


def frame(rows=400):
    """Level 0 of `a` has only zeros, level 1 only successes, and level 99 one row."""
    random = np.random.default_rng(11)
    data = pd.DataFrame({name: random.normal(size=rows) for name in ("x", "u", "t")})
    for name, levels in {"a": 16, "b": 5, "c": 3}.items():
        data[name] = random.integers(levels, size=rows)
    data["w"] = random.uniform(0.5, 2, rows)
    predictor = 0.4 * data.x - 0.2 * data.u + np.sin(data.a) / 2 + data.b / 10
    data["n"] = random.poisson(data.w * np.exp(predictor)) * (data.a != 0)
    data["z"] = (((random.logistic(size=rows) < predictor) | (data.a == 1)) & (data.a != 0)).astype(int)
    data["y"] = random.gamma(8, np.exp(predictor) / 8)
    data.loc[0, "a"] = 99
    return data


# fixest multiplies even the classical covariance by (n - 1) / (n - K), which `glm` with dummies does not.
_CLASSICAL = "fixest::coeftable(fit, vcov = 'iid', ssc = fixest::ssc(K.adj = FALSE))[, 1:3]"
_PROBES = [
    Probe(f"as.vector(t({_CLASSICAL}))", "fit.summary().coefficients.iloc[:, :3]", 1e-5),
    Probe("c(nobs(fit), deviance(fit))", "[fit.nobs(), fit.deviance()]", 1e-9),
    Probe("fitted(fit)", "fit.fitted()", 1e-5),
    Probe("as.vector(vcov(fit, cluster = ~a))", "fit.robust(cluster='a').vcov()", 1e-4),
    Probe("as.vector(vcov(fit, vcov = 'hetero'))", "fit.robust('HC1').vcov()", 1e-4),
]


def _case(formula, family, weights=None):
    r_weights = f", weights = ~{weights}" if weights else ""
    r = f"fixest::feglm({formula}, df, {family}{r_weights}, glm.tol = 1e-12, glm.iter = 99, fixef.tol = 1e-11)"
    py = f"glm({formula!r}, df, {family!r}, weights={weights!r}, epsilon=1e-13, maxit=99)"
    return Case(f"{formula}, {family}", frame(), r, py, _PROBES)


def cases():
    return [
        _case("n ~ x + u + offset(log(w)) | a + b", "poisson"),
        _case("n ~ x + u | a + b^c", "quasipoisson", weights="w"),
        _case("n ~ x + u | a + b[t]", "poisson"),
        _case("z ~ x + u | a + b + c", "binomial"),
        _case("z ~ x + u | a", 'binomial(link = "probit")'),
        _case("y ~ x + u | a + b", 'Gamma(link = "log")'),
    ]


if __name__ == "__main__":
    ANSWERS.write_text(json.dumps(ask_r(cases(), steady_only=False)) + "\n")
