"""Mixed models: `lmer` beside lme4 and lmerTest.

lme4 often stops short of the least criterion. So its `fit` is a tight search from our estimates, and every case also
checks that `own`, its search from its own start, ends no lower.

lmerTest differentiates numerically, which fails in extreme units. So its tests, which have no units, are those of
`tame`: the same model of data in ordinary units, and near the origin.
"""

import re
from pathlib import Path

import numpy as np

from olsformula import OlsFormulaError
from tests.oracle.agreement import grouped_draws as draws
from tests.oracle.agreement.grouped_draws import pick
from tests.oracle.cases import Case, Probe, fitted

MODELS = 400
FIXED_EFFECTS = [
    *("1", "x", "x + z", "x * z + f", "f * h", "x * f + h", "0 + f + x", "x + day", "far + h", "x + z + twice"),
    *("poly(z, 2) + f", "x + level", "x + offset(z)"),
]
RANDOM_EFFECTS = [
    *("(1 | a)", "(x | a)", "(x || a)", "(0 + x | a)", "(x + z | a)", "(x + z || a)", "(h | a)"),
    *("(1 | a/c)", "(1 | a/c/d)", "(x | a) + (1 | a:c)", "(x | a/c)", "(1 | a) + (1 | a:c) + (1 | a:d)"),
    *("(1 | a) + (1 | b)", "(x | a) + (1 | b)", "(x | a) + (z | b)", "(x || a) + (z || b)", "(1 | a/c) + (1 | b)"),
]
# With many levels these reach sparse elimination and average information, in a time that lme4 can bear.
LARGE_RANDOM_EFFECTS = ["(x | a)", "(1 | a/c)", "(1 | a) + (1 | b)", "(x || a) + (1 | b)"]
OPTIONS = {"weights": ["w", "w", "w0"], "subset": ["z > -1"]}
# The standard deviations of the effects that are drawn, in units of the residual's.
DEVIATIONS = [0, 0.2, 0.5, 1, 1, 3, 10]

