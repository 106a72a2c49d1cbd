"""`gls`, and the fit that it returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, Unpack, overload

import pandas as pd
from numpy.typing import ArrayLike

from olsformula.design.data import prepare
from olsformula.design.request import Request
from olsformula.errors import ModelError, choose
from olsformula.fit.arguments import By, Caller, DataOptions, NaAction, PerRow, new_request
from olsformula.fit.fit import Fit
from olsformula.fit.guesses import answering_guesses
from olsformula.fit.many import Fits
from olsformula.fit.methods.likelihood import Likelihood
from olsformula.fit.methods.resampling import Resampling
from olsformula.fit.methods.summarising import SummarisedAs
from olsformula.fit.methods.updating import Updating
from olsformula.fit.splitting import fit_by_group, group_names
from olsformula.inference.diagnostics.plot_data import GlsDiagnostics
from olsformula.inference.hypotheses.terms import named_test
from olsformula.language.formula import FormulaLike
from olsformula.language.tree import Node
from olsformula.models.correlated import CorrelatedModel, fit_correlated
from olsformula.models.gls.structures import ErrorStructure
from olsformula.models.model import warned
from olsformula.report.anova import likelihood_ratio_table, nlme_terms_table
from olsformula.report.correlated_summary import CorrelatedSummary
from olsformula.sources.table import Source

_COMPARE_BY_ML = "Use anova(type=2), or anova(a, b) with method='ML'"


class GlsFit(SummarisedAs[CorrelatedSummary], Likelihood, Updating, Resampling, Fit):
    """What `gls` returns.

    Examples:
        >>> from olsformula import examples, gls
        >>> isinstance(gls("weight ~ light", examples.plants(), "corAR1()"), GlsFit)
        True
    """

    _model: CorrelatedModel
    _summary_type = CorrelatedSummary
    _diagnostics_type = GlsDiagnostics
    _hypothesis_test = "Chisq"
    _settings = ("correlation", "weights", "method")
    _instead: ClassVar[Mapping[str, str]] = {
        "robust": "gls states the errors' structure instead",
        "check": "Check the ols fit, and see plot() and residuals('normalized') for what the structure leaves",
        **dict.fromkeys(("drop1", "add1", "step"), _COMPARE_BY_ML),
    }

    def _refitted(self, request: Request, source: Source, settings: Mapping[str, Any]) -> CorrelatedModel:
        method = settings.get("method", self._model.method)
        return _model_of(request, source, self._changed_errors(settings), method)

    def _other_variables(self, settings: Mapping[str, Any]) -> tuple[Node, ...]:
        return self._changed_errors(settings).nodes

    def _changed_errors(self, settings: Mapping[str, Any]) -> ErrorStructure:
        given, errors = ErrorStructure.read(settings.get("correlation"), settings.get("weights")), self._model.errors
        if "correlation" in settings:
            errors = errors._replace(correlation=given.correlation, known=given.known)
        if "weights" in settings:
            errors = errors._replace(variances=given.variances)
        return errors

    def _term_table(self, test_type: int, test: str | None) -> pd.DataFrame:
        if named_test(test, "F") != "F":
            return super()._term_table(test_type, test)
        return nlme_terms_table(self._model, self._estimates, test_type)

    def _comparison_table(self, models: Sequence[Any], test: str | None) -> pd.DataFrame:
        if test is not None:
            choose("test, for gls fits,", test, ("Chisq", "LRT"))
        return likelihood_ratio_table(models)


def _model_of(request: Request, source: Source, errors: ErrorStructure, method: str) -> CorrelatedModel:
    restricted = choose("method", method, ("REML", "ML")) == "REML"
    data = prepare(request, source)
    return warned(fit_correlated(data, data.design(), errors, restricted=restricted))


def _fit(errors: ErrorStructure, method: str, request: Request, source: Source) -> GlsFit:
    return GlsFit(_model_of(request, source, errors, method))


@overload
def gls(
    formula: FormulaLike,
    data: Any = ...,
    correlation: str | ArrayLike | None = ...,
    weights: str | Sequence[str] | None = ...,
    method: Literal["REML", "ML"] = ...,
    *,
    by: None = ...,
    **options: Unpack[DataOptions],
) -> GlsFit: ...
@overload
def gls(
    formula: FormulaLike,
    data: Any = ...,
    correlation: str | ArrayLike | None = ...,
    weights: str | Sequence[str] | None = ...,
    method: Literal["REML", "ML"] = ...,
    *,
    by: By,
    **options: Unpack[DataOptions],
) -> Fits[GlsFit]: ...
@answering_guesses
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
    by: str | Sequence[str] | None = None,
) -> GlsFit | Fits[GlsFit]:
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
    errors, groups = ErrorStructure.read(correlation, weights), group_names(by)
    if groups and errors.known is not None:
        raise ModelError("a covariance matrix belongs to one set of rows, so it cannot go with by=. Fit each group")
    options = {"subset": subset, "offset": offset, "contrasts": contrasts, "env": env, "also_complete": errors.nodes}
    request, source = new_request(formula, data, Caller(), options, na_action, without=groups)
    fit = partial(_fit, errors, method)
    return fit_by_group(request, source, groups, fit) if groups else fit(request, source)
