"""Questions for fixest about least squares. Record its answers with: python -m tests.oracle.absorbed_ols.record"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")


def panel(seed=5, rows=240):
    """Firms `a` lie within regions, and `size` is a firm's own."""
    random = np.random.RandomState(seed)
    frame = pd.DataFrame({name: random.randint(count, size=rows) for name, count in (("a", 20), ("b", 7), ("c", 4))})
    frame = frame.assign(x=random.normal(size=rows) + frame["a"] / 9, z=random.normal(size=rows))
    frame = frame.assign(t=random.normal(size=rows), w=random.uniform(0.5, 3, rows), g=random.choice(list("pqr"), rows))
    frame = frame.assign(region=frame["a"] // 4, size=np.sqrt(frame["a"] + 0.1), row=np.arange(rows))
    frame = frame.assign(unit=frame["row"] // 12, period=frame["row"] % 12)
    mean = frame["x"] - frame["z"] / 2 + np.sin(frame["a"]) + frame["b"] / 3 + (frame["g"] == "q")
    return frame.assign(y=mean + random.normal(size=rows))


def _errors(r_type, arguments):
    return Probe(f"c(fixest::se(fit, vcov = {r_type}))", f"fit.robust({arguments}).tidy()['std.error']", 1e-7)


def _table(r_options, fit):
    return Probe(f"unname(fixest::coeftable(fit, {r_options})[, 1:4])", f"{fit}.summary().coefficients", 1e-6)


PROBES = [
    _table("vcov = 'iid'", "fit"),
    *(_table(f"cluster = ~ {by}", f"fit.robust(cluster='{by}')") for by in ("a", "b", "region", "a + b", "a^c")),
    _errors("'hetero'", ""),
    _errors("fixest::vcov_NW(unit = ~ unit, time = ~ period, lag = 3)", "lag=3"),
    Probe(
        "c(nobs(fit), fixest::r2(fit, c('r2', 'ar2', 'wr2')))",
        "(fit.glance())[['nobs', 'r.squared', 'adj.r.squared', 'within.r.squared']]",
        1e-7,
    ),
    Probe("head(fitted(fit), 9)", "fit.fitted()[:9]", 1e-6),
]
FIXEF = Probe("unlist(fixest::fixef(fit, sorted = TRUE))", "pd.concat(list(fit.fixef().values()))", 1e-5)


def _case(formula, probes, *, weighted=False):
    r_options, options = (", weights = ~ w, offset = ~ t", ", weights='w', offset='t'") if weighted else ("", "")
    r = f"fixest::feols({formula}, df, fixef.tol = 1e-11, notes = FALSE{r_options})"
    return Case(
        formula,
        panel(),
        r,
        f"ols('{formula}', df, panel=('unit', 'period'){options})",
        probes,
    )


CASES = [
    _case("y ~ x + z | a", [*PROBES, FIXEF]),
    _case("y ~ x + g | a + b", [*PROBES, FIXEF], weighted=True),
    _case("y ~ x + z | b + a + c", [*PROBES, FIXEF]),
    _case("y ~ x + z | a^c + b", PROBES[:6]),
    _case("y ~ x + z | a[t] + b", PROBES),
    _case("y ~ x + z | a[t]", [*PROBES, FIXEF]),
]


def recorded(case):
    return json.loads(ANSWERS.read_text(encoding="utf-8"))[case.name]


if __name__ == "__main__":
    answers = ask_r(CASES, steady_only=False)["answers"]
    ANSWERS.write_text(json.dumps(dict(zip([case.name for case in CASES], answers))) + "\n", encoding="utf-8")
