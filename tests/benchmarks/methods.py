"""Every method of each kind of model beside R and statsmodels.

python -m tests.benchmarks.methods [ols glm gls] [--rows 30 10000 1000000] [--only predict anova]
"""

import argparse

import numpy as np

from tests.benchmarks.timing import Job, race, sample_frame

# statsmodels keeps what it has computed, so each call gets a result that has not been used.
PEER_SETUP = """
import copy, statsmodels.api as sm, statsmodels.formula.api as smf
from statsmodels.stats import diagnostic, outliers_influence, stattools
model = {model}
unused = model.fit()._results
def m():
    result = copy.copy(unused)
    result._cache = {{}}
    return result
"""
STORED = [
    Job("coef", "m.coef()", "coef(m)"),
    Job("fitted", "m.fitted()", "fitted(m)"),
    Job("residuals", "m.residuals()", "residuals(m)"),
    Job("nobs", "m.nobs()", "nobs(m)"),
    Job("sigma", "m.sigma()", "sigma(m)"),
    Job("formula", "m.formula()", "formula(m)"),
]
SHARED = [
    Job("print", "str(m)", "capture.output(print(m))"),
    Job("summary", "m.summary().coefficients", "coef(summary(m))"),
    Job("printed summary", "str(m.summary())", "capture.output(print(summary(m)))"),
    Job("vcov", "m.vcov()", "vcov(m)"),
    Job("confint", "m.confint()", "confint(m)"),
    Job("loglik", "m.loglik()", "logLik(m)"),
    Job("aic", "m.aic()", "AIC(m)"),
    Job("bic", "m.bic()", "BIC(m)"),
    Job("predict", "m.predict(df)", "predict(m, df)"),
    Job("predict one row", "m.predict(one)", "predict(m, one)"),
    Job("anova", "m.anova()", "anova(m)"),
    Job("anova, type 2", "m.anova(type=2)", "Anova(m)"),
    Job("anova of two fits", "anova(small, m)", "anova(small, m)"),
    Job("update", "m.update('. ~ . - x1')", "update(m, . ~ . - x1)"),
    Job("linear_hypothesis", "m.linear_hypothesis('x0 = x1')", "linearHypothesis(m, 'x0 = x1')"),
    Job("emmeans", "m.emmeans('g')", "summary(emmeans(m, 'g', data = df))"),
    Job("vif", "m.vif()", "vif(m)"),
]
INDEPENDENT = [
    Job("df_residual", "m.df_residual()", "df.residual(m)"),
    Job("deviance", "m.deviance()", "deviance(m)"),
    Job("weights", "m.weights()", "weights(m)"),
    Job("model_matrix", "m.model_matrix()", "model.matrix(m)"),
    Job("model_frame", "m.model_frame()", "model.frame(m)"),
    Job(
        "predict with errors",
        "m.predict(df, se_fit=True)",
        "predict(m, df, se.fit = TRUE)",
        "m().get_prediction(df).se",
    ),
    Job("predict terms", "m.predict(df, type='terms')", "predict(m, df, type = 'terms')"),
    Job("simulate", "m.simulate(5)", "simulate(m, 5)"),
    Job("anova, type 3", "m.anova(type=3)", "Anova(m, type = 3)"),
    Job("drop1", "m.drop1()", "drop1(m)"),
    Job("add1", "m.add1('~ . + w')", "add1(m, ~ . + w)"),
    Job("step", "m.step(trace=False)", "step(m, trace = 0)"),
    Job("extract_aic", "m.extract_aic()", "extractAIC(m)"),
    Job("hatvalues", "m.hatvalues()", "hatvalues(m)", "m().get_influence().hat_matrix_diag"),
    Job("cooks_distance", "m.cooks_distance()", "cooks.distance(m)", "m().get_influence().cooks_distance"),
    *(
        Job(name, f"m.{name}()", f"{name}(m)")
        for name in ["rstandard", "rstudent", "dffits", "dfbeta", "dfbetas", "covratio"]
    ),
    Job("influence_measures", "m.influence_measures()", "influence.measures(m)"),
    Job("alias", "m.alias()", "alias(m)"),
    Job("outlier_test", "m.outlier_test()", "outlierTest(m)"),
    Job("robust, HC3", "m.vcov('HC3')", "vcovHC(m)"),
    Job("robust, clusters", "m.vcov(cluster='firm')", "vcovCL(m, df$firm)"),
    Job("robust, NW", "m.vcov(lag=4)", "NeweyWest(m, 4, prewhite = FALSE)", "sm.stats.cov_hac(m(), 4)"),
    *(Job(name, f"m.{name}()", f"{name}(m)") for name in ("tidy", "glance", "augment")),
    Job(
        "plot", "m.plot().savefig(io.BytesIO())", "png(tempfile(), 800, 660); par(mfrow = c(2, 2)); plot(m); dev.off()"
    ),
]
LINEAR = [
    Job("fit", "ols(f, df)", ("lm(f, df)", "feols(f, df)"), "smf.ols(f, df).fit()"),
    Job("tukey_hsd", "m.tukey_hsd('g')", "summary(pairs(emmeans(m, 'g')), infer = TRUE)"),
    Job("robust, CR2", "m.robust('CR2', cluster='firm').tidy()", "lm_robust(f, df, clusters = firm)"),
    Job("bptest", "m.bptest()", "bptest(m)", "diagnostic.het_breuschpagan(m().resid, model.exog)"),
    Job("ncv_test", "m.ncv_test()", "ncvTest(m)"),
    Job("dwtest", "m.dwtest()", "dwtest(m)"),
    Job("bgtest", "m.bgtest()", "bgtest(m)", "diagnostic.acorr_breusch_godfrey(m(), 1)"),
    Job("resettest", "m.resettest()", "resettest(m)"),
    Job("shapiro_test", "m.shapiro_test()", "shapiro.test(residuals(m))"),
    Job("boxcox", "m.boxcox()", "m$y <- df$y; MASS::boxcox(m, plotit = FALSE)"),
    Job("check", "m.check()"),
    Job("stress", "m.stress(100)"),
    Job("compare", "str(compare(small, m))"),
    Job("plot_fit", "m.plot_fit('x0').savefig(io.BytesIO())"),
    Job(
        "plot_added_variable",
        "m.plot_added_variable('x0').savefig(io.BytesIO())",
        "png(tempfile()); avPlot(m, 'x0'); dev.off()",
    ),
    Job("plot_component_residual", "m.plot_component_residual('x0').savefig(io.BytesIO())"),
]
LOGISTIC = Job(
    "fit", "glm(f, df, 'binomial')", ("glm(f, binomial, df)", "feglm(f, df, binomial)"), "smf.logit(f, df).fit(disp=0)"
)
SERIAL = Job(
    "fit",
    "gls(f, df, 'corAR1(form = ~ 1 | run)', method='ML')",
    "gls(f, df, corAR1(form = ~ 1 | run), method = 'ML', control = list(returnObject = TRUE))",
)
KINDS = {
    "ols": ("y", "smf.ols(f, df)", [*LINEAR, *STORED, *SHARED, *INDEPENDENT]),
    "glm": ("event", "smf.glm(f, df, family=sm.families.Binomial())", [LOGISTIC, *STORED, *SHARED, *INDEPENDENT]),
    "gls": ("y", None, [SERIAL, *STORED, *SHARED]),
}
MOST_ROWS = {"shapiro_test": 5000, "robust, CR2": 10_000}  # R's limit, and where its time becomes hours


