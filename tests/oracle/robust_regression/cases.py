"""MASS's and sandwich's answers on synthetic data. `python -m tests.oracle.robust_regression.cases` records them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")
_CLOSE = 1e-6


def contaminated(rows=90, seed=0):
    random = np.random.default_rng(seed)
    x, z, o = random.normal(size=(3, rows))
    frame = pd.DataFrame({"x": x, "z": z, "o": o, "w": random.uniform(0.3, 3, rows), "firm": np.arange(rows) % 15})
    frame["g"] = np.resize(list("aabbcc" + "b"), rows)
    frame["y"] = 2 + x - 0.5 * z + (frame.g == "b") + random.standard_t(2, rows)
    return frame.assign(gappy=np.where(np.arange(rows) % 11 == 3, np.nan, z))


_BASIC = [
    Probe("coef(summary(fit))", "fit.summary().coefficients", _CLOSE),
    Probe("c(fit$s, summary(fit)$stddev)", "[fit.sigma(), fit.summary().stddev]", _CLOSE),
    Probe("fit$w", "fit.weights('robustness')", _CLOSE),
    Probe("fitted(fit)", "fit.fitted()", _CLOSE),
    Probe("vcov(fit)", "fit.vcov()", _CLOSE),
    Probe(
        "coef(fit) + outer(sqrt(diag(vcov(fit))), qt(c(.025, .975), summary(fit)$df[2]))",
        "fit.confint()",
        _CLOSE,
    ),
]
_SANDWICHES = [
    Probe("sandwich::vcovHC(fit)", "fit.robust().vcov()", _CLOSE),
    *(
        Probe(f"sandwich::vcovHC(fit, '{hc}')", f"fit.robust('{hc}').vcov()", _CLOSE)
        for hc in ("HC0", "HC1", "HC2", "HC4")
    ),
    Probe("sandwich::vcovCL(fit, df$firm)", "fit.robust(cluster='firm').vcov()", _CLOSE),
    Probe("sandwich::vcovCL(fit, df$firm, type = 'HC1')", "fit.robust('HC1', cluster='firm').vcov()", _CLOSE),
    Probe("sandwich::NeweyWest(fit, lag = 2, prewhite = FALSE)", "fit.robust(lag=2).vcov()", _CLOSE),
    Probe("vcov(fit)", "fit.robust().robust('const').vcov()", _CLOSE),
]
_NEW_ROW = "data.frame(x = 1, z = 2, g = 'b')"
_INFERENCE = [
    Probe("car::Anova(fit)$F[1:3]", "fit.anova(type=2)['F'].iloc[:3]", _CLOSE),
    Probe("car::linearHypothesis(fit, 'x = 1')$F[2]", "fit.linear_hypothesis('x = 1')['F'].iloc[1:]", _CLOSE),
    Probe(
        "as.matrix(summary(emmeans::emmeans(fit, 'g', data = df))[c('emmean', 'SE')])",
        "fit.emmeans('g')[['emmean', 'SE']]",
        _CLOSE,
    ),
    Probe(f"predict(fit, {_NEW_ROW})", "fit.predict({'x': [1], 'z': [2], 'g': ['b']})", _CLOSE),
]


def _case(formula, psi, probes, *, r="", py="", rows=90):
    return Case(
        f"{formula}, {psi}{py}, {rows} rows",
        contaminated(rows).set_axis(range(1, rows + 1)),
        f"MASS::rlm({formula}, df, psi = MASS::psi.{psi}, acc = 1e-13, maxit = 2000{r})",
        f"rlm('{formula}', df, '{psi}'{py})",
        probes,
    )


def _printed(correlation):
    """Without the call, which a blank line does not follow. The NULL is the value of writeLines."""
    printed = f"capture.output(summary(fit, correlation = {str(correlation).upper()}))"
    r = f"lines <- {printed}; writeLines(lines[grep('^Residuals:', lines):length(lines)])"
    return Probe(r, f"'Residuals:' + str(fit.summary({correlation})).partition('Residuals:')[2] + '\\nNULL'")


CASES = [
    case
    for psi, constant in (("huber", "k"), ("bisquare", "c"))
    for case in (
        _case("y ~ x + z + g", psi, [*_BASIC, *_SANDWICHES, *_INFERENCE, _printed(True)]),
        _case("y ~ x * g", psi, [*_BASIC, _printed(False)], r=", weights = w", py=", weights='w'"),
        _case("y ~ gappy + offset(o)", psi, [*_BASIC, _printed(False)]),
        _case("y ~ 0 + poly(x, 2)", psi, _BASIC, r=f", {constant} = 2.5", py=", k=2.5"),
        _case("y ~ 1", psi, [*_BASIC, _printed(False)]),
        _case("y ~ x", psi, [*_BASIC, _printed(False)], rows=7),
    )
]

if __name__ == "__main__":
    answers = ask_r(CASES, steady_only=False)["answers"]
    ANSWERS.write_text(json.dumps(dict(zip([case.name for case in CASES], answers))) + "\n")
