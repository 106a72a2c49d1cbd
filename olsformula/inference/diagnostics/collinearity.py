"""How the columns depend on each other: variance inflation, and exact aliases.

A term's generalised variance inflation (Fox and Monette, 1992) is det(X_t'X_t) det(V_t), where X_t holds its
centred columns and V_t is its block of (X'X)^-1. For one column that is 1 / (1 - R^2).
"""

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import ModelError, listed, warn
from olsformula.models.model import Model
from olsformula.solve.triangle import column_norms


def variance_inflation(model: Model) -> Array:
    """For each term, the squared volume of its confidence region over what it would be without the other terms."""
    design, factor = model.design, model.solution.factor
    if len(factor.aliased):
        aliased = [design.names[column] for column in factor.aliased]
        raise ModelError(f"variance inflation is infinite, since {listed(aliased)} is aliased. See alias()")
    if len(design.terms) < 2:
        raise ModelError("variance inflation needs at least two terms")
    if not model.has_constant:
        warn("the model has no intercept, so variance inflation is measured about zero and may not be sensible.")
    columns = factor.raw[int(design.intercept) :]
    return np.exp(
        [_log_volume(columns[:, term.span]) + _log_volume(factor.inverse[term.span].T) for term in design.terms]
    )


def _log_volume(vectors: Array) -> float:
    """log det(V'V) for the columns V, in any units."""
    norms = column_norms(vectors)
    log_squares = 2 * float(np.log(norms).sum())
    if len(norms) == 1:
        return log_squares
    directions = vectors / norms
    return log_squares + float(np.linalg.slogdet(directions.T @ directions)[1])


def alias_combinations(model: Model) -> Array:
    """One row for each aliased column: its coefficients on the kept ones."""
    factor = model.solution.factor
    combinations = -factor.null_space()[factor.kept].T
    parts = np.abs(combinations) * factor.sizes.norms[factor.kept]
    return np.where(parts > 1e-9 * parts.max(axis=1, keepdims=True, initial=0), combinations, 0.0)


def inflation_of_predictors(model: Model) -> dict[str, float]:
    """The variance inflation of each numeric predictor, among those that are made of different columns.

    Powers and products are left out. Their correlation with their parts is no fault, and centring removes it.
    """
    design, factor = model.design, model.solution.factor
    if not design.intercept or len(factor.aliased):
        return {}
    columns: dict[str, int] = {}
    used: set[str] = set()
    for term in design.terms:
        if term.width == 1 and len(term.coded.term) == len(term.numeric) == 1:
            (key,) = term.numeric
            if used.isdisjoint(names := model.formula.variables[key].names()):
                columns[key] = term.span.start
                used.update(names)
    if len(columns) < 2:
        return {}
    centred = factor.raw[1:, list(columns.values())]
    inverse = np.linalg.pinv(centred / column_norms(centred))
    return dict(zip(columns, np.sum(inverse**2, axis=1).tolist()))
