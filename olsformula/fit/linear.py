"""`ols`, and the fit that it returns."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack, cast, overload

import pandas as pd

from olsformula.arrays import Array
from olsformula.design.data import prepare
from olsformula.design.request import Request
from olsformula.fit.absorbed import WITHOUT_ABSORBED, Absorbing
from olsformula.fit.arguments import By, Caller, FitOptions, NaAction, PerRow, new_request, options_among
from olsformula.fit.fit import Fit
from olsformula.fit.guesses import answering_guesses
from olsformula.fit.many import Fits
from olsformula.fit.methods.assumptions import Assumptions
from olsformula.fit.methods.best_subsets import SubsetSearching
from olsformula.fit.methods.groups import GroupVariation
from olsformula.fit.methods.influence import InfluenceMeasures
from olsformula.fit.methods.likelihood import Likelihood
from olsformula.fit.methods.resampling import Resampling
from olsformula.fit.methods.robust import Robust
from olsformula.fit.methods.selecting import Selecting
from olsformula.fit.methods.simulating import Simulating
from olsformula.fit.methods.summarising import SummarisedAs
from olsformula.fit.splitting import fit_one_or_many, group_names
from olsformula.inference.hypotheses.terms import named_test
from olsformula.inference.selection.absorbed import AbsorbedNeighbours
from olsformula.inference.selection.neighbours import LeastSquaresNeighbours
from olsformula.language.formula import FormulaLike
from olsformula.models.absorbed.data import prepare_absorbed
from olsformula.models.absorbed.linear import AbsorbedLinearModel, fit_absorbed
from olsformula.models.grouped import fit_together
from olsformula.models.linear import LinearModel, fit_linear
from olsformula.models.model import Model, warned
from olsformula.models.multivariate import fit_responses
from olsformula.report.absorbed_summary import AbsorbedSummary
from olsformula.report.anova import (
    marginal_squares_table,
    marginal_squares_within_table,
    sequential_squares_table,
    squares_comparison_table,
)
from olsformula.report.linear_summary import LinearSummary
from olsformula.sources.table import Source, Table


class LeastSquaresFit(Likelihood, Robust, Selecting, Resampling, Simulating, Fit):
    """What `ols` fits have, with or without absorbed factors."""

    _model: LinearModel | AbsorbedLinearModel
    _has_sums_of_squares = True

    def _term_table(self, test_type: int, test: str | None) -> pd.DataFrame:
        model = self._model
        if test_type == 1:
            self._estimates.require_classical("the sequential table", "Use type=2 or type=3")
            return sequential_squares_table(model, named_test(test, "F"))
        if model.design.intercept and not model.design.terms:
            test_type = 3  # as car does, since only the intercept is left to test
        if self._robust:
            return super()._term_table(test_type, test)
        return self._marginal_table(test_type, named_test(test, "F"))

    @abstractmethod
    def _marginal_table(self, test_type: int, test: str) -> pd.DataFrame:
        """The sums of squares of type 2 or 3."""

    def _comparison_table(self, models: Sequence[Any], test: str | None) -> pd.DataFrame:
        return squares_comparison_table(models, test)

    def _noise_deviation(self) -> float:
        return self._model.sigma

    def _refitted(self, request: Request, source: Source, settings: Mapping[str, Any]) -> Model:
        return _model_of(request, source)

    def _like(self, model: Model) -> Self:
        """`update` may add the first absorbed factor, or remove the last."""
        return cast(Self, _fit_type(model)(model, self._robust))


class LinearFit(
    SummarisedAs[LinearSummary], InfluenceMeasures, SubsetSearching, Assumptions, GroupVariation, LeastSquaresFit
):
    """What `ols` returns for a formula without absorbed factors.

    Examples:
        >>> from olsformula import examples, ols
        >>> isinstance(ols("Y ~ X", examples.quadratic()), LinearFit)
        True
    """

    _model: LinearModel
    _summary_type = LinearSummary
    _neighbours_type = LeastSquaresNeighbours

    def _marginal_table(self, test_type: int, test: str) -> pd.DataFrame:
        return marginal_squares_table(self._model, test_type, test)


class AbsorbedFit(SummarisedAs[AbsorbedSummary], Absorbing, LeastSquaresFit):
    """What `ols` returns for a formula with absorbed factors, such as `y ~ x | firm + year`.

    A type checker cannot read a formula, so tell it with `typing.cast(AbsorbedFit, ols(...))`.

    Examples:
        >>> from olsformula import examples, ols
        >>> ols("weight ~ light | tray", examples.plants()).coef().index.tolist()
        ['light']
    """

    _model: AbsorbedLinearModel
    _summary_type = AbsorbedSummary
    _neighbours_type = AbsorbedNeighbours
    _instead = WITHOUT_ABSORBED

    def _marginal_table(self, test_type: int, test: str) -> pd.DataFrame:
        return marginal_squares_within_table(self._model, test_type, test)


def _model_of(request: Request, source: Source) -> Model:
    if request.formula.absorbed:
        return warned(fit_absorbed(*prepare_absorbed(request, source)))
    data = prepare(request, source)
    return fit_linear(data, data.design())


def _fit_type(model: Model) -> type[LeastSquaresFit]:
    return AbsorbedFit if model.formula.absorbed else LinearFit


def least_squares_fit(request: Request, source: Source) -> LinearFit:
    """The type is that of the usual formula, since a type checker cannot read one."""
    model = _model_of(request, source)
    return cast(LinearFit, _fit_type(model)(model))


def _fit_responses(requests: Sequence[Request], source: Source) -> list[LinearFit]:
    return [LinearFit(model) for model in fit_responses(requests, source)]


def _fit_together(request: Request, table: Table, groups: Sequence[Array]) -> list[LinearFit | None]:
    return [LinearFit(model) if model else None for model in fit_together(request, table, groups)]


@overload
def ols(formula: FormulaLike, data: Any = ..., *, by: None = ..., **options: Unpack[FitOptions]) -> LinearFit: ...
@overload
def ols(formula: FormulaLike, data: Any = ..., *, by: By, **options: Unpack[FitOptions]) -> Fits[LinearFit]: ...
@answering_guesses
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
    panel: Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
) -> LinearFit | Fits[LinearFit]:
    """Fit a linear model by least squares, as R's `lm` does.

    Args:
        formula: An R formula, such as `"log(y) ~ x * g + I(x^2)"`. With `cbind(y1, y2)` as the response,
            the result is a `Fits` with one fit for each, whose `anova` tests them jointly.
            Factors after a bar, as in `"y ~ x | firm + year"`, are absorbed: they get no coefficients, and the
            result is an `AbsorbedFit`.
        data: A pandas, Polars, Arrow or Dask frame, a dict of columns, or the path of Parquet files.
            Without it, names are the caller's variables.
        weights: An R expression over the columns, such as `"1/x^2"`, or a vector. A Series aligns by label.
        subset: An R expression (`"g != 'a'"`, or `"-c(1, 5)"` counting from 1), booleans, or positions from 0.
        offset: A known part of the prediction, given like `weights`.
        contrasts: For each factor, a name such as `"contr.sum"`, an R expression, or a matrix.
        na_action: `"omit"` drops incomplete rows, `"exclude"` also pads per-row results with NaN, and
            `"fail"` refuses them.
        env: Constants, vectors and functions that the formula may name.
        panel: The columns of the unit and the time, as in `("firm", "year")`, by which `l`, `f`, `d`, `lag` and
            `diff` go.
        by: A column, or several. The result is then a `Fits` with one fit for each group.

    Examples:
        >>> from olsformula import examples, ols
        >>> ols("Y ~ X + I(X**2)", examples.quadratic()).coef().round(5).tolist()
        [1.97058, -0.1942, 0.53056]
    """
    options, groups = options_among(locals()), group_names(by)
    request, source = new_request(formula, data, Caller(), options, na_action, without=groups, accepts=["absorbed"])
    if request.formula.absorbed:
        return fit_one_or_many(request, source, groups, least_squares_fit)
    return fit_one_or_many(
        request, source, groups, least_squares_fit, fit_together=_fit_together, fit_all=_fit_responses
    )