CRITERION = Probe("exp(max(logLik(fit), logLik(own)) / nobs(fit))", "np.exp(fit.loglik() / fit.nobs())", 1e-8)
ESTIMATES = [
    Probe("lme4::fixef(fit)", "fit.fixef()", 1e-4),
    Probe("lme4::fixef(fit, add.dropped = TRUE)", "fit.coef()", 1e-4),
    Probe("vcov(fit)", "fit.vcov().loc[fit.fixef().index, fit.fixef().index]", 1e-4),
    Probe("as.data.frame(lme4::VarCorr(fit))$vcov", "fit.varcorr()['vcov']", 1e-3),
    Probe("summary(fit)$ngrps", "fit.summary().ngrps", 1e-12),
    Probe("cov2cor(as.matrix(vcov(fit)))", "fit.summary().correlation", 1e-3),
    Probe("sigma(fit)", "fit.sigma()", 1e-5),
    Probe(
        "c(nobs(fit), logLik(fit), AIC(fit), BIC(fit), -2 * logLik(fit), df.residual(fit))",
        "[fit.nobs(), fit.loglik(), fit.aic(), fit.bic(), fit.deviance(), fit.df_residual()]",
        1e-7,
    ),
    Probe("c(AIC(fit), BIC(fit), df.residual(fit))", "fit.glance()[['AIC', 'BIC', 'df.residual']]", 1e-7),
    Probe("lme4::isSingular(tame)", "fit.is_singular()", 1e-12),
    Probe(
        "na.omit(confint(fit, method = 'Wald', level = 0.9))", "fit.confint(method='Wald', level=0.9).dropna()", 1e-4
    ),
    *(
        Probe(  # sigma gives the scale, where all effects are zero
            f"c(sigma(fit), sort(as.data.frame(lme4::ranef(fit))${column}))",
            f"[fit.sigma(), *np.sort(fit.ranef().to_frame()[{column!r}])]",
            1e-3,
        )
        for column in ("condval", "condsd")
    ),
    Probe("predict(fit, na.omit(df)[1:5, ], re.form = NA)", "fit.predict(df.dropna()[:5], random=False)", 1e-4),
    Probe(
        "predict(fit, na.omit(df)[1:5, ], re.form = NA, se.fit = TRUE)$se.fit",
        "fit.predict(df.dropna()[:5], random=False, se_fit=True)['se.fit']",
        1e-4,
    ),
    Probe("car::vif(fit)", "fit.vif()", 1e-4),
    Probe("car::Anova(fit)[1:2]", "fit.anova(type=2, test='Chisq')[['Chisq', 'Df']]", 1e-3),
    Probe("car::deltaMethod(lme4::fixef(fit), 'x^2', vcov(fit))[1:2]", "fit.delta_method('x^2').iloc[:, :2]", 1e-3),
]
ROWS = [
    Probe("fitted(fit)", "fit.fitted()", 1e-4),
    Probe("residuals(fit)", "fit.residuals()", 1e-3),
    Probe("residuals(fit, 'pearson')", "fit.residuals('pearson')", 1e-3),
    Probe("summary(fit)$residuals |> na.omit()", "fit.summary().residuals.dropna()", 1e-3),
    Probe("na.omit(fitted(fit))", "fit.predict(df.loc[fit.fitted().dropna().index])", 1e-4),
    Probe("na.omit(predict(fit, re.form = NA))", "fit.augment()['.fixed'].dropna()", 1e-4),
    Probe("model.frame(fit)$y", "fit.model_frame()['y']", 1e-10),
    Probe("lme4::getME(fit, 'X')", "fit.model_matrix()[fit.fixef().index]", 1e-8),
]
TESTS = [
    *(Probe(f"anova(tame, type = {each})[3:5]", f"fit.anova(type={each}).iloc[:, 2:5]", 1e-3) for each in (1, 2, 3)),
    Probe("drop1(tame)[3:5]", "fit.drop1().iloc[:, 2:5]", 1e-3),
    Probe(
        "tail(coef(summary(tame))[, 5], 1)", "fit.tidy().query('effect == \"fixed\"')['p.value'].dropna()[-1:]", 1e-2
    ),
    Probe(
        "lmerTest::contest(tame, tail(diag(length(lme4::fixef(tame))), 1))[c('DenDF', 'F value')]",
        "fit.linear_hypothesis(fit.fixef().index[-1] + ' = 0')[['Res.Df', 'F']].iloc[1]",
        1e-3,
    ),
]
TABLE = Probe("coef(summary(tame))[, 3:4]", "fit.summary().coefficients[['df', 't value']]", 1e-3)
# The intercept changes with the origin of a predictor.
SLOPES = Probe("coef(summary(tame))[-1, 3:4]", "fit.summary().coefficients[['df', 't value']][1:]", 1e-3)
# lme4 searches again for these, from its own start. That is reliable only for simple effects in ordinary units.
REFITS = [
    Probe("lmerTest::ranova(fit)[1:3]", "fit.ranova().iloc[:, :3]", 1e-6),
    Probe("anova(fit, update(fit, . ~ . + far))[1:5]", "anova(fit, fit.update('. ~ . + far')).iloc[:, :5]", 1e-6),
    Probe("confint(fit, '.sigma', quiet = TRUE, level = 0.9)", "fit.confint('.sigma', level=0.9)", 2e-3),
    # lme4 interpolates, and near zero its default steps are too long for that.
    Probe("confint(fit, '.sig01', quiet = TRUE, delta = 0.1)", "fit.confint('.sig01')", 5e-3),
    Probe("confint(fit, names(lme4::fixef(fit))[1], quiet = TRUE)", "fit.confint(fit.fixef().index[0])", 5e-3),
]
# Fitted again at each nudge, since a last digit can be noise.
PRINTED = [Probe("summary(without_control(refitted()))", "fit.summary()"), Probe("without_control(refitted())", "fit")]


def random_frame(random, *, is_large):
    """Unbalanced groups, whose true variances are often zero and whose effects are correlated."""
    levels = {"a": random.integers(5, 30), "b": random.integers(4, 13), "c": 3, "d": 2}
    if is_large:
        levels |= {"a": random.integers(100, 500), "b": random.integers(30, 70)}
    rows = levels["a"] * (6 if is_large else random.integers(10, 20))
    frame = draws.predictors(random, rows)
    codes = {name: draws.uneven_codes(random, count, rows) for name, count in levels.items()}
    frame = frame.assign(**{name: draws.labels(name, own) for name, own in codes.items()})
    frame["level"] = random.normal(size=levels["a"])[codes["a"]]

    y = pick(random, [1, 500]) + frame.x - frame.z + random.normal(size=rows)
    for grouping in (["a"], ["b"], ["a", "c"], ["a", "c", "d"]):
        group = frame.groupby(grouping).ngroup().to_numpy()
        root = np.tril(random.normal(size=(3, 3))) * random.choice(DEVIATIONS, 3)
        effects = random.normal(size=(group.max() + 1, 3)) @ root.T
        if random.random() < 0.7:
            y += effects[group, 0]
        if len(grouping) == 1 and random.random() < 0.5:
            y += effects[group, 1] * frame.x + effects[group, 2] * frame.z
    return draws.with_gaps(random, frame.assign(y=y), ["y", "x", "f"])


