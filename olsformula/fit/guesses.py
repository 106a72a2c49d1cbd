"""Answers to the names that users of R and statsmodels try first, and to methods that a kind of fit lacks."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import ParamSpec, TypeVar

from olsformula.errors import ModelError, did_you_mean

P = ParamSpec("P")
R = TypeVar("R")

# What to write in place of each guess. A guess that ends in "=" is an argument of a fitting function.
OUR_NAMES = {
    guess: ours
    for guesses, ours in {
        "coefficients coefs coef_ params beta": "fit.coef()",
        "intercept_": 'fit.coef()["(Intercept)"]',
        "resid residual resid_response": "fit.residuals()",
        "resid_pearson": 'fit.residuals("pearson")',
        "resid_deviance": 'fit.residuals("deviance")',
        "fittedvalues fitted_values mu": "fit.fitted()",
        "linear_predictors": 'fit.predict(type="link")',
        "AIC": "fit.aic()",
        "BIC": "fit.bic()",
        "logLik llf": "fit.loglik()",
        "extractAIC": "fit.extract_aic()",
        "fit": "the fit itself, which needs no .fit(). For other standard errors, fit.robust()",
        "bse se std_errors": 'fit.summary().coefficients["Std. Error"]',
        "tvalues tstat": 'fit.tidy()["statistic"]',
        "pvalues pvalue": 'fit.tidy()["p.value"]',
        "coeftest coeftable": "fit.summary().coefficients",
        "summary2": "fit.summary()",
        "rsquared r_squared r2 score": "fit.summary().r_squared, for ols",
        "rsquared_adj adj_r_squared": "fit.summary().adj_r_squared, for ols",
        "fvalue fstatistic": "fit.summary().fstatistic, for ols",
        "f_pvalue": "fit.summary().fstatistic.p_value, for ols",
        "null_deviance": "fit.summary().null_deviance, for glm",
        "converged": "fit.summary().converged, for glm",
        "conf_int intervals": "fit.confint()",
        "cov_params": "fit.vcov()",
        "df_resid": "fit.df_residual()",
        "ssr": "fit.deviance()",
        "scale mse_resid": "fit.sigma() ** 2",
        "model": "fit.model_frame() or fit.model_matrix()",
        "get_prediction": 'fit.predict(newdata, interval="confidence")',
        "get_influence influence": "fit.influence_measures()",
        "get_robustcov_results": "fit.robust()",
        "vcovHC": 'fit.vcov("HC3")',
        "vcovCL": 'fit.vcov(cluster="name")',
        "NeweyWest": 'fit.vcov("NW")',
        "f_test t_test wald_test linearHypothesis": 'fit.linear_hypothesis("x1 = x2")',
        "Anova anova_lm": "fit.anova(type=2)",
        "leveneTest": "fit.levene_test()",
        "TukeyHSD": "fit.tukey_hsd()",
        "stepAIC": "fit.step()",
        "Boot": "fit.boot()",
        "cv_glm": "fit.cv()",
        "ncvTest": "fit.ncv_test()",
        "outlierTest": "fit.outlier_test()",
        "avPlots": "fit.plot_added_variable()",
        "crPlots": "fit.plot_component_residual()",
        "VarCorr cov_re": "fit.varcorr(), for lmer",
        "isSingular": "fit.is_singular(), for lmer",
        "random_effects": "fit.ranef(), for lmer",
        "fe_params": "fit.coef()",
        "REML= reml=": 'method="REML" or "ML"',
        "re_formula= vc_formula=": "a term such as (x | g) in the formula of lmer",
        "re_form= allow_new_levels=": "random=False, which predicts from the fixed effects alone",
        "vcov= cov_type= se_type= se= robust=": '.robust("HC3") on the fit, or .robust(cluster="name")',
        "cluster= clusters= cov_kwds=": '.robust(cluster="name") on the fit',
        "family=": "glm(formula, data, family)",
        "link=": "family='binomial(link = \"probit\")'",
        "missing= na_rm=": 'na_action="omit", "exclude" or "fail"',
        "weight= freq_weights= var_weights= sample_weight=": "weights=",
        "exposure=": 'offset="log(exposure)"',
        "df=": "data=",
        "fml=": "formula=",
        "eval_env= context=": "env=",
        "split= groupby=": "by=",
        "control= maxiter=": "maxit= and epsilon=, in glm",
        "fit_intercept= intercept= hasconst=": "- 1 in the formula to leave the intercept out",
    }.items()
    for guess in guesses.split()
}


class NoSuchMethodError(ModelError, AttributeError):
    """A fit has no such method. It is an AttributeError too, so that `hasattr` and completion work."""


class NoSuchArgumentError(ModelError, TypeError):
    """A fitting function has no such argument."""


def missing_method(
    name: str, *, function_name: str, own: Collection[str], elsewhere: Collection[str], advice: Mapping[str, str]
) -> NoSuchMethodError:
    """`own` holds the methods of this fit, `elsewhere` those of all fits, and `advice` what to do without some."""
    if name in elsewhere:
        return NoSuchMethodError(f"{name} is not available for {function_name} fits. {advice.get(name, '')}".strip())
    if name in OUR_NAMES:
        return NoSuchMethodError(f"a fit has no {name!r}. Use {OUR_NAMES[name]}")
    return NoSuchMethodError(f"a fit has no {name!r}.{did_you_mean(name, own)}")


def missing_method_of_many(name: str, *, own: Collection[str], of_each: Collection[str]) -> NoSuchMethodError:
    """`own` holds the methods of the mapping of fits, and `of_each` those of each fit in it."""
    lacking = f"a mapping of fits has no {name!r}."
    if name in of_each:
        return NoSuchMethodError(f"{lacking} Each of its fits has: use fits[key].{name}")
    if name in OUR_NAMES:
        return NoSuchMethodError(f"{lacking} With fit = fits[key], use {OUR_NAMES[name]}")
    return NoSuchMethodError(f"{lacking}{did_you_mean(name, own)}")


def answering_guesses(function: Callable[P, R]) -> Callable[P, R]:
    """Refuse an unknown keyword with our name for it."""
    known = frozenset(inspect.signature(function).parameters)

    @functools.wraps(function)
    def checked(*positional: P.args, **named: P.kwargs) -> R:
        for keyword in named:
            if keyword not in known:
                ours = OUR_NAMES.get(f"{keyword}=")
                advice = f" Use {ours}" if ours else did_you_mean(keyword, known)
                raise NoSuchArgumentError(f"{function.__name__} has no argument {keyword!r}.{advice}")
        return function(*positional, **named)

    return checked
