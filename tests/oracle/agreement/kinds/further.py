"""Tukey's differences, effect sizes, the delta method, cross-validation, best subsets, designs and criteria."""

import numpy as np

from tests.oracle.agreement.any_model import (
    COVARIATES,
    difference_of_fits,
    differing_values,
    differs_only_in_nan,
    our_value,
    perhaps_robust,
    pick,
    random_fit,
    rank_of_design,
)
from tests.oracle.cases import Probe, fitted

MODELS = 400
KINDS = [
    "ols",
    "glm",
    "ols",
    "lmer",
    "glm_nb",
    "ols",
    "rlm",
    "gls",
    "ivreg",
    "ols",
    "absorbed",
    "absorbed_glm",
    "strata",
]
EXPRESSIONS = ["{0} / {1}", "{0} * {1} - {0}^2", "sqrt({0}^2 + {1}^2)", "{0} / ({0} + 2 * {1})", "log({0}^2)"]


def random_case(seed):
    random = np.random.default_rng(seed)
    fit = perhaps_robust(random, random_fit(random, KINDS[seed % len(KINDS)]))
    if random.random() < 0.25:
        return fit.in_plain_units().case(seed, _tukey(random, fit))
    questions = [_delta_method, _cross_validation, _design, _criteria, _levene, _eta_squared, _best_subsets]
    asked = [probes for question in questions if (probes := question(random, fit))]
    return fit.case(seed, [probe for position in random.permutation(len(asked))[:4] for probe in asked[position]])


def _tukey(random, fit):
    level, term = pick(random, [0.95, 0.8]), pick(random, ["a", "a:b"] if "a * b" in fit.terms else ["a"])
    arguments = ["as_lm(fit)" if fit.kind == "ivreg" else "fit", f"~ {term}"]
    if fit.covariance or fit.kind == "ivreg":
        arguments.append(f"vcov. = {fit.covariance or 'vcov(fit)'}")
    if fit.df:
        arguments.append(f"df = {fit.df}")
    r = f"{fit.response_unit} * tukey_by_means(emmeans({', '.join(arguments)}), {level})"
    return [Probe(r, f"fit.tukey_hsd('{term}', {level}).iloc[:, :3].sort_values('diff')", 100 * fit.tolerance)]


def _delta_method(random, fit):
    if fit.kind == "strata":
        return []
    expression = pick(random, EXPRESSIONS)
    coefficients = "lme4::fixef(fit)" if fit.kind == "lmer" else "na.omit(coef(fit))"
    r = f"""last <- tail(names({coefficients}), 2)
        covariance <- unname(as.matrix({fit.covariance or "vcov(fit)"})[last, last])
        deltaMethod(setNames({coefficients}[last], c('p', 'q')), '{expression.format("p", "q")}', covariance)[1:2]"""
    labels = "('`' + label + '`' for label in fit.coef().dropna().index[-2:])"
    return [Probe(r, f"fit.delta_method('{expression}'.format(*{labels})).iloc[:, :2]", 10 * fit.tolerance)]


def _cross_validation(random, fit):
    if fit.kind in ("strata", "absorbed_glm") or "scale(y)" in fit.py:
        return []
    if fit.kind in ("ols", "absorbed") and len(fit.frame) < 50 and "cluster" not in fit.py:
        return [Probe("held_out_error(fit, seq_len(nrow(rows)))", "fit.cv('loo').error", fit.tolerance)]
    return [Probe("held_out_error(fit, rows$fold)", "fit.cv('fold').error", 10 * fit.tolerance)]


def _design(random, fit):
    if fit.kind not in ("ols", "glm", "glm_nb", "rlm", "ivreg"):
        return []
    if random.random() < 0.5:
        return [Probe("model.matrix(fit, component = 'regressors')", "fit.model_matrix()", 1e-9)]
    return [Probe(f"model.matrix(~ {fit.terms}, rows)", f"model_matrix('~ {fit.terms}', df)", 1e-9)]


