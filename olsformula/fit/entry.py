"""`ols`, `glm`, `gls` and `anova`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, overload

import pandas as pd
from numpy.typing import ArrayLike

from olsformula.errors import ModelError, texts
from olsformula.fit.arguments import Caller, NaAction, PerRow, new_request
from olsformula.fit.fit import Fit
from olsformula.fit.fitting import correlated_model, generalized_model, linear_model
from olsformula.fit.many import Fits
from olsformula.fit.splitting import fit_by_group, fit_by_response, responses_of
from olsformula.inference.estimates import Estimates
from olsformula.language.formula import FormulaLike
from olsformula.models.families import Family
from olsformula.models.reweighting import Control
from olsformula.models.structures import ErrorStructure


@overload
def ols(
    formula: FormulaLike,
    data: Any = ...,
    *,
    weights: PerRow = ...,
    subset: PerRow = ...,
    offset: PerRow = ...,
    contrasts: Mapping[str, Any] | None = ...,
    na_action: NaAction = ...,
    env: Mapping[str, Any] | None = ...,
    by: None = ...,
) -> Fit: ...
@overload
def ols(
    formula: FormulaLike,
    data: Any = ...,
    *,
    weights: PerRow = ...,
    subset: PerRow = ...,
    offset: PerRow = ...,
    contrasts: Mapping[str, Any] | None = ...,
    na_action: NaAction = ...,
    env: Mapping[str, Any] | None = ...,
    by: str | Sequence[str],
) -> Fits: ...
def ols(
    formula: FormulaLike,
    data: Any = None,
    *,
    weights: PerRow = None,
    subset: PerRow = None,
    offset: PerRow = None,
    contrasts: Mapping[str, Any] | None = None,
    na_action: NaAction = "omit",
    env: Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
) -> Fit | Fits:
    """Fit a linear model by least squares, as R's `lm` does.

    Args:
        formula: An R formula, such as `"log(y) ~ x * g + I(x^2)"`. With `cbind(y1, y2)` as the response,
            the result is a `Fits` with one fit for each.
        data: A pandas, Polars, Arrow or Dask frame, a dict of columns, or the path of Parquet files.
            Without it, names are the caller's variables.
        weights: An R expression over the columns, such as `"1/x^2"`, or a vector. A Series aligns by label.
        subset: An R expression (`"g != 'a'"`, or `"-c(1, 5)"` counting from 1), booleans, or positions from 0.
        offset: A known part of the prediction, given like `weights`.
        contrasts: For each factor, a name such as `"contr.sum"`, an R expression, or a matrix.
        na_action: `"omit"` drops incomplete rows, `"exclude"` also pads per-row results with NaN, and
            `"fail"` refuses them.
        env: Constants, vectors and functions that the formula may name.
        by: A column, or several. The result is then a `Fits` with one fit for each group.

    Examples:
        >>> from olsformula import examples, ols
        >>> ols("Y ~ X + I(X**2)", examples.quadratic()).coef().round(5).tolist()
        [1.97058, -0.1942, 0.53056]
    """
    options = {"weights": weights, "subset": subset, "offset": offset, "contrasts": contrasts, "env": env}
    groups = [] if by is None else texts("by", by)
    request, source = new_request(formula, data, Caller(), options, na_action, without=groups)
    if groups:
        return fit_by_group(request, source, groups)
    if responses := responses_of(request, source):
        return fit_by_response(request, source, responses)
    return Fit(Estimates(linear_model(request, source)))


def glm(
    formula: FormulaLike,
    data: Any = None,
    family: str = "gaussian",
    *,
    weights: PerRow = None,
    subset: PerRow = None,
    offset: PerRow = None,
    contrasts: Mapping[str, Any] | None = None,
    na_action: NaAction = "omit",
    env: Mapping[str, Any] | None = None,
    start: Sequence[float] | None = None,
    epsilon: float = 1e-8,
    maxit: int = 25,
) -> Fit:
    """Fit a generalised linear model, as R's `glm` does. The arguments not listed here are those of `ols`.

    Args:
        family: As R writes it: gaussian, binomial, poisson, Gamma, inverse.gaussian, quasibinomial or
            quasipoisson, with a link if wanted, as in `'binomial(link = "probit")'`. A binomial response is
            0/1, boolean, a factor whose first level is failure, a proportion with the trials as `weights`,
            or `cbind(successes, failures)`.
        start: Coefficients to start from, in order or by name.
        epsilon: The iteration stops when the deviance changes by less than this share.
        maxit: The most iterations from one start. From 25 up, a fit that fails is tried again from other starts.

    Examples:
        >>> from olsformula import examples, glm
        >>> glm("survived ~ light", examples.plants(), family="binomial").summary().converged
        True
    """
    options = {"weights": weights, "subset": subset, "offset": offset, "contrasts": contrasts, "env": env}
    if isinstance(data, str) and hasattr(family, "columns"):
        raise ModelError(f"the data come before the family. Write glm(formula, data, family={data!r})")
    request, source = new_request(formula, data, Caller(), options, na_action)
    return Fit(Estimates(generalized_model(request, source, Family.read(family), Control(epsilon, maxit, start))))


def gls(
    formula: FormulaLike,
    data: Any = None,
    correlation: str | ArrayLike | None = None,
    weights: str | Sequence[str] | None = None,
    method: Literal["REML", "ML"] = "REML",
    *,
    subset: PerRow = None,
    offset: PerRow = None,
    contrasts: Mapping[str, Any] | None = None,
    na_action: NaAction = "omit",
    env: Mapping[str, Any] | None = None,
) -> Fit:
    """Fit a linear model with correlated or unequal errors, as nlme's `gls` does. Other arguments are as in `ols`.

    Args:
        correlation: `"corAR1(form = ~ time | group)"`, `"corCompSymm(form = ~ 1 | group)"`, or the errors'
            covariance matrix, known up to a factor.
        weights: `"varPower(form = ~ x)"`, `"varExp(form = ~ x)"`, `"varIdent(form = ~ 1 | g)"` or
            `"varFixed(~ x)"`, or several in a list or in `varComb(...)`.
        method: Restricted or full maximum likelihood. Only the latter compares different fixed effects.

    Examples:
        >>> from olsformula import examples, gls
        >>> fit = gls("weight ~ light", examples.plants(), correlation="corCompSymm(form = ~ 1 | tray)")
        >>> fit.coef().index.tolist()
        ['(Intercept)', 'light']
    """
    errors = ErrorStructure.read(correlation, weights)
    options = {"subset": subset, "offset": offset, "contrasts": contrasts, "env": env, "also_complete": errors.nodes}
    request, source = new_request(formula, data, Caller(), options, na_action)
    return Fit(Estimates(correlated_model(request, source, errors, method)))


def anova(fit: Fit, *others: Fit, type: int | str = 1, test: str | None = None) -> pd.DataFrame:
    """Test the terms of one fit, or compare nested fits of the same rows. See `Fit.anova`.

    Examples:
        >>> from olsformula import anova, examples, ols
        >>> fit = ols("Y ~ X + I(X**2)", examples.quadratic())
        >>> anova(fit.update(". ~ X"), fit)["F"].round(1).tolist()
        [nan, 44.7]
    """
    if not isinstance(fit, Fit):
        raise ModelError("anova takes fits, as in anova(small, large)")
    return fit.anova(*others, type=type, test=test)
