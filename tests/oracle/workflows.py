"""Chosen cases for what the random models do not reach: every method, and the corners of the formula language."""

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe
from tests.oracle.random_models import random_frame

NEW_R = 'data.frame(x1 = c(-3, 0.5, 9), x2 = c(0.2, 4, 11), f = c("hi", "lo", "mid"), b = TRUE, k = 2)'
NEW_PY = "{'x1': [-3, 0.5, 9], 'x2': [0.2, 4, 11], 'f': ['hi', 'lo', 'mid'], 'b': True, 'k': 2}"


def frame(rows=72, seed=11):
    random = np.random.RandomState(seed)
    made = random_frame(random, rows, with_gaps=False)
    position = np.arange(rows)
    made["firm"], made["year"] = position // 6, position % 6
    made["time"] = made["year"] + (made["year"] > 2) + 2 * (made["year"] > 4)
    made["row"], made["column"] = np.array(["p", "q", "r"])[position % 3], np.array(["u", "v"])[position % 2]
    noise = random.normal(size=rows) * (0.5 + made["x2"] / 6)
    made["y"] = (
        20
        + made["x1"]
        + 0.4 * made["x2"]
        + made["f"].cat.codes
        + noise
        + 0.6 * np.roll(noise, 1)
        + random.normal(size=rows // 6)[made["firm"]]
    )
    made["text"] = pd.Series(["ab", "Ac", "bd"] * (rows // 3), made.index)
    return made


def values(r, py, tolerance=1e-7):
    return Probe(r, py, tolerance)


LINEAR = [
    Probe("summary(fit, correlation = TRUE)", "fit.summary(correlation=True)"),
    values("vcov(fit)", "fit.vcov()"),
    values("confint(fit, level = 0.9)", "fit.confint(level=0.9)"),
    values("model.matrix(fit)[1:5, ]", "fit.model_matrix().head()"),
    values(
        f'predict(fit, {NEW_R}, interval = "prediction", weights = 2)',
        f"fit.predict({NEW_PY}, interval='prediction', weights=2)",
    ),
    values(f'predict(fit, {NEW_R}, type = "terms")', f"fit.predict({NEW_PY}, type='terms')"),
    values(
        f'predict(fit, {NEW_R}, type = "terms", se.fit = TRUE)$se.fit',
        f"fit.predict({NEW_PY}, type='terms', se_fit=True)['se.fit']",
    ),
    Probe("Anova(fit)", "fit.anova(type=2)"),
    Probe('Anova(update(fit, contrasts = list(f = "contr.sum")), type = 3)', "fit.anova(type=3)"),
    Probe(
        'linearHypothesis(fit, c("x1 + 2 * x2 = 1", "fmid = fhi"))',
        "fit.linear_hypothesis(['x1 + 2 * x2 = 1', 'fmid = fhi'])",
    ),
    Probe(
        "step(fit, list(lower = ~ x2, upper = ~ . + x3 + b * x1), k = 3)",
        "fit.step({'lower': '~ x2', 'upper': '~ . + x3 + b * x1'}, k=3)",
    ),
    values("influence.measures(fit)$infmat[1:9, ]", "fit.influence_measures().iloc[:9, :-1]"),
    values("apply(influence.measures(fit)$is.inf, 1, any)", "fit.influence_measures()['inf']"),
    values("dfbeta(fit)[1:9, ]", "fit.dfbeta().head(9)"),
    values("rstandard(fit)[1:9]", "fit.rstandard().head(9)"),
    values("vif(fit)", "fit.vif()"),
    Probe("outlierTest(fit)", "fit.outlier_test()"),
    Probe("ncvTest(fit)", "fit.ncv_test()"),
    *(values(f'vcovHC(fit, "HC{kind}")', f"fit.vcov('HC{kind}')") for kind in range(5)),
    values("NeweyWest(fit, lag = 4, prewhite = FALSE)", "fit.vcov('NW', lag=4)"),
    values("vcovCL(fit, ~ firm)", "fit.vcov(cluster='firm')"),
    values("vcovCL(fit, ~ firm + year)", "fit.vcov(cluster=['firm', 'year'])"),
    values("head(Anova(fit, vcov. = vcovHC(fit))[, 2:3], -1)", "fit.robust().anova(type=2).iloc[:-1, 1:]"),
    values("as.data.frame(emmeans(fit, 'f'))[, -1]", "fit.emmeans('f')"),
    values(
        "as.data.frame(emmeans(fit, 'f', vcov. = vcovHC(fit), at = list(x1 = 3)))[, -1]",
        "fit.robust().emmeans('f', at={'x1': 3})",
    ),
    values("as.data.frame(pairs(emmeans(fit, 'f')))[, -1]", "fit.emmeans('f', pairwise=True)", 1e-5),
    values("as.data.frame(glance(fit))", "fit.glance()"),
    values(
        "as.data.frame(augment(fit))[1:5, c('.fitted', '.resid', '.hat', '.sigma', '.cooksd', '.std.resid')]",
        "fit.augment().iloc[:5, -6:]",
    ),
]
UNWEIGHTED = [
    values(
        "diff(MASS::boxcox(update(fit, y = TRUE, qr = TRUE), c(-1, 0, 0.5, 2), plotit = FALSE)$y)",
        "np.diff(fit.boxcox([-1, 0, 0.5, 2]).profile)",
    ),
    Probe("bptest(fit)", "fit.bptest()"),
    Probe("bptest(fit, studentize = FALSE)", "fit.bptest(studentize=False)"),
    Probe("bgtest(fit, 3)", "fit.bgtest(3)"),
    Probe("resettest(fit)", "fit.resettest()"),
    Probe("resettest(fit, 3)", "fit.resettest(3)"),
    Probe("resettest(fit, c(2, 4))", "fit.resettest([2, 4])"),
    Probe("shapiro.test(residuals(fit))", "fit.shapiro_test()"),
    Probe('dwtest(fit, alternative = "two.sided", iterations = 500)', "fit.dwtest('two.sided')"),
    Probe("dwtest(fit, exact = FALSE)", "fit.dwtest(exact=False)"),
    values("unlist(powerTransform(fit)$lambda)", "[fit.boxcox(np.linspace(-4, 4, 81)).power]", 1e-3),
]
CR2 = "summary(lm_robust(y ~ x1 + x2 + f, df, clusters = firm{}))$coefficients[, c(2, 4, 5, 6)]"
CR2_PY = "fit.robust('CR2', cluster='firm').tidy(conf_int=True).iloc[:, [2, 4, 5, 6]]"
FACTORIAL = [
    Probe('TukeyHSD(aov(fit), "row")', "fit.tukey_hsd('row')"),
    values("TukeyHSD(aov(fit), conf.level = 0.9)$`row:column`", "fit.tukey_hsd('row:column', level=0.9)", 1e-4),
    # R's note on the interaction is a message, which is not recorded here.
    Probe('emmeans(fit, "row")', "str(fit.emmeans('row')).split('interactions', 1)[1]"),
    Probe("emmeans(fit, ~ row | column)", "fit.emmeans('row', by='column')"),
    Probe("emmeans(fit, ~ row * column)", "fit.emmeans(['row', 'column'])"),
    Probe("pairs(emmeans(fit, ~ row | column))", "fit.emmeans('pairwise ~ row | column')"),
]
GENERALIZED = [
    Probe("summary(fit)", "fit.summary()"),
    Probe("Anova(fit)", "fit.anova(type=2)"),
    Probe('linearHypothesis(fit, "x1 = 0.1")', "fit.linear_hypothesis('x1 = 0.1')"),
    Probe("anova(update(fit, . ~ x1), fit)", "anova(fit.update('. ~ x1'), fit)"),
    values("confint(fit)", "fit.confint()", 5e-3),
    *(
        values(f'residuals(fit, "{kind}")[1:6]', f"fit.residuals('{kind}').head(6)")
        for kind in ("deviance", "pearson", "working", "response")
    ),
    values(
        f'do.call(cbind, predict(fit, {NEW_R}, type = "response", se.fit = TRUE)[1:2])',
        f"fit.predict({NEW_PY}, type='response', se_fit=True)",
    ),
    values("influence.measures(fit)$infmat[1:6, ]", "fit.influence_measures().iloc[:6, :-1]"),
    values("rstudent(fit)[1:6]", "fit.rstudent().head(6)"),
    values("vcovCL(fit, ~ firm)", "fit.vcov(cluster='firm')"),
    values("as.data.frame(glance(fit))", "fit.glance()"),
    values("as.data.frame(emmeans(fit, 'f'))[, 2:3]", "fit.emmeans('f').iloc[:, :2]"),
]
CORRELATED = [
    values("summary(fit)$tTable[, 1:3]", "fit.summary().coefficients.iloc[:, :3]", 1e-3),
    values("c(logLik(fit), AIC(fit), BIC(fit))", "[fit.loglik(), fit.aic(), fit.bic()]", 1e-6),
    values("fit$sigma", "[fit.sigma()]", 1e-3),
    values('residuals(fit, "normalized")[1:12]', "fit.residuals('normalized').head(12)", 2e-3),
    values("intervals(fit, which = 'coef')$coef[, -2]", "fit.confint()", 2e-3),
    values("anova(fit)[, 1:2]", "fit.anova().iloc[:, :2]", 1e-3),
]
STRUCTURES = [
    ("corAR1()", None),
    ("corAR1(form = ~ 1 | firm)", None),
    ("corAR1(0.2, form = ~ time | firm)", None),
    ("corCompSymm(form = ~ 1 | firm)", None),
    (None, "varPower(form = ~ x2)"),
    (None, "varPower(form = ~ x2 | column)"),
    (None, "varExp(form = ~ x2)"),
    (None, "varIdent(form = ~ 1 | f)"),
    (None, "varFixed(~ x2)"),
    (None, "varPower()"),
    ("corAR1(form = ~ year | firm)", "varComb(varIdent(form = ~ 1 | column), varExp(form = ~ x2))"),
    ("corCompSymm(form = ~ 1 | firm)", "varPower(form = ~ x2)"),
]
TERMS = [
    "C(o, contr.treatment, base = 2)",
    "C(o, SAS)",
    "C(o, poly, 1)",
    "C(factor(k), c(1, -1, 0, 0))",
    "C(o, contr.sum(3))",
    "polym(x1, x2, degree = 2)",
    "poly(x1, 5)",
    "bs(k, df = 5, degree = 2)",
    "ns(round(x2), df = 4)",
    "bs(x2, knots = c(3, 5), intercept = TRUE) - 1",
    "ns(x2, knots = 4, Boundary.knots = c(1, 8))",
    "cut(x3, 4, dig.lab = 2)",
    "cut(x1, c(-Inf, 0, 2, Inf), right = FALSE)",
    "cut(x2, quantile(x2, 0:3/3), include.lowest = TRUE)",
    "interaction(row, column, sep = '_')",
    "I(f:o)",
    "factor(k * 1e5)",
    "factor(k/3)",
    "as.numeric(as.character(k))",
    "scale(cbind(x1, x2), scale = FALSE)",
    "I(x1/sd(x1) - median(x2) * IQR(x2) + mad(x3))",
    "round(x2, 1) + signif(x1, 2)",
    "I(k %in% 1:2) + I(k%/%3) + I(!b & x1 > 0 | x2 < 2)",
    "I(o > 'S')",
    "rank(k) + cumsum(x1) + seq_along(y)",
    "ave(x1, f) + reorder(row, x1)",
    "substr(text, 2, 2) + tolower(column)",
    "paste(row, column)",
    "findInterval(x2, c(2, 5))",
    "rowMeans(cbind(x1, x2)) + bcPower(x2, 0.3)",
    "gl(3, 24) + rep(1:2, 36)",
    "I(x1 - x1[1]) + I(x2 - mean(x2[b]))",
    "factor(k, labels = 'L') + ordered(b)",
    "log(x2, 3) + exp(x1/9) + gamma(k) + qnorm(x2/10)",
    "I(-2^-x1) + I(1e-5 * x2) + I(100000 * x3)",
]


def workflow_cases():
    data = frame()

    def case(name, kind, formula, probes, r_options="", py_options="", on=data):
        r = f"{'lm' if kind == 'ols' else kind}({formula}, data = df{r_options})"
        return Case(name, on, r, f"{kind}({formula!r}, df{py_options})", probes)

    yield case("plain", "ols", "y ~ x1 * f + x2", [*LINEAR, *UNWEIGHTED])
    yield case("weighted", "ols", "y ~ x1 + x2 + f", LINEAR, ", weights = w", ", weights='w'")
    yield case("CR2", "ols", "y ~ x1 + x2 + f", [values(CR2.format(""), CR2_PY)])
    yield case(
        "weighted CR2",
        "ols",
        "y ~ x1 + x2 + f",
        [values(CR2.format(", weights = w"), CR2_PY)],
        ", weights = w",
        ", weights='w'",
    )
    yield case("factorial", "ols", "y ~ row * column", FACTORIAL)
    yield case("aliased", "ols", "y ~ x2 + x1 + I(x2/2 - 3)", [Probe("alias(fit)", "fit.alias()")])
    yield case(
        "few rows",
        "ols",
        "y ~ x1 + factor(b)",
        [Probe("influence.measures(fit)", "fit.influence_measures()")],
        on=data.head(9),
    )
    for response, family in [
        ("b2", "binomial"),
        ("cbind(count, k)", 'binomial(link = "cauchit")'),
        ("count", "quasipoisson"),
        ("size", "Gamma"),
        ("size", "inverse.gaussian"),
    ]:
        yield case(
            family, "glm", f"{response} ~ x2 + x1 + f", GENERALIZED, f", family = {family}", f", family={family!r}"
        )
    for position, (correlation, weights) in enumerate(STRUCTURES):
        given = {"correlation": correlation, "weights": weights, "method": '"ML"' if position % 3 == 2 else None}
        r_options = "".join(f", {name} = {text}" for name, text in given.items() if text)
        py_options = "".join(f", {name}={text.strip(chr(34))!r}" for name, text in given.items() if text)
        probes = CORRELATED[1:2] if weights == "varPower()" else CORRELATED
        yield case(f"gls{r_options}", "gls", "y ~ x1 + x2 + f", probes, r_options, py_options)
    fixed = "corAR1(0.4, form = ~ 1 | firm, fixed = TRUE)"
    printed = [Probe("summary(fit)", "fit.summary()"), Probe("fit", "fit"), Probe("anova(fit)", "fit.anova()")]
    yield case(
        "gls, printed",
        "gls",
        "y ~ x1 + f",
        printed,
        f", correlation = {fixed}, weights = varFixed(~ x2)",
        f", correlation={fixed!r}, weights='varFixed(~ x2)'",
    )
    for term in TERMS:
        yield case(term, "ols", f"y ~ {term}", [Probe("fit", "fit"), values("coef(fit)", "fit.coef()")])
    yield from corner_cases(case, data)


def corner_cases(case, data):
    """One for each kind of difference that the random models have found."""
    summary, table = Probe("summary(fit)", "fit.summary()"), Probe("anova(fit)", "fit.anova()")
    yield case("a centred column of zeros", "ols", "y ~ f * I(x2 * (f != 'hi'))", [summary])
    yield case("no residual df", "ols", "y ~ x1 + x2", [summary, table], on=data.head(3))
    yield case("an exact residual", "ols", "y ~ x1 + I(seq_along(y) == 1)", [table], on=data.head(7))
    yield case("wide estimates", "ols", "I(y * 1e9) ~ x1 + I(2 * x1) + x3", [summary])
    long = "y ~ (x1 + x2 + log(x2) + sqrt(x2) + I(x1^2) + abs(x3) + whole + k) %in% f + column %in% row + b"
    yield case("a long formula", "ols", long, [Probe("drop1(fit)", "fit.drop1()")])
    aliased = [
        Probe("anova(fit, update(fit, . ~ . - twice))", "anova(fit, fit.update('. ~ . - twice'))"),
        values('residuals(fit, "partial")[1:5, ]', "fit.residuals('partial').head()"),
    ]
    yield case("an idle term", "ols", "y ~ x2 + twice + f", aliased)
    yield case("an idle glm term", "glm", "count ~ x2 + twice", [table], ", family = poisson", ", family='poisson'")
    yield case("no glm intercept", "glm", "size ~ 0 + f", [summary], ", family = Gamma", ", family='Gamma'")
    added = Probe('add1(fit, ~ . + x1:o + x1:row, test = "F")', "fit.add1('~ . + x1:o + x1:row', test='F')")
    yield case("candidates coded alone", "ols", "y ~ x1 + f", [added])
    empty_cell = "y ~ f * I(x2 * (f != 'hi')) + x1"
    yield case(
        "a column of zeros in a submodel", "ols", empty_cell, [Probe("add1(fit, ~ . + x3)", "fit.add1('~ . + x3')")]
    )
    yield case("only an intercept", "ols", "y ~ 1", [Probe("Anova(fit)", "fit.anova(type=2)")])
    poisson = ", family = poisson", ", family='poisson'"
    yield case("no glm coefficient", "glm", "count ~ 0", [summary], *poisson)
    nearly = values("c(fit$rank, deviance(fit))", "[fit.summary().df[0], fit.deviance()]", 1e-6)
    yield case("a nearly aliased glm column", "glm", "count ~ x2 + I(x2 + whole/1e9)", [nearly], *poisson)
    dropped = Probe("update(fit, . ~ . - f)", "fit.update('. ~ . - f')")
    options = ', contrasts = list(f = "contr.sum")', ", contrasts={'f': 'contr.sum'}"
    yield case("contrasts of a dropped factor", "ols", "y ~ x1 + f", [dropped], *options)