def _criteria(random, fit):
    if fit.kind not in ("ols", "glm", "glm_nb", "gls", "lmer") or "quasi" in fit.py:
        return []
    name = pick(random, ["AIC", "BIC"])
    r = f"{name}(fit, update(fit, . ~ . + z), update(fit, . ~ . + z * z2))"
    return [Probe(r, f"{name.lower()}(fit, fit.update('. ~ . + z'), fit.update('. ~ . + z * z2'))", 1e-6)]


def _levene(random, fit):
    if fit.kind != "ols" or fit.uses([*COVARIATES, "d"]) or "weights" in fit.py:
        return []
    center = pick(random, ["median", "mean"])
    r = f"cells <- model.frame(fit); leveneTest(c(cells[[1]]), interaction(cells[-1], drop = TRUE), {center})"
    return [Probe(r, f"fit.levene_test('{center}')", 1e-6)]


def _eta_squared(random, fit):
    level = pick(random, [0.95, 0.8])
    if fit.kind == "strata":
        r = f"Filter(is.numeric, as.data.frame(effectsize::eta_squared(fit, ci = {level})))"
        return [Probe(r, f"fit.eta_squared(level={level})", 1e-3)]
    if fit.kind != "ols" or fit.covariance:
        return []
    partial, squares = pick(random, [True, False]), pick(random, [1, 2])
    table = "anova(fit)" if squares == 1 else "Anova(fit)"
    r = f"Filter(is.numeric, as.data.frame(effectsize::eta_squared({table}, {str(partial).upper()}, ci = {level})))"
    return [Probe(r, f"fit.eta_squared(partial={partial}, type={squares}, level={level})", 1e-3)]


def _best_subsets(random, fit):
    if fit.kind != "ols" or fit.covariance or any(piece in fit.terms for piece in ("0 +", "offset")):
        return []
    largest, each, measure = random.integers(2, 6), random.integers(1, 3), pick(random, ["rss", "adjr2", "cp", "bic"])
    r = f"""stopifnot(!anyNA(coef(fit))); response <- c(model.response(model.frame(fit)))
        weights <- if (is.null(weights(fit))) rep(1, nobs(fit)) else weights(fit)
        summary(leaps::regsubsets(model.matrix(fit)[, -1], response, weights, {each}, {largest}))${measure}"""
    return [Probe(r, f"fit.regsubsets({largest}, nbest={each})['{measure}']", 1e-6)]


def listed_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference, if one does."""
    if found.startswith("refused"):
        return None
    if "eta_squared" in probe.py and found.endswith("[nan], where R has [1.]") and _has_empty_term(case):
        return "a term without degrees of freedom has no interval"
    is_nan = "delta_method" in probe.py and differs_only_in_nan(found, our_value(case, probe.py))
    if is_nan and _uses_an_undetermined_coefficient(case, probe):
        return "what an aliased fit cannot determine is NaN"
    if case.py.startswith("gls") and _agrees_on_complete_rows(case, probe, found):
        return "the bases of a gls learn from all the rows"
    return difference_of_fits(case, found)


def _agrees_on_complete_rows(case, probe, found):
    """Whether we give R's values once the incomplete rows are gone before the fit, as they are for nlme."""
    ours, theirs = differing_values(found, all_of_them=True)
    complete = case._replace(frame=case.frame.loc[fitted(case).fitted().index])
    before, after = (np.asarray(our_value(each, probe.py), float).ravel() for each in (case, complete))
    positions = [np.nanargmin(np.abs(before - value)) for value in ours if np.isfinite(value)]
    return 0 < len(positions) == len(theirs) and np.allclose(after[positions], theirs, probe.tolerance / 10, atol=0)


def _has_empty_term(case):
    return our_value(case, "fit.coef().isna().any() and (fit.anova(type=2)['Df'] == 0).any()")


def _uses_an_undetermined_coefficient(case, probe):
    """A coefficient is undetermined if the other columns span its own."""
    fit = fitted(case)
    labels, design = fit.coef().dropna().index[-2:], fit.model_matrix()
    used = labels[:1] if "{1}" not in probe.py else labels
    return any(rank_of_design(design.drop(columns=label)) == rank_of_design(design) for label in used)
