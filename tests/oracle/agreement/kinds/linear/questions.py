"""What is asked of a least-squares fit. Means, slopes and resampling have a kind of their own."""

from tests.oracle.cases import Probe

QUESTIONS_PER_MODEL = 6
KEPT = "fit.coef().dropna().index"
# Predictors that R would compute anew on other rows.
SAMPLE_DEPENDENT = ("mean(", "cut(", "quantile(", "simple")
USED_ROWS = "(fit.model_frame() if fit.weights() is None else fit.weights().loc[lambda w: w > 0]).index"


def pick(random, *choices):
    return choices[random.randint(len(choices))]


def values(r, py, tolerance=1e-6):
    return Probe(r, py, tolerance)


def relative(covariance):
    errors = f"np.sqrt(np.diag(fit.vcov().loc[{KEPT}, {KEPT}]))"
    return f"{covariance}.loc[{KEPT}, {KEPT}] / np.outer({errors}, {errors})"


def printed(random, model):
    if model.function == "aov":
        return pick(random, Probe("fit", "fit"), Probe("summary(fit)", "fit.summary()"))
    return pick(
        random,
        Probe("fit", "fit"),
        *[Probe("summary_of(fit)", "fit.summary()")] * 3,
        Probe("as_printed(print(summary_of(fit), digits = 6))", "fit.summary(digits=6)"),
        Probe("summary_of(fit, correlation = TRUE)", "fit.summary(correlation=True)"),
    )


def estimates(random, model):
    level = pick(random, 0.5, 0.9, 0.999)
    return pick(
        random,
        values("coef(fit, complete = TRUE)", "fit.coef()"),
        values(f"confint(as_lm(fit), level = {level})", f"fit.confint(level={level})"),
        values("vcov(fit, complete = TRUE)", "fit.vcov()"),
        values(
            "c(logLik(fit), AIC(fit), BIC(fit), AIC(fit, k = 3))", "[fit.loglik(), fit.aic(), fit.bic(), fit.aic(3)]"
        ),
        values("extractAIC(fit, k = 3)", "fit.extract_aic(k=3)"),
        values("c(nobs(fit), df.residual(fit))", "[fit.nobs(), fit.df_residual()]"),
        values("c(sigma(fit), sqrt(deviance(fit)))", "[fit.sigma(), fit.deviance() ** 0.5]"),
    )


def broom(random, model):
    columns = [".fitted", ".resid", ".hat", ".sigma", ".cooksd", ".std.resid"]
    column = pick(random, *columns)
    r_options, py_options = ", conf.int = TRUE, conf.level = 0.8", "conf_int=True, conf_level=0.8"
    if model.function == "aov":
        r_options, py_options = "", ""
    return pick(
        random,
        values(f"tidy(fit{r_options})[, -1]", f"fit.tidy({py_options}).iloc[:, 1:]"),
        values("asinh(unlist(glance(as_lm(fit))))", "np.arcsinh(fit.glance().astype(float))"),
        values(f'augmented(fit, "{column}")', f"fit.augment().loc[{USED_ROWS}, {column!r}]"),
    )


def per_row(random, model):
    kind = pick(random, "response", "pearson", "deviance", "working", "partial")
    return pick(
        random,
        values(f'residuals(fit, "{kind}")', f"fit.residuals({kind!r})"),
        values("fitted(fit)", "fit.fitted()"),
        values("c(0, weights(fit))", "[0, *([] if fit.weights() is None else fit.weights())]"),
        values("head(model.matrix(fit), 20)", "fit.model_matrix().head(20)"),
    )


def term_tests(random, model):
    return pick(
        random,
        Probe("anova(fit)", "fit.anova()"),
        Probe("type_two(fit)", "fit.anova(type=2)"),
        Probe("Anova(summing_to_zero(fit), type = 3)", "fit.anova(type=3)"),
    )


def comparisons(random, model):
    added = pick(random, "whole", "day + o", "huge * b")
    return pick(
        random,
        Probe(f"anova(fit, update(fit, . ~ . + {added}))", f"anova(fit, fit.update('. ~ . + {added}'))"),
        Probe(
            'anova(update(fit, . ~ . + tiny + far), update(fit, . ~ . + far), fit, test = "Chisq")',
            "anova(fit.update('. ~ . + tiny + far'), fit.update('. ~ . + far'), fit, test='Chisq')",
        ),
    )


def selection(random, model):
    test, k = pick(random, "F", "Chisq", "none"), pick(random, 2, 2, 4.5)
    direction = pick(random, "both", "forward")
    return pick(
        random,
        Probe(f'drop1(fit, test = "{test}", k = {k})', f"fit.drop1(test={test!r}, k={k})"),
        Probe(
            f'add1(fit, ~ . + whole + o + whole:o + huge, test = "{test}", k = {k})',
            f"fit.add1('~ . + whole + o + whole:o + huge', test={test!r}, k={k})",
        ),
        Probe(f"step(fit, k = {k})", f"fit.step(k={k})"),
        Probe(
            f'step(fit, ~ . + (whole + x2 + o)^2, direction = "{direction}", steps = 3)',
            f"fit.step('~ . + (whole + x2 + o)^2', direction={direction!r}, steps=3)",
        ),
    )