def race_methods(kind, rows, only):
    response, peer_model, jobs = KINDS[kind]
    count, fit = 3 if rows < 1000 else 10, jobs[0]
    formula = f"{response} ~ " + " + ".join(f"x{j}" for j in range(count)) + " + g"
    jobs = [
        job for job in jobs if rows <= MOST_ROWS.get(job.name, rows) and (not only or job.name.split(",")[0] in only)
    ]
    r_fit = (fit.r if isinstance(fit.r, str) else fit.r[0]).replace("(f,", f"({formula},")
    frame = sample_frame(rows, count).assign(run=lambda df: df.index // 5)
    frame["y"] += np.sin(frame["run"] ** 2)  # nlme's search often fails where there is no correlation to find
    race(
        f"{kind}, {rows:,} rows",
        jobs,
        frame,
        f"import io; f = {formula!r}; m = {fit.ours}; small = m.update('. ~ x0'); one = df.head(1)",
        f"f <- {formula}; m <- {r_fit}; small <- update(m, . ~ x0); one <- df[1, ]",
        f"f = {formula!r}" + PEER_SETUP.format(model=peer_model) if peer_model else "",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--rows", nargs="+", type=int, default=[30, 10_000, 1_000_000])
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    for rows in options.rows:
        for kind in options.kinds:
            race_methods(kind, rows, options.only)
