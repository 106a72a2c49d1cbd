"""How the columns depend on each other: variance inflation, and exact aliases.

A term's generalised variance inflation (Fox and Monette, 1992) is det(X_t'X_t) det(V_t), where X_t holds its
centred columns and V_t is its block of (X'X)^-1. For one column that is 1 / (1 - R^2).
It is the same for a term as for all the other terms together, which spares a large factor its own determinants.
"""

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Design
from olsformula.errors import ModelError, listed, warn
from olsformula.models.model import Model
from olsformula.solve.eliminated_basis import EliminatedBasis
from olsformula.solve.solution import Solution
from olsformula.solve.triangle import column_norms, triangle_of


def variance_inflation(model: Model) -> Array:
    """For each term, the squared volume of its confidence region over what it would be without the other terms."""
    design = model.design
    if aliased := aliased_names(model):
        raise ModelError(f"variance inflation is infinite, since {listed(aliased)} is aliased. See alias()")
    if len(design.terms) < 2:
        raise ModelError("variance inflation needs at least two terms")
    if not model.has_constant:
        warn("the model has no intercept, so variance inflation is measured about zero and may not be sensible.")
    if model.solution.eliminated is not None:
        return np.exp(_log_inflation_in_basis(design, model.solution.eliminated))
    factor = model.solution.factor
    columns = factor.raw[int(design.intercept) :]
    return np.exp(
        [_log_volume(columns[:, term.span]) + _log_volume(factor.inverse[term.span].T) for term in design.terms]
    )


def _log_inflation_in_basis(design: Design, basis: EliminatedBasis) -> list[float]:
    first = int(design.intercept)
    others = triangle_of(basis.columns[:, :-1])[first:]
    within_levels = triangle_of(basis.columns[basis.level_count :, :-1])[first:]
    logs = []
    for term in design.terms:
        if term.span == basis.span:
            shrinkages = others[:, first:].diagonal() / within_levels[:, first:].diagonal()
            logs.append(2 * float(np.log(np.abs(shrinkages)).sum()))
        else:
            own = basis.others.searchsorted(range(term.span.start, term.span.stop))
            logs.append(_log_volume(others[:, own]) + _log_volume(basis.tall[term.span].T))
    return logs


def _log_volume(vectors: Array) -> float:
    """log det(V'V) for the columns V, in any units."""
    norms = column_norms(vectors)
    log_squares = 2 * float(np.log(norms).sum())
    if len(norms) == 1:
        return log_squares
    directions = vectors / norms
    return log_squares + float(np.linalg.slogdet(directions.T @ directions)[1])


def aliased_names(model: Model) -> list[str]:
    names = model.design.names
    return [names[column] for column in np.delete(np.arange(len(names)), model.solution.kept)]


def alias_combinations(model: Model) -> Array:
    """One row for each aliased column: its coefficients on the kept ones."""
    if model.rank == model.design.width:
        return np.empty((0, model.rank))
    factor = model.solution.eliminated or model.solution.factor
    combinations = -factor.null_space()[factor.kept].T
    parts = np.abs(combinations) * factor.sizes.norms[factor.kept]
    return np.where(parts > 1e-9 * parts.max(axis=1, keepdims=True, initial=0), combinations, 0.0)


def _centred_columns(solution: Solution, positions: list[int]) -> Array:
    """A short matrix with the cross-products of these columns, less their means."""
    basis = solution.eliminated
    if basis is None:
        return solution.factor.raw[1:, positions]
    return triangle_of(basis.columns)[1:, basis.others.searchsorted(positions)]


def inflation_of_predictors(model: Model) -> dict[str, float]:
    """The variance inflation of each numeric predictor, among those that are made of different columns.

    Powers and products are left out. Their correlation with their parts is no fault, and centring removes it.
    """
    design = model.design
    if not design.intercept or model.rank < design.width:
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
    centred = _centred_columns(model.solution, list(columns.values()))
    inverse = np.linalg.pinv(centred / column_norms(centred))
    return dict(zip(columns, np.sum(inverse**2, axis=1).tolist()))
