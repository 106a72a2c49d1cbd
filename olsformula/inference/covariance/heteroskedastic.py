"""Covariances that survive unequal variances and serial correlation.

The estimate solves X'u = 0 for scores u. In the orthonormal basis Q the bread is the identity, so each
estimator is only a meat: an estimate of the covariance of Q'u. It is held as a root L, with L L' the meat.

The meat is a sum of squares, so beside one huge score the variances of other groups are lost in its rounding.
Where its factor shows that, L comes from QR of the scores themselves, which loses only half as many digits.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from functools import partial, reduce
from itertools import chain

import numpy as np
from scipy.linalg import lapack

from olsformula import limits
from olsformula.arrays import Array, add_each
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.errors import ModelError, counted, warn, whole_number
from olsformula.inference.estimates import Sandwich
from olsformula.models.leverage import leverage
from olsformula.models.model import Model
from olsformula.solve import policy
from olsformula.solve.block import Block
from olsformula.solve.rank import ROUNDING
from olsformula.solve.triangle import merge_triangles, triangle_of

HC_TYPES = ("HC0", "HC1", "HC2", "HC3", "HC4")


def root_of(meat: Array) -> Array:
    """L with L L' the meat, which may be singular. Each direction is judged by its own size, not by the largest."""
    sizes = np.sqrt(np.maximum(meat.diagonal(), 0.0))
    divisors = np.where(sizes > 0, sizes, np.inf)
    return np.asarray(_pivoted_root(meat / divisors / divisors[:, np.newaxis])[0] * sizes[:, np.newaxis])


def _pivoted_root(meat: Array) -> tuple[Array, int]:
    """The root with its largest directions first, and how many of them stand clear of the rounding of the first."""
    if not meat.size:
        return meat, 0
    packed, pivots, rank, _ = lapack.dpstrf(meat, lower=1)
    root = np.empty((len(meat), rank))
    root[pivots - 1] = np.tril(packed)[:, :rank]
    variances = packed.diagonal()[:rank] ** 2
    return root, int(np.count_nonzero(variances * policy.current.meat_condition > variances[:1]))


def _score_unit(model: Model) -> float:
    """Scores are divided by this, so that they can be squared in any units."""
    return model.solution.residual_norm or 1.0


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
    root, clear = _pivoted_root(meat)
    if clear < model.rank and (not solution.counts_cells or _has_swamped_rows(model, root)):
        root = model.fold(partial(_score_triangle, kind), merge_triangles).T
    scale = model.per_degree_of_freedom(model.nobs if kind == "HC1" else model.df_residual)
    return Sandwich(
        kind,
        f"heteroskedasticity-robust ({kind})",
        root * (_score_unit(model) * math.sqrt(scale)),
        model.test_df,
        partial(heteroskedastic, kind),
    )


def _scored_block(kind: str, model: Model, batch: Batch) -> tuple[Block, int]:
    """The block with the adjusted scores as its response, and its count of rows with leverage 1."""
    scores, lone_rows = model.scores(batch) / _score_unit(model), 0
    if kind not in ("HC0", "HC1"):
        h = leverage(model, batch)
        power = {"HC2": 1, "HC3": 2}.get(kind) or np.minimum(4, h * model.nobs / model.rank)
        scores /= np.where(h < 1, 1 - h, np.inf) ** (power / 2)
        lone_rows = int(np.count_nonzero(h == 1))
    return batch.block.posed(scores, None), lone_rows


def _in_basis(model: Model, block: Block) -> Iterator[Array]:
    """The rows of Q times the block's response, as columns, a piece at a time."""
    return (model.solution.basis(piece) * piece.response for piece in block.in_pieces())


def _meat(kind: str, model: Model, batch: Batch) -> tuple[tuple[Array, ...], int]:
    block, lone_rows = _scored_block(kind, model, batch)
    if model.solution.counts_cells:
        return block.posed(np.zeros(1), block.response**2).cross(), lone_rows
    return (np.asarray(sum(rows @ rows.T for rows in _in_basis(model, block))),), lone_rows


def _score_triangle(kind: str, model: Model, batch: Batch) -> Array:
    block, _ = _scored_block(kind, model, batch)
    return reduce(merge_triangles, (triangle_of(rows.T) for rows in _in_basis(model, block)))


def _has_swamped_rows(model: Model, root: Array) -> bool:
    """Whether more rows than chance would give have scores that are lost beside the meat's largest direction.

    A level with one row leaves a direction with no variance at all. That is common, and QR would be dear.
    """
    largest = float(np.abs(root).max(initial=0.0)) * _score_unit(model)
    swamped = model.fold(partial(_count_swamped, largest), operator.add)
    return bool(swamped > policy.current.swamped_share * model.nobs)


def _count_swamped(largest: float, model: Model, batch: Batch) -> int:
    sizes = np.abs(model.residuals(batch, "pearson"))
    is_small = sizes * math.sqrt(policy.current.meat_condition) < largest
    is_real = (sizes > ROUNDING * largest) & (leverage(model, batch) < 1)
    return int(np.count_nonzero(is_small & is_real))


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
    if lag is not None:
        lag = whole_number("lag", lag, 0, frame.size - 1)
    window = 1 + (usual_lag(frame.size) if lag is None else lag)
    if window * model.rank > limits.BASIS_CELLS:
        raise ModelError(f"a lag of {window - 1:,} is too long for {model.rank:,} coefficients")
    meat = np.zeros((model.rank, model.rank))
    for sums in _windowed_scores(model, frame, window):
        meat += sums @ sums.T
    root, clear = _pivoted_root(meat)
    if clear < model.rank:
        root = reduce(merge_triangles, (triangle_of(sums.T) for sums in _windowed_scores(model, frame, window))).T
    return Sandwich(
        f"NW({window - 1})",
        f"Newey-West, lag {window - 1}",
        root * (_score_unit(model) / math.sqrt(window)),
        model.test_df,
        partial(newey_west, lag),
    )


def _windowed_scores(model: Model, frame: ModelFrame, window: int) -> Iterator[Array]:
    """The sums of Q'u over every window that holds a row, as columns, a piece at a time."""
    padding = np.zeros((model.rank, window - 1))
    batches = model.design.batches(frame, list(model.data.request.offsets))
    scores = (rows for batch in batches for rows in _in_basis(model, _scored_block("HC0", model, batch)[0]))
    recent = padding
    for rows in chain(scores, [padding]):
        recent = np.hstack([recent[:, recent.shape[1] - window + 1 :], rows])
        yield _moving_sums(recent, window)
