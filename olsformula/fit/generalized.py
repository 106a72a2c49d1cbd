"""`glm`, and the fit that it returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self, Unpack, cast, overload

import pandas as pd

from olsformula.arrays import Array
from olsformula.design.data import prepare
from olsformula.design.request import Request
from olsformula.errors import ModelError, real_number, whole_number
from olsformula.fit.absorbed import WITHOUT_ABSORBED, Absorbing
from olsformula.fit.arguments import By, Caller, FitOptions, NaAction, PerRow, new_request, options_among
from olsformula.fit.fit import Fit
from olsformula.fit.guesses import answering_guesses
from olsformula.fit.many import Fits
from olsformula.fit.methods.checking import Checking
from olsformula.fit.methods.influence import InfluenceMeasures
from olsformula.fit.methods.likelihood import Likelihood
from olsformula.fit.methods.resampling import Resampling
from olsformula.fit.methods.robust import Robust
from olsformula.fit.methods.selecting import Selecting
from olsformula.fit.methods.simulating import Simulating
from olsformula.fit.methods.summarising import SummarisedAs
from olsformula.fit.splitting import fit_by_group, group_names
from olsformula.inference.diagnostics.influence import GlmInfluence
from olsformula.inference.diagnostics.plot_data import GlmDiagnostics
from olsformula.inference.hypotheses.profile import profile_intervals
from olsformula.inference.hypotheses.terms import named_test, usual_test
from olsformula.inference.selection.neighbours import DevianceNeighbours
from olsformula.language.formula import FormulaLike
from olsformula.models.absorbed.generalized import AbsorbedGeneralizedModel, fit_absorbed_generalized
from olsformula.models.generalized import GeneralizedModel, Reweighted, ReweightedModel, fit_generalized
from olsformula.models.glm.families import Family, family_named
from olsformula.models.glm.reweighting import Control
from olsformula.models.glm.separation import troubles
from olsformula.models.model import Model, warned
from olsformula.report.anova import deviance_comparison_table, marginal_deviance_table, sequential_deviance_table
from olsformula.report.check.working.generalized import GlmChecker
from olsformula.report.generalized_summary import AbsorbedGlmSummary, GeneralizedSummary
from olsformula.sources.table import Source


class GlmOptions(FitOptions, total=False):
    start: Sequence[float] | None
    epsilon: float
    maxit: int


class ReweightedFit(Checking, Likelihood, Robust, Selecting, Simulating, Fit):
    """What `glm` fits have, with or without absorbed factors."""

    _model: ReweightedModel
    _checker_type = GlmChecker
    _neighbours_type: ClassVar[type[DevianceNeighbours]] = DevianceNeighbours
    _hypothesis_test = "Chisq"
    _always_has_weights = True
    _settings = ("family", "start", "epsilon", "maxit")

    def _refitted(self, request: Request, source: Source, settings: Mapping[str, Any]) -> ReweightedModel:
        family = family_named(settings["family"]) if "family" in settings else self._model.family
        changes = {name: value for name, value in settings.items() if name != "family"}
        return _model_of(request, source, family, self._model.control._replace(**changes))

    def _like(self, model: Model) -> Self:
        """`update` may add the first absorbed factor, or remove the last."""
        return cast(Self, _fit_type(model)(model, self._robust))

    def _term_table(self, test_type: int, test: str | None) -> pd.DataFrame:
        model = self._model
        if test_type == 1:
            self._estimates.require_classical("the sequential table", "Use type=2 or type=3")
            return sequential_deviance_table(model, named_test(test, usual_test(model.test_df)))
        if self._robust:
            return super()._term_table(test_type, test)
        return marginal_deviance_table(model, test_type, named_test(test, "Chisq"))

    def _comparison_table(self, models: Sequence[Any], test: str | None) -> pd.DataFrame:
        return deviance_comparison_table(models, test)


class GlmFit(SummarisedAs[GeneralizedSummary], InfluenceMeasures, Resampling, ReweightedFit):
    """What `glm` returns for a formula without absorbed factors.

    Examples:
        >>> from olsformula import examples, glm
        >>> isinstance(glm("flowers ~ light", examples.plants(), "poisson"), GlmFit)
        True
    """

    _model: GeneralizedModel
    _summary_type = GeneralizedSummary
    _influence_type = GlmInfluence
    _diagnostics_type = GlmDiagnostics

    def _intervals(self, positions: Sequence[int], level: float) -> Array:
        if self._robust:
            return super()._intervals(positions, level)
        if (saved := self._saved_intervals(positions, level)) is not None:
            return saved
        return profile_intervals(self._model, positions, level)


class AbsorbedGlmFit(SummarisedAs[AbsorbedGlmSummary], Absorbing, ReweightedFit):
    """What `glm` returns for a formula with absorbed factors, such as `y ~ x | firm + year`.

    Its confidence intervals are Wald's, as in fixest, and not those of the profile likelihood.
    A type checker cannot read a formula, so tell it with `typing.cast(AbsorbedGlmFit, glm(...))`.

    Examples:
        >>> from olsformula import examples, glm
        >>> glm("flowers ~ light | tray", examples.plants(), "poisson").coef().index.tolist()
        ['light']
    """

    _model: AbsorbedGeneralizedModel
    _summary_type = AbsorbedGlmSummary
    _instead: ClassVar[Mapping[str, str]] = {
        **WITHOUT_ABSORBED,
        "boot": "Each resample would drop other absorbed levels. Use robust(cluster=...)",
        "cv": "Each fold would drop other absorbed levels. Compare fits by aic()",
    }


def _model_of(request: Request, source: Source, family: Family, control: Control) -> ReweightedModel:
    control = checked_control(control)
    data = prepare(request, source)
    if request.formula.absorbed:
        return with_troubles(fit_absorbed_generalized(data, family, control))
    return with_troubles(fit_generalized(data, data.design(), family, control))


def checked_control(control: Control) -> Control:
    epsilon = real_number("epsilon", control.epsilon)
    if not 0 < epsilon < 1:
        raise ModelError(f"epsilon must lie between 0 and 1, such as 1e-8, not {epsilon!r}")
    return control._replace(maxit=whole_number("maxit", control.maxit, 1), epsilon=epsilon)


def with_troubles(model: Reweighted) -> Reweighted:
    """Separation and the like are looked for here, so that inner refits are spared the search."""
    found = troubles(model)
    return warned(replace(model, troubles=found)) if found else model


def _fit_type(model: Model) -> type[ReweightedFit]:
    return AbsorbedGlmFit if model.formula.absorbed else GlmFit


def _fit(family: Family, control: Control, request: Request, source: Source) -> GlmFit:
    """The type is that of the usual formula, since a type checker cannot read one."""
    model = _model_of(request, source, family, control)
    return cast(GlmFit, _fit_type(model)(model))


@overload
def glm(
    formula: FormulaLike, data: Any = ..., family: str = ..., *, by: None = ..., **options: Unpack[GlmOptions]
) -> GlmFit: ...
@overload
def glm(
    formula: FormulaLike, data: Any = ..., family: str = ..., *, by: By, **options: Unpack[GlmOptions]
) -> Fits[GlmFit]: ...
@answering_guesses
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
    panel: Sequence[str] | None = None,
    start: Sequence[float] | None = None,
    epsilon: float = 1e-8,
    maxit: int = 25,
    by: str | Sequence[str] | None = None,
) -> GlmFit | Fits[GlmFit]:
    """Fit a generalised linear model, as R's `glm` does. The arguments not listed here are those of `ols`.

    Args:
        formula: Factors after a bar, as in `"y ~ x | firm + year"`, are absorbed, and the result is an
            `AbsorbedGlmFit`. Singletons are dropped, and so are groups that it fits perfectly, such as those of zeros.
        family: As R writes it: gaussian, binomial, poisson, Gamma, inverse.gaussian, quasibinomial or
            quasipoisson, with a link if wanted, as in `'binomial(link = "probit")'`. A binomial response is
            0/1, boolean, a factor whose first level is failure, a proportion with the trials as `weights`,
            or `cbind(successes, failures)`. `"negative.binomial(2)"` is MASS's family with theta fixed at 2, whose
            dispersion is estimated, as in R. `glm_nb` estimates theta.
        start: Coefficients to start from, in order or by name.
        epsilon: The iteration stops when the deviance changes by less than this share.
        maxit: The most iterations from one start. From 25 up, a fit that fails is tried again from other starts.

    Examples:
        >>> from olsformula import examples, glm
        >>> glm("survived ~ light", examples.plants(), family="binomial").summary().converged
        True
    """
    if isinstance(data, str) and hasattr(family, "columns"):
        raise ModelError(f"the data come before the family. Write glm(formula, data, family={data!r})")
    options, groups = options_among(locals()), group_names(by)
    request, source = new_request(formula, data, Caller(), options, na_action, without=groups, accepts=["absorbed"])
    fit = partial(_fit, family_named(family), Control(epsilon, maxit, start))
    return fit_by_group(request, source, groups, fit) if groups else fit(request, source)
