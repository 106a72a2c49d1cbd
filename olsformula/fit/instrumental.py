"""`ivreg`, and the fit that it returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self, Unpack, cast, overload

from olsformula.arrays import Array
from olsformula.design.data import prepare
from olsformula.design.request import Request
from olsformula.errors import ModelError
from olsformula.fit.absorbed import Absorbing
from olsformula.fit.arguments import By, Caller, FitOptions, NaAction, PerRow, new_request, options_among
from olsformula.fit.fit import Fit
from olsformula.fit.guesses import answering_guesses
from olsformula.fit.linear import LinearFit, least_squares_fit
from olsformula.fit.many import Fits
from olsformula.fit.methods.checking import Checking
from olsformula.fit.methods.resampling import Resampling
from olsformula.fit.methods.robust import Robust
from olsformula.fit.methods.summarising import SummarisedAs
from olsformula.fit.methods.updating import Updating
from olsformula.fit.splitting import fit_one_or_many, group_names
from olsformula.inference.diagnostics.instruments import instrument_tests
from olsformula.language.formula import FormulaLike
from olsformula.language.parts import Part
from olsformula.models.absorbed.data import prepare_absorbed
from olsformula.models.instrumental.absorbed import AbsorbedInstrumentalModel, fit_absorbed_instrumental
from olsformula.models.instrumental.columns import instruments_of
from olsformula.models.instrumental.first_stages import first_stage_requests
from olsformula.models.instrumental.model import InstrumentalModel, fit_instrumental
from olsformula.models.model import Model, warned
from olsformula.report.check.working.instrumental import InstrumentalChecker
from olsformula.report.instrumental_summary import AbsorbedInstrumentalSummary, InstrumentalSummary
from olsformula.sources.table import Source
from olsformula.storage.fits import fit_document

_PARTS: tuple[Part, ...] = ("instruments", "absorbed")
_NO_LIKELIHOOD = "Two-stage least squares maximises no likelihood. Test terms with anova()"


class InstrumentalFit(SummarisedAs[InstrumentalSummary], Checking, Robust, Updating, Resampling, Fit):
    """What `ivreg` returns.

    Examples:
        >>> from olsformula import examples, ivreg
        >>> isinstance(ivreg("sales ~ price | cost", examples.panel()), InstrumentalFit)
        True
    """

    _model: InstrumentalModel
    _checker_type = InstrumentalChecker
    _summary_class: ClassVar[type[InstrumentalSummary]] = InstrumentalSummary
    _instead: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("aic", "bic", "loglik", "step", "drop1", "add1"), _NO_LIKELIHOOD
    )

    def first_stages(self) -> Fits[LinearFit]:
        """The `ols` fit of each endogenous regressor on the instruments, with this fit's rows and kind of covariance.

        Examples:
            >>> from olsformula import examples, ivreg
            >>> ivreg("sales ~ price | cost", examples.panel()).first_stages()["price"].formula()
            'price ~ cost'
        """
        fits = {}
        for name, request in first_stage_requests(self._model).items():
            fit = least_squares_fit(request, self._model.data.source)
            fits[name] = type(fit)(fit._model, self._robust)
        if not fits:
            raise ModelError("there is no first stage, since every regressor is also an instrument")
        return Fits(fits, {})

    @property
    def _summary_type(self) -> Any:  # type: ignore[override]
        """The tests of the instruments cost a pass over the rows, so a summary calls for them only when needed."""
        return partial(self._summary_class, tests=self._instrument_tests)

    def _instrument_tests(self) -> Array:
        return self._computed_tests

    @cached_property
    def _computed_tests(self) -> Array:
        saved: Mapping[str, Array] = self._model.data.saved.get("instrument_tests", {})
        description = self._estimates.covariance.description
        return saved[description] if description in saved else instrument_tests(self._model, self._robust)

    def _saved_document(self) -> dict[str, Any]:
        """With the tests of the instruments, under this covariance and under the classical one."""
        data, tests = self._model.data, {}
        for fit in (self, self.robust("const")):
            if (found := data.unless_rows_are_gone(fit._instrument_tests)) is not None:
                tests[fit._estimates.covariance.description] = found
        model = self._model.with_data(replace(data, saved={**data.saved, "instrument_tests": tests}))
        intervals = partial(self._intervals, range(model.rank))
        return fit_document(model, self._estimates.covariance, self._robust, intervals)

    def _refitted(self, request: Request, source: Source, settings: Mapping[str, Any]) -> InstrumentalModel:
        return _model_of(request, source)

    def _like(self, model: Model) -> Self:
        """`update` may add the first absorbed factor, or remove the last."""
        return cast(Self, _fit_type(model)(model, self._robust))


class AbsorbedInstrumentalFit(Absorbing, InstrumentalFit):
    """What `ivreg` returns for a formula with absorbed factors. It adds `fixef`.

    Examples:
        >>> from olsformula import examples, ivreg
        >>> list(ivreg("sales ~ 1 | firm + year | price ~ cost", examples.panel()).fixef())
        ['firm', 'year']
    """

    _model: AbsorbedInstrumentalModel
    _summary_class = AbsorbedInstrumentalSummary


def _model_of(request: Request, source: Source) -> InstrumentalModel:
    instruments_of(request.formula)  # refuses a formula without any, before a row is read
    if request.formula.absorbed:
        return warned(fit_absorbed_instrumental(*prepare_absorbed(request, source)))
    data = prepare(request, source)
    return fit_instrumental(data, data.design())


def _fit_type(model: Model) -> type[InstrumentalFit]:
    return AbsorbedInstrumentalFit if model.formula.absorbed else InstrumentalFit


def _fit(request: Request, source: Source) -> InstrumentalFit:
    model = _model_of(request, source)
    return _fit_type(model)(model)


@overload
def ivreg(
    formula: FormulaLike, data: Any = ..., *, by: None = ..., **options: Unpack[FitOptions]
) -> InstrumentalFit: ...
@overload
def ivreg(formula: FormulaLike, data: Any = ..., *, by: By, **options: Unpack[FitOptions]) -> Fits[InstrumentalFit]: ...
@answering_guesses
def ivreg(
    formula: FormulaLike,
    data: Any = None,
    *,
    weights: PerRow = None,
    subset: PerRow = None,
    offset: PerRow = None,
    contrasts: Mapping[str, Any] | None = None,
    na_action: NaAction = "omit",
    env: Mapping[str, Any] | None = None,
    panel: Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
) -> InstrumentalFit | Fits[InstrumentalFit]:
    """Fit a linear model with instruments by two-stage least squares, as AER's `ivreg` and fixest's `feols` do.

    For an endogenous `d`, its instrument `z` and an exogenous `x`, the formula is AER's `"y ~ d + x | z + x"` or
    fixest's `"y ~ x | d ~ z"`. The second may absorb factors, as in `"y ~ x | firm + year | d ~ z"`.
    The other arguments are those of `ols`.

    Examples:
        >>> from olsformula import examples, ivreg
        >>> list(ivreg("sales ~ price | cost", examples.panel()).coef().index)
        ['(Intercept)', 'price']
    """
    options, groups = options_among(locals()), group_names(by)
    request, source = new_request(formula, data, Caller(), options, na_action, without=groups, accepts=_PARTS)
    return fit_one_or_many(request, source, groups, _fit)