def our_fit(call, frame):
    try:
        return fitted(Case("", frame, "", call, []))
    except OlsFormulaError:
        return None


def theta_of(fit):
    """Our estimates as lme4's parameters: the lower Cholesky factor of each term's relative covariance."""
    if fit is None:
        return "NULL"
    model, theta = fit._model, []
    for term in model.random.terms:
        covariance = model.covariance_of(term) / model.dispersion
        units = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
        variances, axes = np.linalg.eigh(covariance / np.outer(units, units))
        upper = np.linalg.qr((axes * np.sqrt(np.maximum(variances, 0))).T, mode="r") * units
        upper[upper.diagonal() < 0] *= -1
        theta += upper[np.triu_indices_from(upper)].tolist()
    return f"c({', '.join(map(repr, theta))})"


def random_case(seed):
    random = np.random.default_rng(seed)
    is_large = random.random() < 0.06
    tame = random_frame(random, is_large=is_large)
    effects = pick(random, LARGE_RANDOM_EFFECTS if is_large else RANDOM_EFFECTS)
    formula = f"y ~ {pick(random, FIXED_EFFECTS)} + {effects}"
    options = draws.drawn_options(random, OPTIONS)
    method = pick(random, ["REML", "REML", "ML"])
    ours = f"lmer({formula!r}, df, {method!r}{draws.our_arguments(options)})"

    has_zero_weights = options.get("weights") == "w0"
    if has_zero_weights:  # with which lme4's criterion is infinite
        options["subset"] = f"w0 > 0 & {options.get('subset', 'TRUE')}"
    if method == "ML":
        options["REML"] = "FALSE"
    units = {"y": pick(random, draws.UNITS), "x": pick(random, [1.0] * 8 + [1e-5, 1e6])}
    if "offset" in formula:  # which has the response's units
        units["y"] = 1.0
    frame = tame.assign(y=tame.y * units["y"], x=tame.x * units["x"])
    if "weights" in options and tame.w.mean() > 10:
        units[options["weights"]] = float(tame.w.mean())
        tame = tame.assign(w=tame.w / tame.w.mean(), w0=tame.w0 / tame.w.mean())
    is_far = "far" in formula
    is_tame = set(units.values()) == {1} and not is_far

    def call(package, data):
        return f"{package}::lmer({formula}, {data}{draws.r_arguments(options)})"

    def search(data, fit):
        return f"searched_from({theta_of(fit)}, quote({call('lmerTest', data)}))"

    fit = our_fit(ours, frame)
    steps = [
        f"if (!exists('once')) source({Path(__file__).with_suffix('.R').as_posix()!r})",
        "df[c('a', 'c', 'd')] <- lapply(df[c('a', 'c', 'd')], factor)",
        f"own <- once('own {seed}', {call('lme4', 'df')})",
    ]
    if is_tame:
        steps.append(f"refitted <- function() {search('df', fit)}")
        steps.append(f"tame <- once('tame {seed}', refitted())")
    else:
        rescaled = ", ".join(f"{name} = {name} / {unit}" for name, unit in units.items())
        steps.append(f"rescaled <- transform(df, {rescaled}, far = far - 1e4)")
        steps.append(f"tame <- once('tame {seed}', {search('rescaled', our_fit(ours, tame))})")
        steps.append(f"once('fit {seed}', evaluated_at({theta_of(fit)}, quote({call('lme4', 'df')})))")

    probes = [CRITERION, SLOPES if is_far else TABLE, *draws.some(random, ESTIMATES, 3), pick(random, TESTS)]
    if not has_zero_weights:
        probes.append(pick(random, ROWS))
    if is_tame and not has_zero_weights and fit is not None and not fit.is_singular() and random.random() < 0.4:
        probes.append(pick(random, PRINTED))
    if is_tame and not is_large and "weights" not in options and effects in ("(1 | a)", "(1 | a/c)", "(x || a)"):
        probes += draws.some(random, REFITS, 2)
    for at, probe in enumerate(probes):
        if probe not in PRINTED:
            probes[at] = probe._replace(r=f"once('answer {at} {seed}', {probe.r})")
    return Case(f"seed {seed}", frame, f"{{{'; '.join(steps)}}}", ours, probes)


def listed_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference, if one does."""
    if probe.py == "fit.vif()" and "since 'twice' is aliased" in found:
        return "vif of an aliased mixed fit is refused"
    has_only_zeros = re.fullmatch(r"[12] of \d+ values differ: \[0\.( 0\.)?\], where R has \[nan( nan)?\]", found)
    if has_only_zeros and probe.py.startswith(("fit.anova(type", "fit.drop1")) and "twice" in case.py:
        return "an aliased term has 0 degrees of freedom"
    return None
