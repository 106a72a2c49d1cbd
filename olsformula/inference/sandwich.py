"""Covariances that survive unequal variances and serial correlation.

The estimate solves X'u = 0 for scores u. In the orthonormal basis Q the bread is the identity, so each
estimator is only a meat: an estimate of the covariance of Q'u.
"""

from __future__ import annotations

from functools import partial
from itertools import chain

import numpy as np
from scipy.linalg import lapack

from olsformula import limits
from olsformula.arrays import Array, add_each
from olsformula.design.design import Batch
from olsformula.errors import ModelError, counted, warn
from olsformula.inference.estimates import Sandwich
from olsformula.inference.influence import leverage
from olsformula.models.model import Model

HC_TYPES = ("HC0", "HC1", "HC2", "HC3", "HC4")


def root_of(meat: Array) -> Array:
    """L with L L' the meat, which may be singular."""
    if not meat.size:
        return meat
    packed, pivots, rank, _ = lapack.dpstrf(meat, lower=1)
    root = np.empty((len(meat), rank))
    root[pivots - 1] = np.tril(packed)[:, :rank]
    return root


def heteroskedastic(kind: str, model: Model) -> Sandwich:
    solution = model.solution
    parts, lone_rows = model.fold(partial(_meat, kind), lambda a, b: (add_each(a[0], b[0]), a[1] + b[1]))
    meat = parts[0]
    if solution.counts_cells:
        whitener = solution.factor.whitener
        meat = whitener.T @ (solution.layout.assemble(parts)[:-1, :-1] @ whitener)
    if lone_rows:
        warn(
            f"{counted(lone_rows, 'row')} with leverage 1 left no residual, "
            "so the errors of what they alone determine are too small."
        )
    scale = model.per_degree_of_freedom(model.nobs if kind == "HC1" else model.df_residual)
    return Sandwich(
        kind,
        f"heteroskedasticity-robust ({kind})",
        root_of(meat) * scale**0.5,
        model.test_df,
        partial(heteroskedastic, kind),
    )


def _meat(kind: str, model: Model, batch: Batch) -> tuple[tuple[Array, ...], int]:
    squares, lone_rows = model.scores(batch) ** 2, 0
    if kind not in ("HC0", "HC1"):
        h = leverage(model, batch)
        power = {"HC2": 1, "HC3": 2}.get(kind) or np.minimum(4, h * model.nobs / model.rank)
        squares /= np.where(h < 1, 1 - h, np.inf) ** power
        lone_rows = int(np.count_nonzero(h == 1))
    if model.solution.counts_cells:
        return batch.block.posed(np.zeros(1), squares).cross(), lone_rows
    pieces = batch.block.posed(np.sqrt(squares), None).in_pieces()
    scaled = (model.solution.basis(piece) * piece.response for piece in pieces)
    return (np.asarray(sum(rows @ rows.T for rows in scaled)),), lone_rows


def usual_lag(rows: int) -> int:
    """Newey and West's rule of thumb."""
    return int(4 * (rows / 100) ** (2 / 9))


def _moving_sums(rows: Array, window: int) -> Array:
    """From the sums of half the window, which is faster than a running total and loses no digits."""
    if window == 1:
        return rows
    half = window // 2
    halves = _moving_sums(rows[:, : rows.shape[1] - window % 2], half)
    sums: Array = halves[:, :-half] + halves[:, half:]
    if window % 2:
        sums += rows[:, window - 1 :]
    return sums


def newey_west(lag: int | None, model: Model) -> Sandwich:
    """Bartlett's weights are what the squares of moving sums give, so the cost hardly grows with the lag."""
    frame = model.data.whole("Newey-West").without_zero_weights()
    if lag is not None and (isinstance(lag, bool) or lag != int(lag) or not 0 <= lag < frame.size):
        raise ModelError(f"lag must be a whole number from 0 to {frame.size - 1:,}, not {lag!r}")
    window = 1 + (usual_lag(frame.size) if lag is None else int(lag))
    if window * model.rank > limits.BASIS_CELLS:
        raise ModelError(f"a lag of {window - 1:,} is too long for {model.rank:,} coefficients")
    meat, recent = np.zeros((model.rank, model.rank)), np.zeros((model.rank, window - 1))
    batches = model.design.batches(frame, list(model.data.request.offsets))
    pieces = (piece for batch in batches for piece in batch.block.posed(model.scores(batch), None).in_pieces())
    scores = (model.solution.basis(piece) * piece.response for piece in pieces)
    for rows in chain(scores, [np.zeros((model.rank, window - 1))]):
        recent = np.hstack([recent[:, recent.shape[1] - window + 1 :], rows])
        moving = _moving_sums(recent, window)
        meat += moving @ moving.T
    return Sandwich(
        f"NW({window - 1})",
        f"Newey-West, lag {window - 1}",
        root_of(meat / window),
        model.test_df,
        partial(newey_west, lag),
    )
