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
from olsformula.solve.rank import ROUNDING
from olsformula.solve.triangle import column_norms

_FULL_LEVERAGE = 1 - 1e-12
_HIGH_LEVERAGE = 0.99
_TOLERANCE = 1e-6  # of a generous bound on the relative error of 1 - h


def leverage(model: Model, batch: Batch) -> Array:
    h = model.solution.unscaled_variances.of(batch.block)
    weights = model.working_weights(batch)
    if weights is not None:
        h *= weights
    if np.maximum.reduce(h, initial=0.0) > _HIGH_LEVERAGE:
        h[h > _FULL_LEVERAGE] = 1.0
        high = np.flatnonzero((h > _HIGH_LEVERAGE) & (h < 1))
        if len(high):
            high_weights = 1.0 if weights is None else weights[high]
            h[high] = _high_leverages(model, batch.block.part(high), high_weights)
    return h


def _high_leverages(model: Model, rows: Block, weights: Array | float) -> Array:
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
    return np.where((h > _FULL_LEVERAGE) | (1 - h < noise), 1.0, h)


def _weighted_squares(combinations: Array, model: Model, batch: Batch) -> Array:
    """|W^1/2 Z v|^2 for each column v of `combinations`."""
    weights = model.working_weights(batch)
    squares = np.zeros(combinations.shape[1])
    # The weights take the place of the response, so that they are split into pieces with the rows.
    block = batch.block.overwrite_response(np.ones(1) if weights is None else weights, weights=None)
    for piece in block.in_pieces():
        squares += piece.times_matrix(combinations) ** 2 @ piece.response
    return squares
