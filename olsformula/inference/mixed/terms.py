"""F tests of the fixed terms of a mixed model, with the hypotheses L b = 0 that SAS and lmerTest use.

A term contains another if it has the same numeric variables, and the other's factors and more.

Types 1 and 2 test what least squares would test. With X'X = U'DU for a unit upper triangular U, the rows of U that
belong to a term are its type 1 hypothesis. Type 2 first moves the term behind all those that do not contain it.
Type 3 compares each level of the term's factors with the first, averaging equally over the other factors.

Satterthwaite's degrees of freedom depend a little on which rows span a hypothesis, so the rows are lmerTest's too.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.design.term_columns import TermColumns
from olsformula.design.variables import Variable
from olsformula.errors import ModelError
from olsformula.inference.hypotheses.terms import kept_spans
from olsformula.inference.results import Column, Role, Tabulated
from olsformula.models.estimates import Estimates
from olsformula.models.mixed.model import MixedModel
from olsformula.models.model import Model
from olsformula.solve.triangle import column_norms

_NEGLIGIBLE_SHARE = 1e-7  # of an aliased column, below which another column has no part in it


def term_tests(model: MixedModel, estimates: Estimates, test_type: int, positions: Sequence[int]) -> Tabulated:
    """For the terms at these positions."""
    if test_type == 3:
        hypotheses = [_equally_weighted(model, position) for position in positions]
    elif test_type == 2:
        hypotheses = _marginal(model, positions)
    else:
        hypotheses = _sequential(model, positions)
    return _tested(model, estimates, hypotheses, positions)


def deletion_tests(model: MixedModel, estimates: Estimates, positions: Sequence[int]) -> Tabulated:
    """Type 2 tests, of only as much of each term as aliased columns would not replace if it were dropped."""
    pairs = zip(positions, _marginal(model, positions), strict=True)
    return _tested(model, estimates, [_irreplaceable(model, position) @ rows for position, rows in pairs], positions)


def _irreplaceable(model: MixedModel, position: int) -> Array:
    """The combinations of a term's kept coefficients in which the aliased columns of other terms have no part."""
    terms, factor = model.design.terms, model.solution.factor
    own = kept_spans(model)[position]
    is_rival = ~np.isin(np.arange(model.design.width), model.solution.kept)
    for at in (position, *_containing(terms, position)):
        is_rival[terms[at].span] = False
    kept, rivals = factor.kept_columns(factor.raw), factor.raw[:, np.flatnonzero(is_rival)]
    rivals = rivals[:, rivals.any(axis=0)]
    norms = column_norms(kept)
    shares = np.linalg.solve(kept / norms, rivals / column_norms(rivals))[own]
    if not (np.abs(shares) > _NEGLIGIBLE_SHARE).any():
        return np.eye(len(shares))
    axes, sizes, _ = np.linalg.svd(shares)
    replaced = np.count_nonzero(sizes > _NEGLIGIBLE_SHARE)
    return np.asarray(axes[:, replaced:].T * norms[own])


def _tested(model: MixedModel, estimates: Estimates, hypotheses: list[Array], positions: Sequence[int]) -> Tabulated:
    """A mean square is F times the residual variance."""
    tests = [estimates.combinations(each, columns=model.solution.kept).joint_test() for each in hypotheses]
    f_values, df, denominator_df = np.array(tests, dtype=float).reshape(-1, 3).T
    mean_squares = f_values * model.sigma**2
    columns = {
        "Sum Sq": Column(Role.SUM_OF_SQUARES, mean_squares * df),
        "Mean Sq": Column(Role.MEAN_SQUARE, mean_squares),
        "NumDF": Column(Role.DF, df),
        "DenDF": Column(Role.RESIDUAL_DF, np.where(df > 0, denominator_df, np.nan)),
        "F value": Column(Role.STATISTIC, f_values),
        "Pr(>F)": Column(Role.P_VALUE, [test.p_value for test in tests]),
    }
    labels = model.design.labels
    return Tabulated(rows=[labels[position] for position in positions], columns=columns)


def _containing(terms: Sequence[TermColumns], position: int) -> list[int]:
    """The positions of the terms that contain this one."""
    own = set(terms[position].coded.term)
    return [
        at
        for at, other in enumerate(terms)
        if own < set(other.coded.term) and set(other.coded.term) - own <= set(other.codings)
    ]


