"""Time the further models and methods beside R: python -m tests.benchmarks.models [ROWS ...]

It needs the R packages of `timing.R`, and MASS, AER, lme4 and boot.
"""

import sys

import numpy as np

from tests.benchmarks.timing import Job, race, sample_frame

TERMS = "x0 + x1 + x2 + g"
JOBS = [
    Job("absorbed", f"ols('y ~ {TERMS} | firm', df).tidy()", f"coeftable(feols(y ~ {TERMS} | firm, df))"),
    Job(
        "absorbed Poisson",
        f"glm('count ~ {TERMS} | firm', df, 'poisson').tidy()",
        f"coeftable(fepois(count ~ {TERMS} | firm, df))",
    ),
    Job(
        "ivreg",
        "ivreg('y ~ x1 | x0 ~ x2 + x3', df).tidy()",
        (
            "coeftable(feols(y ~ x1 | x0 ~ x2 + x3, df))",
            "coef(summary(AER::ivreg(y ~ x0 + x1 | x1 + x2 + x3, data = df)))",
        ),
    ),
    Job(
        "lmer",
        f"lmer('y ~ {TERMS} + (1 | firm)', df).tidy()",
        f"coef(summary(lme4::lmer(y ~ {TERMS} + (1 | firm), df)))",
    ),
    Job("glm_nb", f"glm_nb('count ~ {TERMS}', df).tidy()", f"coef(summary(MASS::glm.nb(count ~ {TERMS}, df)))"),
    Job("rlm", f"rlm('y ~ {TERMS}', df).tidy()", f"coef(summary(MASS::rlm(y ~ {TERMS}, df)))"),
    Job("Pillai", "ols('cbind(y, x3, x4) ~ x0 + g', df).anova()", "anova(lm(cbind(y, x3, x4) ~ x0 + g, df))"),
    Job("contrasts", "fit.emmeans('g').pairs()", "summary(pairs(emmeans(fit, 'g')))"),
    Job("delta_method", "fit.delta_method('x0 / x1')", "deltaMethod(fit, 'x0 / x1')"),
    Job("cv", "fit.cv(10, seed=1).error", "boot::cv.glm(df, as_glm, K = 10)"),
    Job("model_matrix", f"model_matrix('~ {TERMS}', df)", f"model.matrix(~ {TERMS}, df)"),
]


def grouped_frame(rows):
    frame, random = sample_frame(rows, numeric=5), np.random.default_rng(2)
    effects = random.normal(size=frame.firm.max() + 1)[frame.firm]
    means = np.exp(1 + 0.3 * frame.x0) * random.gamma(2, 0.5, rows)
    return frame.assign(y=frame.y + effects, count=random.poisson(means).astype(float))


if __name__ == "__main__":
    for rows in map(int, sys.argv[1:] or [200, 100_000]):
        race(
            f"{rows:,} rows",
            JOBS,
            grouped_frame(rows),
            setup=f"fit = ols('y ~ {TERMS}', df)",
            r_setup=f"fit <- lm(y ~ {TERMS}, df); as_glm <- glm(y ~ {TERMS}, data = df)",
        )
