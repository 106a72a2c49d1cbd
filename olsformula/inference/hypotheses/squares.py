"""The analysis of variance of a least-squares fit. It needs only the triangular factor, and no rows.

With X = QR, the effects are Q'y. The square of each is what its column takes from the residual sum of squares
after the columns before it, so a term's sequential sum of squares is the sum over its columns. Types 2 and 3
are differences between the residual sums of squares of two submodels.
"""

from __future__ import annotations

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import INTERCEPT
from olsformula.inference.hypotheses.terms import change_tests, kept_spans, marginal_changes
from olsformula.inference.hypotheses.wald import wald_tests
from olsformula.inference.results import RESIDUALS, Column, Role, Tabulated
from olsformula.inference.selection.submodels import LinearSubmodels, extra_squares
from olsformula.inference.squares_unit import AS_GIVEN, SquaresUnit
from olsformula.models.absorbed.linear import AbsorbedLinearModel
from olsformula.models.covariance import ModelBased
from olsformula.models.linear import LeastSquaresModel, LinearModel
from olsformula.models.model import Model


def sequential_squares(model: LeastSquaresModel, test: str, *, relative: bool = False) -> Tabulated:
    """A term's sum of squares is that of its columns' effects. A term that is aliased whole has no row.

    With `relative` the sums stay in a unit of their own, in which they are finite for any response.
    """
    unit, basis = SquaresUnit.of(model), model.solution.eliminated
    effects = model.solution.factor.effects if basis is None else np.sqrt(basis.sequential_squares())
    squared_effects = unit.squared(effects).tolist()
    spans = {label: span for label, span in zip(model.design.labels, kept_spans(model)) if span.stop > span.start}
    term_df = [span.stop - span.start for span in spans.values()]
    term_sums = [sum(squared_effects[span]) for span in spans.values()]
    df = np.array([*term_df, model.df_residual], dtype=float)
    sums = np.array([*term_sums, unit.squared(model.deviance_root)])
    shown = AS_GIVEN if relative else unit
    with np.errstate(all="ignore"):
        mean_squares = sums / df
    columns = {
        "Df": Column(Role.DF, df),
        "Sum Sq": Column(Role.SUM_OF_SQUARES, shown.restored(sums)),
        "Mean Sq": Column(Role.MEAN_SQUARE, shown.restored(mean_squares)),
    }
    tested_df = np.array([*term_df, 0.0])  # the residuals get no test
    columns |= change_tests(tested_df, sums, model, test, f_name="F value", unit=unit)
    return Tabulated(rows=[*spans, RESIDUALS], columns=columns, residual_row=RESIDUALS)


def marginal_squares(
    model: LinearModel | AbsorbedLinearModel, test_type: int, test: str, *, relative: bool = False
) -> Tabulated:
    """Types 2 and 3. The latter tests the intercept too. `relative` is as in `sequential_squares`."""
    unit = SquaresUnit.of(model)
    if model.solution.eliminated is not None and model.rank == model.design.width:
        labels, df, sums = _squares_by_wald(model, test_type, unit)
    else:
        labels, df, sums = _squares_by_submodels(model, test_type, unit)
    return with_residual_row(model, labels, df=df, sums=sums, test=test, unit=unit, relative=relative)


def _squares_by_submodels(
    model: LinearModel | AbsorbedLinearModel, test_type: int, unit: SquaresUnit
) -> tuple[list[str], Array, Array]:
    labels = model.design.labels
    df, sums = marginal_changes(model.design, LinearSubmodels(model, unit=unit), test_type)
    if test_type == 3 and model.design.intercept:
        labels = [INTERCEPT, *labels]
        df = np.append(1.0, df)
        sums = np.append(extra_squares(model.solution.factor, [slice(0, 1)], unit), sums)
    return labels, df, sums


def _squares_by_wald(model: LeastSquaresModel, test_type: int, unit: SquaresUnit) -> tuple[list[str], Array, Array]:
    """With a unit variance, Wald's statistic is the sum of squares. It needs no submodel's dense triangle."""
    tests = wald_tests(model, model.estimates(ModelBased(deviation=unit.root, df=model.df_residual)), test_type)
    mean_squares, df, _ = np.array(list(tests.values())).T
    return list(tests), df, mean_squares * df


def with_residual_row(
    model: Model, labels: list[str], *, df: Array, sums: Array, test: str, unit: SquaresUnit, relative: bool = False
) -> Tabulated:
    """car's table of the terms' sums of squares, which come in `unit`, with a last row for the residuals."""
    shown = AS_GIVEN if relative else unit
    residual_squares = unit.squared(model.deviance_root)
    columns = {
        "Sum Sq": Column(Role.SUM_OF_SQUARES, shown.restored(np.append(sums, residual_squares))),
        "Df": Column(Role.DF, np.append(df, model.df_residual)),
    }
    columns |= change_tests(np.append(df, 0), np.append(sums, 0), model, test, f_name="F value", unit=unit)
    return Tabulated(rows=[*labels, RESIDUALS], columns=columns, residual_row=RESIDUALS)
