"""Leverages h = w z'(Z'WZ)^-1 z, accurate even where 1 - h is tiny.

Influence measures divide by 1 - h, so near 1 the absolute error of h decides their digits. With
v = (Z'WZ)^-1 z, that error grows with c, the norm of all that cancels in Zv: as c after QR, but as c^2 after
cross-products. For the only row of a reference level, Zv is the whole intercept less every dummy.

Where c^2 matters, one pass over the rows gives h = w (2 z'v - |W^1/2 Zv|^2), in which the error of v cancels
to first order. What is then within its rounding error of 1 is exactly 1.
"""

from __future__ import annotations

import operator
from functools import partial

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.models.model import Model
from olsformula.solve.block import Block
from olsformula.solve.eliminated_basis import EliminatedBasis
from olsformula.solve.rank import ROUNDING
from olsformula.solve.triangle import column_norms, triangle_of

_FULL_LEVERAGE = 1 - 1e-12
_HIGH_LEVERAGE = 0.99
_TOLERANCE = 1e-6  # of a generous bound on the relative error of 1 - h


def leverage(model: Model, batch: Batch) -> Array:
    basis = model.solution.eliminated
    if basis is None:
        h = model.solution.unscaled_variances.of(batch.block)
    else:
        h = np.concatenate([basis.of_block(piece).norms() ** 2 for _, piece in basis.pieces(batch.block)])
    weights = model.working_weights(batch)
    if weights is not None:
        h *= weights
    if h.max(initial=0.0) > _HIGH_LEVERAGE:
        h[h > _FULL_LEVERAGE] = 1.0
        high = np.flatnonzero((h > _HIGH_LEVERAGE) & (h < 1))
        if len(high):
            high_weights = 1.0 if weights is None else weights[high]
            h[high] = _high_leverages(model, batch.block.part(high), high_weights)
    return h


def _high_leverages(model: Model, rows: Block, weights: Array | float) -> Array:
    if model.solution.eliminated is not None:
        return _high_eliminated_leverages(model, model.solution.eliminated, rows, weights)
    solution, factor = model.solution, model.solution.factor
    basis = solution.basis(rows) * np.sqrt(weights)
    h = column_norms(basis) ** 2
    combinations = factor.centred_inverse @ basis
    cancelled = column_norms(combinations * factor.centred_norms[:, np.newaxis])
    noise = ROUNDING * cancelled
    if solution.from_cross_products and not model.data.has_rows:  # a block of a stream cannot reach the others
        noise *= cancelled
    elif solution.from_cross_products:
        rough = (noise * cancelled > _TOLERANCE * (1 - h)) & (h <= _FULL_LEVERAGE)
        if rough.any():
            h[rough] = 2 * h[rough] - model.fold(partial(_weighted_squares, combinations[:, rough]), operator.add)
    return _rounded_to_one(h, noise)


def _high_eliminated_leverages(model: Model, basis: EliminatedBasis, rows: Block, weights: Array | float) -> Array:
    """Nothing cancels in a level's own coordinate, so only the narrow ones are corrected."""
    split = basis.of_block(rows)
    narrow = split.narrow * np.sqrt(weights)
    h = split.entries**2 * weights + column_norms(narrow) ** 2
    cancelled = column_norms(triangle_of(basis.centred_tall * basis.centred_norms[:, np.newaxis]) @ narrow)
    noise = ROUNDING * cancelled
    if model.solution.from_cross_products and not model.data.has_rows:
        noise *= cancelled
    elif model.solution.from_cross_products and (noise * cancelled > _TOLERANCE * (1 - h)).any():
        excess = model.fold(_narrow_products, operator.add) - np.eye(len(narrow))
        h -= np.einsum("jm,jm->m", excess @ narrow, narrow)
    return _rounded_to_one(h, noise)


def _rounded_to_one(h: Array, noise: Array) -> Array:
    return np.where((h > _FULL_LEVERAGE) | (1 - h < noise), 1.0, h)


def _narrow_products(model: Model, batch: Batch) -> Array:
    """The cross-products of the narrow columns of Q, which are the identity but for rounding."""
    basis, weights = model.solution.eliminated, model.working_weights(batch)
    assert basis is not None
    products = np.zeros((len(basis.others), len(basis.others)))
    for span, piece in basis.pieces(batch.block):
        narrow = basis.of_block(piece).narrow
        products += narrow @ (narrow if weights is None else narrow * weights[span]).T
    return products


def _weighted_squares(combinations: Array, model: Model, batch: Batch) -> Array:
    """|W^1/2 Z v|^2 for each column v of `combinations`."""
    weights = model.working_weights(batch)
    squares = np.zeros(combinations.shape[1])
    # The weights take the place of the response, so that they are split into pieces with the rows.
    block = batch.block.overwrite_response(np.ones(1) if weights is None else weights, weights=None)
    for piece in block.in_pieces():
        squares += piece.times_matrix(combinations) ** 2 @ piece.response
    return squares
