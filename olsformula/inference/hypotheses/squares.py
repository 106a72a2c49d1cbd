"""The analysis of variance of a least-squares fit. It needs only the triangular factor, and no rows."""

from __future__ import annotations

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import INTERCEPT
from olsformula.inference.hypotheses.terms import (
    change_tests,
    kept_spans,
    marginal_changes,
    response_line,
    typed_heading,
)
from olsformula.inference.results import Tabulated
from olsformula.inference.selection.submodels import LinearSubmodels, extra_squares
from olsformula.models.linear import LinearModel
from olsformula.models.model import Model


def sequential_squares(model: LinearModel, test: str) -> Tabulated:
    """A term's sum of squares is that of its columns' effects. A term that is aliased whole has no row."""
    squares = (model.solution.factor.effects**2).tolist()
    spans = {label: span for label, span in zip(model.design.labels, kept_spans(model)) if span.stop > span.start}
    term_df = [span.stop - span.start for span in spans.values()]
    df = np.array([*term_df, model.df_residual], dtype=float)
    sums = np.array([*(sum(squares[span]) for span in spans.values()), model.deviance])
    tests = change_tests(np.array([*term_df, 0.0]), sums, model, test, f_name="F value")
    with np.errstate(all="ignore"):
        columns = {"Df": df, "Sum Sq": sums, "Mean Sq": sums / df, **tests}
    return Tabulated(["Analysis of Variance Table", "", response_line(model)], [*spans, "Residuals"], columns)


def marginal_squares(model: LinearModel, test_type: int, test: str) -> Tabulated:
    """Types 2 and 3. The latter tests the intercept too."""
    labels = model.design.labels
    df, sums = marginal_changes(model.design, LinearSubmodels(model), test_type)
    if test_type == 3 and model.design.intercept:
        labels = [INTERCEPT, *labels]
        df = np.append(1.0, df)
        sums = np.append(extra_squares(model.solution.factor, [slice(0, 1)]), sums)
    columns = squares_columns(model, df, sums, test, residual_squares=model.deviance)
    return Tabulated(typed_heading("Anova Table", test_type, model), [*labels, "Residuals"], columns)


def squares_columns(model: Model, df: Array, sums: Array, test: str, *, residual_squares: float) -> dict[str, Array]:
    """car's columns, with a last row for the residuals."""
    tests = change_tests(np.append(df, 0), np.append(sums, 0), model, test, f_name="F value")
    return {"Sum Sq": np.append(sums, residual_squares), "Df": np.append(df, model.df_residual), **tests}
