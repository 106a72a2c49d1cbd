"""`glm_nb`, and the fit that it returns."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack, cast, overload

import pandas as pd

from olsformula.design.data import prepare
from olsformula.design.request import Request
from olsformula.errors import DataError, ModelError, choose
from olsformula.fit.arguments import By, Caller, NaAction, PerRow, new_request, options_among
from olsformula.fit.base import FitState
from olsformula.fit.generalized import GlmFit, GlmOptions, checked_control, with_troubles
from olsformula.fit.guesses import answering_guesses
from olsformula.fit.many import Fits
from olsformula.fit.splitting import fit_by_group, group_names
from olsformula.inference.hypotheses.nesting import require_same_rows
from olsformula.inference.hypotheses.terms import named_test
from olsformula.inference.selection.negative_binomial import NegativeBinomialNeighbours
from olsformula.language.formula import FormulaLike
from olsformula.models.generalized import ReweightedModel
from olsformula.models.glm.families import EstimatedNegativeBinomial, Poisson
from olsformula.models.glm.response import checked_totals
from olsformula.models.glm.reweighting import Control
from olsformula.models.links import Link
from olsformula.models.model import Model
from olsformula.models.negative_binomial import NegativeBinomialModel, fit_negative_binomial
from olsformula.report.negative_binomial import NO_OVERDISPERSION, NegativeBinomialSummary, theta_comparison_table
from olsformula.sources.table import Source


class NegativeBinomialFit(GlmFit):
    """What `glm_nb` returns.

    As in MASS, theta is held at its estimate by `anova` of one fit, `drop1`, `add1` and `confint`. It is estimated
    again by `update`, `boot`, `cv` and each move of `step`, and in `anova` of several fits each has its own.

    Examples:
        >>> from olsformula import examples, glm_nb
        >>> isinstance(glm_nb("flowers ~ 1", examples.plants()), NegativeBinomialFit)
        True
    """

    _model: NegativeBinomialModel
    _summary_type = NegativeBinomialSummary
    _neighbours_type = NegativeBinomialNeighbours
    _compares_other_kinds = True
    _settings = ("link", "start", "epsilon", "maxit")

    if TYPE_CHECKING:

        def summary(self, correlation: bool = False, digits: int = 4) -> NegativeBinomialSummary: ...

    def _refitted(self, request: Request, source: Source, settings: Mapping[str, Any]) -> NegativeBinomialModel:
        link = _link_named(settings["link"]) if "link" in settings else self._model.link
        changes = {name: value for name, value in settings.items() if name != "link"}
        return _model_of(request, source, link, self._model.control._replace(**changes))

    def _like(self, model: Model) -> Self:
        """Unlike for `glm`, no formula changes the kind of fit."""
        return type(self)(model, self._robust)

    def _compared(self, fits: Sequence[FitState], test: str | None) -> pd.DataFrame:
        """By likelihood ratios, from the smallest fit to the largest."""
        if any(fit._robust for fit in fits):
            return GlmFit._compared(fits[0], fits, test)  # type: ignore[arg-type]
        test = named_test(test, "Chisq")
        if test == "F":
            raise ModelError("glm_nb fits are compared by likelihood ratios. Use test='Chisq'")
        models = sorted((self._comparable(fit._model) for fit in fits), key=lambda model: model.parameter_count)
        thetas = [getattr(model.family, "theta", math.inf) for model in models]
        return theta_comparison_table(models, thetas, test)

    def _comparable(self, model: Model) -> ReweightedModel:
        family = getattr(model, "family", None)
        if not isinstance(family, Poisson | EstimatedNegativeBinomial) or family.link.name != self._model.link.name:
            raise ModelError(
                "anova compares a glm_nb fit with glm_nb and Poisson fits of its link. Compare others by aic()"
            )
        require_same_rows(self._model, model)
        return cast(ReweightedModel, model)


def _link_named(name: str) -> Link:
    links = {link.name: link for link in EstimatedNegativeBinomial.links}
    return links[choose("link", name, tuple(links))]


def _model_of(request: Request, source: Source, link: Link, control: Control) -> NegativeBinomialModel:
    if request.formula.absorbed:
        raise ModelError(
            "glm_nb cannot absorb factors. Write them as terms, such as + factor(firm), "
            "or fix theta, as in glm(..., family='negative.binomial(2)')"
        )
    control = checked_control(control)
    data = prepare(request, source)
    design = data.design()
    totals = checked_totals(EstimatedNegativeBinomial.at(math.inf, link), data, design)
    if not totals.total:
        raise DataError(f"the response {request.formula.response.text} is 0 in every row, so theta has no estimate")
    model = fit_negative_binomial(data, design, link, totals, control)
    if math.isinf(model.theta):
        model = replace(model, troubles=(NO_OVERDISPERSION,))
    return with_troubles(model)


def negative_binomial_fit(link: Link, control: Control, request: Request, source: Source) -> NegativeBinomialFit:
    return NegativeBinomialFit(_model_of(request, source, link, control))


@overload
def glm_nb(
    formula: FormulaLike, data: Any = ..., *, link: str = ..., by: None = ..., **options: Unpack[GlmOptions]
) -> NegativeBinomialFit: ...
@overload
def glm_nb(
    formula: FormulaLike, data: Any = ..., *, link: str = ..., by: By, **options: Unpack[GlmOptions]
) -> Fits[NegativeBinomialFit]: ...
@answering_guesses
def glm_nb(
    formula: FormulaLike,
    data: Any = None,
    *,
    link: str = "log",
    weights: PerRow = None,
    subset: PerRow = None,
    offset: PerRow = None,
    contrasts: Mapping[str, Any] | None = None,
    na_action: NaAction = "omit",
    env: Mapping[str, Any] | None = None,
    panel: Sequence[str] | None = None,
    start: Sequence[float] | None = None,
    epsilon: float = 1e-8,
    maxit: int = 25,
    by: str | Sequence[str] | None = None,
) -> NegativeBinomialFit | Fits[NegativeBinomialFit]:
    """Fit a negative binomial regression to overdispersed counts, as MASS's `glm.nb` does.

    The variance is mu + mu^2 / theta, and theta is estimated with the coefficients. Counts that are not overdispersed
    get an infinite theta, the Poisson fit's estimates and a warning. The arguments not listed here are those of `glm`.

    Args:
        link: `"log"`, `"sqrt"` or `"identity"`.
        maxit: The most iterations for the coefficients at one theta, and the most turns between them and theta.

    Examples:
        >>> from olsformula import examples, glm_nb
        >>> round(glm_nb("flowers ~ 1", examples.plants()).summary().theta, 2)
        4.98
    """
    options, groups = options_among(locals()), group_names(by)
    request, source = new_request(formula, data, Caller(), options, na_action, without=groups, accepts=["absorbed"])
    fit = partial(negative_binomial_fit, _link_named(link), Control(epsilon, maxit, start))
    return fit_by_group(request, source, groups, fit) if groups else fit(request, source)
