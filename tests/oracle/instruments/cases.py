"""AER's and fixest's answers on synthetic data. `python -m tests.oracle.instruments.cases` records them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")


def market(rows=240, seed=0):
    """d, e and the factor k share an unseen cause with y. z1, z2, z3 and h move them, and nothing else."""
    random = np.random.default_rng(seed)
    z1, z2, z3, x, unseen, o = random.normal(size=(6, rows))
    firm, year, h = random.integers(20, size=rows), random.integers(6, size=rows), random.integers(4, size=rows)
    level = random.normal(size=20)[firm]
    d = 3 + z1 + 0.5 * z2 + 0.4 * h + 0.3 * x + level + unseen + random.normal(size=rows)
    e = z2 - z3 + unseen + random.normal(size=rows)
    k = np.digitize(z1 + z3**2 + 0.3 * unseen, [0, 1.5])
    y = 1 + d - e + x + level + (unseen + random.normal(size=rows)) * (1 + 0.5 * np.abs(z1))
    frame = pd.DataFrame({"y": y, "d": d, "e": e, "x": x, "z1": z1, "z2": z2, "z3": z3, "o": o})
    frame = frame.assign(firm=firm, year=year, w=random.uniform(0.5, 3, rows))
    frame = frame.assign(h=np.array(list("pqrs"))[h], k=np.array(list("abc"))[k], g=random.choice(list("uv"), rows))
    return frame.assign(gappy=np.where(random.random(rows) < 0.1, np.nan, z2))


def _aer_probes(*, has_intercept):
    tests = "3" if has_intercept else "2"  # without an intercept, AER centres the residuals in Sargan's test
    robust = "summary(fit, vcov = function(m) sandwich::vcovHC(m, type = 'HC1'), diagnostics = TRUE)$diagnostics"
    return [
        Probe("coef(summary(fit))[, ]", "fit.summary().coefficients", 1e-8),
        Probe(
            "with(summary(fit), c(sigma, r.squared, adj.r.squared, waldtest[1]))",
            "fit.glance()[['sigma', 'r.squared', 'adj.r.squared', 'statistic']]",
            1e-8,
        ),
        Probe(
            f"head(summary(fit, diagnostics = TRUE)$diagnostics, {tests})",
            f"fit.summary().diagnostics.head({tests})",
            1e-7,
        ),
        Probe(f"head({robust}, -1)", "fit.robust('HC1').summary().diagnostics.iloc[:-1]", 1e-7),
        Probe("sandwich::sandwich(fit)", "fit.vcov('HC0')", 1e-8),
        Probe("sandwich::vcovCL(fit, df$firm, type = 'HC1')", "fit.vcov(cluster='firm')", 1e-8),
        Probe("sandwich::NeweyWest(fit, lag = 3, prewhite = FALSE)", "fit.vcov(lag=3)", 1e-8),
        Probe("head(residuals(fit))", "fit.residuals().head(6)", 1e-8),
    ]


def _aer(formula, *, weighted=False, printed=False):
    probes = _aer_probes(has_intercept="- 1" not in formula)
    if printed:
        probes.append(Probe("summary(fit, diagnostics = TRUE)", "fit.summary()"))
    r, py = (", weights = w", ", weights='w'") if weighted else ("", "")
    return Case(formula + r, market(), f"AER::ivreg({formula}, data = df{r})", f"ivreg('{formula}', df{py})", probes)


def _fixest(formula, *, weighted=False):
    probes = [
        Probe("fixest::coeftable(fit, vcov = 'iid')[, ]", "fit.summary().coefficients", 1e-7),
        Probe("fixest::coeftable(fit, vcov = 'hetero')[, ]", "fit.robust('HC1').summary().coefficients", 1e-7),
        Probe("fixest::coeftable(fit, cluster = ~firm)[, ]", "fit.robust(cluster='firm').summary().coefficients", 1e-7),
        Probe("head(resid(fit))", "fit.residuals().head(6)", 1e-7),
        Probe(
            "sapply(fit$iv_first_stage, function(m) fixest::wald(m, '^z', cluster = ~firm, print = FALSE)$stat)",
            "fit.robust(cluster='firm').summary().diagnostics['statistic'].iloc[:-2]",
            1e-7,
        ),
    ]
    r, py = (", weights = ~w", ", weights='w'") if weighted else ("", "")
    call = f"fixest::feols({formula}, df{r}, fixef.tol = 1e-11, notes = FALSE)"
    return Case(formula + r, market(), call, f"ivreg('{formula}', df{py})", probes)


CASES = [
    _aer("y ~ d | z1", printed=True),
    _aer("y ~ d + x | z1 + z2 + x", printed=True),
    _aer("y ~ d + x | z1 + z2 + x", weighted=True),
    _aer("y ~ d + e + x + g | z1 + z2 + z3 + h + x + g", printed=True),
    _aer("y ~ d * g + x | (z1 + z2) * g + x"),
    _aer("y ~ k + x | z1 + poly(z3, 2) + x"),
    _aer("y ~ d + x | z1 + gappy + x"),
    _aer("y ~ d + x - 1 | z1 + z2 + x - 1"),
    _aer("y ~ d + factor(firm) | z1 + z2 + factor(firm)"),
    _fixest("y ~ x | d ~ z1 + z2"),
    _fixest("y ~ x | firm | d ~ z1 + z2"),
    _fixest("y ~ x + g | firm + year | d + e ~ z1 + z2 + z3", weighted=True),
    _fixest("y ~ 1 | year | d ~ z1"),
]

if __name__ == "__main__":
    ANSWERS.write_text(
        json.dumps(dict(zip([case.name for case in CASES], ask_r(CASES, steady_only=False)["answers"]))) + "\n"
    )
