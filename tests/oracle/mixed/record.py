"""Ask lme4, lmerTest and emmeans about mixed models. Run `python -m tests.oracle.mixed.record`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")


def pupils():
    """Classes in schools, crossed with raters. The groups are of unequal size."""
    random, rows = np.random.default_rng(5), 360
    school, room, rater = random.integers(12, size=rows), random.integers(3, size=rows), random.integers(8, size=rows)
    x, z, arm = random.normal(2, 1, rows), random.normal(size=rows), random.integers(3, size=rows)
    y = 10 + x + 0.4 * arm + random.normal(size=rows)
    y += random.normal(0, 2, 12)[school] + random.normal(0, 0.8, 12)[school] * x + random.normal(size=8)[rater]
    y += random.normal(size=(12, 3))[school, room] + random.normal(size=(12, 3))[school, arm]
    frame = pd.DataFrame({"y": y, "x": x, "z": z, "w": random.uniform(0.5, 3, rows), "rater": rater}).round(3)
    return frame.assign(
        school=[f"s{each:02}" for each in school],
        room=np.array(list("abc"))[room],
        arm=np.array(["control", "low", "strong"])[arm],
        gappy=frame.z.mask(frame.index % 17 == 5),
        balanced=5 + frame.y - frame.groupby("rater").y.transform("mean"),
    )


_PROBES = [
    Probe("c(logLik(fit), AIC(fit), BIC(fit))", "[fit.loglik(), fit.aic(), fit.bic()]", 1e-9),
    Probe("coef(summary(fit))[, 1:4]", "fit.summary().coefficients.iloc[:, :4]", 1e-4),
    Probe("as.data.frame(lme4::VarCorr(fit))[, 4:5]", "fit.varcorr()[['vcov', 'sdcor']]", 1e-4),
    Probe("head(fitted(fit), 5)", "fit.fitted().head(5)", 1e-5),
    Probe("head(residuals(fit, 'pearson'), 5)", "fit.residuals('pearson').head(5)", 1e-4),
    # lme4 leaves an offset argument out for new rows, so it is asked about the fitted ones.
    Probe("head(predict(fit), 4)", "fit.predict(df.loc[fit.fitted().index[:4]])", 1e-5),
    Probe("head(predict(fit, re.form = NA), 4)", "fit.predict(df.loc[fit.fitted().index[:4]], random=False)", 1e-5),
    Probe(
        "c(nobs(fit), sigma(fit), logLik(fit), AIC(fit), BIC(fit), -2 * logLik(fit), df.residual(fit))",
        "fit.glance()",
        1e-5,
    ),
]
_PRINTED = [Probe("summary(fit)", "fit.summary()"), Probe("fit", "fit")]
_SATTERTHWAITE = "emmeans::emmeans(fit, 'arm', lmer.df = 'satterthwaite')"
_INFERENCE = [
    Probe(f"summary({_SATTERTHWAITE})[, 2:6]", "fit.emmeans('arm').iloc[:, -5:]", 1e-4),
    Probe(f"summary(pairs({_SATTERTHWAITE}))[, 2:5]", "fit.emmeans('arm').pairs().iloc[:, -5:-1]", 1e-4),
    Probe(
        "summary(emmeans::emtrends(fit, 'arm', 'x', lmer.df = 'satterthwaite'))[, 2:4]",
        "fit.emtrends('arm', 'x').iloc[:, -5:-2]",
        1e-4,
    ),
    Probe(
        "lmerTest::contest(fit, diag(6)[5:6, ])[, c('DenDF', 'F value')]",
        "fit.linear_hypothesis(['x:armlow = 0', 'x:armstrong = 0'])[['Res.Df', 'F']].iloc[1]",
        1e-4,
    ),
    Probe(
        "lmerTest::contest(fit, diag(6), joint = FALSE)[, c(1, 2, 4, 3, 5, 6)]",
        "fit.tidy(conf_int=True).iloc[:6, [3, 4, 5, 6, 8, 9]]",
        1e-4,
    ),
    Probe("as.data.frame(lme4::VarCorr(fit))$sdcor", "fit.tidy()['estimate'][6:]", 1e-4),
    Probe(
        "head(cbind(fitted(fit), residuals(fit), predict(fit, re.form = NA)), 3)",
        "fit.augment()[['.fitted', '.resid', '.fixed']].head(3)",
        1e-4,
    ),
    Probe(
        "predict(fit, df[1:3, ], re.form = NA, se.fit = TRUE)$se.fit",
        "fit.predict(df[:3], random=False, se_fit=True)['se.fit']",
        1e-4,
    ),
    Probe(
        "as.data.frame(marginaleffects::avg_slopes(fit, variables = 'x', re.form = NA))[, c('estimate', 'std.error')]",
        "fit.avg_slopes('x')[['estimate', 'std.error']]",
        1e-3,
    ),
]


def _case(formula, probes=(), r="", py=""):
    control = "control = lme4::lmerControl('bobyqa', optCtrl = list(rhobeg = 0.1, rhoend = 1e-12))"
    return Case(
        f"{formula}{py}",
        pupils(),
        f"lmerTest::lmer({formula}, df{r}, {control}); fit@call$control <- NULL",
        f"lmer({formula!r}, df{py})",
        [*_PROBES, *probes],
    )


CASES = [
    _case("y ~ x + (1 | school)", _PRINTED),
    _case("y ~ x * arm + (x | school)", [*_PRINTED, *_INFERENCE]),
    _case("y ~ x + (x || school)", _PRINTED, ", REML = FALSE, weights = w", ", method='ML', weights='w'"),
    _case("y ~ x + (arm | school)", _PRINTED),
    _case("y ~ x + (0 + arm | school)"),
    _case("y ~ 1 + (0 + log(w) | school)"),
    _case("y ~ x + arm + (1 | school/room)", _PRINTED),
    _case("y ~ x + (1 | rater) + (x || school)", _PRINTED),
    _case("y ~ arm + (1 | rater) + (x | school) + (1 | school:arm)", _PRINTED),
    _case("y ~ x + gappy + offset(z) + (1 | school)", r=", weights = w", py=", weights='w'"),
    _case("y ~ x + (1 | school)", _PRINTED, ", offset = z, subset = x > 1", ", offset='z', subset='x > 1'"),
    _case("y ~ x + I(2 * x) + poly(z, 2) + (1 | school)", _PRINTED),
    _case("y ~ arm + (arm | school)", r=", contrasts = list(arm = 'contr.sum')", py=", contrasts={'arm': 'contr.sum'}"),
    _case("balanced ~ 1 + (1 | rater)"),
]

if __name__ == "__main__":
    answers = dict(zip((case.name for case in CASES), ask_r(CASES, steady_only=False)["answers"]))
    ANSWERS.write_text(json.dumps(answers) + "\n")