def predictions(random, model):
    level, interval = pick(random, 0.8, 0.95), pick(random, "confidence", "prediction")
    r_new, py_new = "new_rows(fit)", f"df.loc[{USED_ROWS}[::-1]]"
    if any(word in model.formula for word in SAMPLE_DEPENDENT):
        return values(
            f'predict(fit, interval = "confidence", level = {level})',
            f"fit.predict(interval='confidence', level={level})",
        )
    r_weights, py_weights = "", ""
    if interval == "prediction":
        r_weights, py_weights = pick(
            random,
            (", weights = 2.5", ", weights=2.5"),
            (", weights = ~ survey", ", weights='survey'"),
            (f", weights = ~ {model.options.get('weights', 1)}", ""),
        )
    return pick(
        random,
        *[
            values(
                f'predict(fit, {r_new}, interval = "{interval}", level = {level}{r_weights})',
                f"fit.predict({py_new}, interval={interval!r}, level={level}{py_weights})",
            )
        ]
        * 2,
        values(f"predict(fit, {r_new}, se.fit = TRUE)$se.fit", f"fit.predict({py_new}, se_fit=True)['se.fit']"),
        values(f'predict(fit, {r_new}, type = "terms")', f"fit.predict({py_new}, type='terms')"),
        values(
            'predict(fit, type = "terms", se.fit = TRUE)$se.fit', "fit.predict(type='terms', se_fit=True)['se.fit']"
        ),
        values(f"augment(as_lm(fit), newdata = {r_new})$.fitted", f"fit.augment({py_new})['.fitted']"),
    )


def influence(random, model):
    r, py, at_leverage_one = pick(
        random,
        ("hatvalues({})", "hatvalues()", 1),
        ("rstandard({})", "rstandard()", "NaN"),
        ("rstudent({})", "rstudent()", "NaN"),
        ("cooks.distance({})", "cooks_distance()", "NaN"),
        ("dffits({})", "dffits()", "NaN"),
        ("covratio({})", "covratio()", "NaN"),
        ("dfbeta({})", "dfbeta()", 0),
        ("dfbetas({})", "dfbetas()", 0),
        ("is_influential({})", "influence_measures()['inf']", "3 * fit$rank < nobs(fit)"),
    )
    r_fit, py_rows = "fit", ""
    if model.excludes and (model.has_zero_weights or "is_influential" in r):
        r_fit, py_rows = "omitting(fit)", f".loc[{USED_ROWS}]"
    return values(f"at_leverage_one({r.format(r_fit)}, {r_fit}, {at_leverage_one})", f"fit.{py}{py_rows}", 1e-5)


def sandwiches(random, model):
    kind, lag = f"HC{random.randint(5)}", random.randint(0, 5)
    small_sample = pick(random, "HC0", "HC1")
    r, py = pick(
        random,
        *[(f'hc(fit, "{kind}")', repr(kind))] * 2,
        (f"NeweyWest(bare(fit), lag = {lag}, prewhite = FALSE)", f"'NW', lag={lag}"),
        (f'vcovCL(bare(fit), clusters(fit, "firm"), "{small_sample}")', f"{small_sample!r}, cluster='firm'"),
        ('vcovCL(bare(fit), clusters(fit, c("firm", "year")))', "cluster=['firm', 'year']"),
    )
    return values(f"relative({r}, fit)", relative(f"fit.vcov({py})"), 1e-5)


def small_sample_clusters(random, model):
    summary = "summary_lm" if model.function == "aov" else "summary"
    return values(
        "cr2(fit)", f"fit.robust('CR2', cluster='firm').{summary}().coefficients.loc[{KEPT}].iloc[:, -2:]", 1e-5
    )


def hypotheses(random, model):
    count, test = random.randint(1, 3), pick(random, "F", "Chisq")
    py_matrix = f"np.eye(len(fit.coef()))[fit.coef().notna()][-{count}:]"
    r_robust, py_robust = pick(random, ("", ""), (', vcov. = hc(fit, "HC1")', ".robust('HC1')"))
    return values(
        f'unlist(tail(unname(as.list(restricted(fit, {count}, test = "{test}"{r_robust})[2, ])), 2))',
        f"fit{py_robust}.linear_hypothesis({py_matrix}, test={test!r}).iloc[1, -2:]",
        1e-5,
    )


def residual_tests(random, model):
    order, side = random.randint(1, 4), pick(random, "greater", "two.sided", "less")
    studentize, power = pick(random, True, False), pick(random, (2,), (2, 3))
    r, py = pick(
        random,
        (f"breusch_pagan(fit, {str(studentize).upper()})", f"bptest({studentize})"),
        (f"bgtest(whitened(fit), {order})", f"bgtest({order})"),
        (f'durbin_watson(fit, "{side}")', f"dwtest({side!r})"),
        ("dwtest(whitened(fit), exact = FALSE)", "dwtest(exact=False)"),
        (f"ramsey(fit, 2:{power[-1]})", f"resettest({power})"),
        ("shapiro.test(parts_of(fit)$e)", "shapiro_test()"),
        ("score_test(fit)", "ncv_test()"),
    )
    return values(f'unlist({r}[c("statistic", "p.value")])', f"[(test := fit.{py}).statistic, test.p_value]", 1e-5)


def other_diagnostics(random, model):
    cutoff = pick(random, 0.05, 0.9)
    return pick(
        random,
        values("vif(fit)", "fit.vif()"),
        values("c(0, aliases(fit))", "[0, *np.ravel(fit.alias())]"),
        Probe(f"outlier_test(fit, cutoff = {cutoff}, n.max = 3)", f"fit.outlier_test({cutoff}, n_max=3)"),
        values("diff(box_cox(fit, c(-1, 0, 0.5, 2)))", "np.diff(fit.boxcox([-1, 0, 0.5, 2]).profile)"),
    )


SUBJECTS = [
    *(estimates, broom, per_row, comparisons, hypotheses, small_sample_clusters),
    *(term_tests, selection, predictions, influence, sandwiches, residual_tests, other_diagnostics) * 2,
]


def random_questions(random, model):
    subjects = [printed, *(pick(random, *SUBJECTS) for _ in range(QUESTIONS_PER_MODEL - 1))]
    return [subject(random, model) for subject in subjects]