def _sequential(model: MixedModel, positions: Sequence[int]) -> list[Array]:
    """The hypotheses of type 1."""
    spans, rows = kept_spans(model), _unit_triangle(_design_root(model))
    return [rows[spans[position]] for position in positions]


def _marginal(model: MixedModel, positions: Sequence[int]) -> list[Array]:
    """The hypotheses of type 2."""
    columns = [list(range(span.start, span.stop)) for span in kept_spans(model)]
    containing = [_containing(model.design.terms, position) for position in positions]
    root = _design_root(model) if any(containing) else np.eye(model.rank)
    hypotheses = []
    for position, others in zip(positions, containing):
        own = columns[position]
        rows = np.eye(model.rank)[own]
        if others:
            last = own + [column for other in others for column in columns[other]]
            first = sorted(set(range(model.rank)) - set(last))
            triangle = _unit_triangle(root[:, first + last])
            rows[:, first + last] = triangle[len(first) : len(first) + len(own)]
        hypotheses.append(rows)
    return hypotheses


def _unit_triangle(root: Array) -> Array:
    triangle = np.linalg.qr(root, mode="r")
    return np.asarray(triangle / np.diag(triangle)[:, np.newaxis])


def _design_root(model: MixedModel) -> Array:
    """A square matrix with the unweighted cross-products of the kept columns."""
    factor = model.solution.factor
    if model.data.request.weights:
        in_basis: Array = np.linalg.cholesky(model.fold(_products_in_basis, operator.add)).T
    else:
        gram_root = np.linalg.cholesky(model.products.gram[:-1, :-1])
        in_basis = np.linalg.solve(model.optimum.factor[:-1, :-1].T, gram_root).T
    return np.asarray(in_basis @ factor.kept_columns(factor.raw))


def _products_in_basis(model: Model, batch: Batch) -> Array:
    """X'X in the basis where the coefficients are uncorrelated, in which no origin or unit spoils it."""
    columns = np.array([batch.block.times(direction) for direction in model.solution.factor.centred_inverse.T])
    if batch.weights is not None:
        columns = columns[:, batch.weights > 0]
    return np.asarray(columns @ columns.T)


def _equally_weighted(model: Model, position: int) -> Array:
    """The hypothesis of type 3."""
    design, kept = model.design, model.solution.kept
    tested = design.terms[position]
    containing = [design.terms[at] for at in _containing(design.terms, position)]
    is_kept = np.isin(np.arange(design.width), kept)
    if not all(is_kept[term.span].all() for term in (tested, *containing)):
        if containing:
            raise ModelError(
                "type III tests have no single meaning when coefficients are aliased, as with empty cells. Use type=2"
            )
        return np.eye(design.width)[tested.span][is_kept[tested.span]][:, kept]
    rows = np.zeros((tested.width, design.width))
    for term in (tested, *containing):
        rows[:, term.span] = _averaged_differences(tested, term, design.variables)
    return rows[:, kept]


def _averaged_differences(tested: TermColumns, term: TermColumns, variables: Mapping[str, Variable]) -> Array:
    """What the columns of `term` add to the hypothesis of `tested`: a Kronecker product over its variables."""
    parts: list[Array] = []
    for name in term.coded.term:
        if name not in term.codings:
            parts.append(np.eye(len(variables[name].suffixes)))
            continue
        by_level = term.codings[name].sparse.toarray()
        if name in tested.codings:
            parts.append(_level_comparisons(tested, name) @ by_level)
        else:
            parts.append(by_level.mean(axis=0, keepdims=True))
    return np.asarray(reduce(np.kron, reversed(parts)))  # the first variable varies fastest


def _level_comparisons(tested: TermColumns, name: str) -> Array:
    """One row for each column that the factor has in the term, and a column for each level."""
    coding = tested.codings[name]
    levels = np.eye(coding.levels)
    if name in tested.coded.in_full:
        return levels
    if len(coding.suffixes) == coding.levels - 1:
        return np.asarray(levels[1:] - levels[0])
    contrasts = coding.sparse.toarray()  # fewer than there could be, so each is tested as it is
    return np.asarray(np.linalg.pinv(contrasts - contrasts.mean(axis=0)))
