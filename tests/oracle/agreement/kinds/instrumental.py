"""Two-stage least squares: `ivreg` beside AER's, with dummies for any absorbed factors, and beside fixest's `feols`."""

import re

import numpy as np

from tests.oracle.agreement.panels import (
    ERRORS,
    FIXEF,
    FIXEST_ESTIMATES,
    KEPT,
    PANEL_QUESTIONS,
    SHARED_QUESTIONS,
    Setting,
    asked,
    asks_fixest,
    pick,
    promised,
    shared_difference,
)
from tests.oracle.cases import Case, fitted

MODELS = 700

# The endogenous regressors, and the excluded instruments.
STAGES = [
    *[("d1", "z1"), ("d1", "z1 + z2"), ("d1 + d2", "z1 + z2 + z3")] * 2,
    ("d1", "h"),
    ("d1", "z3"),  # which does not move it
    ("d1", "z1 + I(2 * z1) + z2"),
    ("d1", "poly(z1, 2) + z2:h"),
    ("d1 + d2", "z1 + z3"),
    ("d1 + d2", "z1 * h + z3"),
    ("d2 + I(d2^2)", "z3 + I(z3^2) + z2"),
    ("d1 + d1:extra", "z1 + z2 + z1:extra"),
    ("cut(d2, c(-Inf, -1, 1, Inf))", "z2 + poly(z3, 2)"),
]
DIAGNOSTICS = "summary(dummies, diagnostics = TRUE{})$diagnostics"
QUESTIONS = [
    ("own(coeftest(dummies)[, , drop = FALSE])[own_names(), ]", "fit.summary().coefficients.dropna(how='all')"),
    FIXEST_ESTIMATES,
    *SHARED_QUESTIONS,
    ("coefci(dummies, level = 0.9)[own_names(), ]", f"fit.confint(list({KEPT}), level=0.9)"),
    ("c(dummies$sigma, dummies$sigma * sqrt(df.residual(dummies)))", "[fit.sigma(), np.sqrt(fit.deviance())]"),
    ("with(summary(dummies), c(r.squared, adj.r.squared))", "fit.glance()[['r.squared', 'adj.r.squared']]"),
    ("wald_f(dummies, vcov(dummies), setdiff(own_names(), '(Intercept)'))", "fit.glance()['statistic']"),
    ("cbind(fitted(dummies), residuals(dummies))", "fit.augment()[['.fitted', '.resid']].WEIGHTED"),
    ("fitted(dummies)", "fit.predict(NEW_ROWS.drop(columns=['z1', 'z2', 'z3'])).loc[fit.fitted().WEIGHTED.index]"),
    *[(DIAGNOSTICS.format(""), "fit.summary().diagnostics")] * 3,
    (
        f"head({DIAGNOSTICS.format(', vcov = function(fit) sandwich(fit, adjust = TRUE)')}, -1)",
        "fit.robust('HC1').summary().diagnostics.iloc[:-1]",
    ),
    ("fitted(dummies)", "fit.plot(which=1, ax=AXES).axes[0].collections[0].get_offsets()[:, 0]"),
    ("hansen_j(dummies)", "fit.robust().summary().diagnostics.loc['Sargan', 'statistic']"),
    ("own(Anova(dummies, test = 'F'))[, c('Df', 'F')]", "fit.anova(type=2)[['Df', 'F']]"),
    (
        f"head({DIAGNOSTICS.format('')}, -2)[, 'df2']",
        "[stage.df_residual() for stage in fit.first_stages().values()]",
    ),
    ("sapply(fixed$iv_first_stage, deviance)", "[stage.deviance() for stage in fit.first_stages().values()]"),
    (
        "sapply(counted_alike()$iv_first_stage, function(m) wald(m, 'z[123]|^h', cluster = ~unit, print = FALSE)$stat)",
        "fit.robust(cluster='unit').summary().diagnostics['statistic'].iloc[:-2]",
    ),
]
WITHOUT_FACTORS = [
    ("sqrt(diag(vcovCL(dummies, factor(used('unit')), type = 'HC1')))", f"fit.robust(cluster='unit').{ERRORS}"),
    ("hansen_j(dummies, used('unit'))", "fit.robust(cluster='unit').summary().diagnostics.loc['Sargan', 'statistic']"),
    (
        "{x <- model.matrix(dummies, 'regressors')[, own_names()]; sqrt(rowSums(x %*% own_block(vcov(dummies)) * x))}",
        "fit.predict(se_fit=True)['se.fit'].WEIGHTED",
    ),
]
NEWEY_WEST = ("sqrt(diag(NeweyWest(dummies, lag = 3, prewhite = FALSE)))", f"fit.robust(lag=3).{ERRORS}")


def random_case(seed):
    random = np.random.default_rng(seed)
    setting = Setting.drawn(random, absorbs=random.random() < 0.45, least_periods=6)
    endogenous, instruments = pick(random, STAGES)
    exogenous = setting.terms(random) if random.random() < 0.9 else "1"
    fixest_form = " | ".join(filter(None, [f"y ~ {exogenous}", setting.absorbed, f"{endogenous} ~ {instruments}"]))
    dummies = "D + " if setting.absorbed else ""
    aer_form = f"y ~ {dummies}{endogenous} + {exogenous} | {dummies}{instruments} + {exogenous}"
    questions = list(QUESTIONS)
    if setting.absorbed:
        questions.append(FIXEF)
    else:
        questions += WITHOUT_FACTORS
    if setting.weights:
        questions.append(("weights(dummies)", "fit.weights().WEIGHTED"))
    if setting.is_panel:
        questions += PANEL_QUESTIONS
    elif not setting.absorbed:
        questions.append(NEWEY_WEST)
    references = promised(setting.dummies_call("AER::ivreg", aer_form), setting.fixest_call("feols", fixest_form))
    formula = fixest_form if setting.absorbed else pick(random, [fixest_form, aer_form])
    probes = asked(random, setting, questions, tolerance=1e-6)
    return Case(f"seed {seed}, {setting.graph}", setting.frame, references, setting.our_call("ivreg", formula), probes)


def _differs_in_sargans_df(case, probe, found):
    """Whether all that differs is the degrees of freedom of that test, and so its p-value."""
    ours = re.match(r"[12] of \d+ values differ: \[ ?([01])\.0*(e\+00)?[ \]]", found)
    if not (ours and probe.py.endswith("diagnostics")):
        return False
    return fitted(case).summary().diagnostics.loc["Sargan", "df1"] == int(ours[1])


def _instruments_span_regressors(case):
    """They span every column if they are as many as the rows, which leaves Sargan's test all degrees of freedom."""
    fit = fitted(case)
    return fit.summary().diagnostics.loc["Sargan", "df1"] == fit.df_residual()


def listed_difference(case, probe, found):
    if "I(2 * z1)" in case.py and _differs_in_sargans_df(case, probe, found):
        return "AER counts a redundant instrument in Sargan's test"
    if probe.py.endswith("diagnostics") and "values, where R has" in found and _instruments_span_regressors(case):
        return "a regressor that the instruments span is not endogenous"
    if asks_fixest(probe.r) and "cut(d2" in case.py:
        return "fixest takes an endogenous factor as its codes"
    if asks_fixest(probe.r) and "| region[[x4]] |" in case.py and "robust(" in probe.py:
        return "fixest's robust errors are wrong for instruments beside slopes alone"
    return shared_difference(case, probe, found)
