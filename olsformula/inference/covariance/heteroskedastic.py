"""Covariances that survive unequal variances: the meat is the sum of each row's squared score.

HC1 multiplies it by n / (n - k). HC2, HC3 and HC4 divide each square by a power of 1 - h, for the leverage h.
A *lone* row has leverage 1, and so no residual.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from functools import partial, reduce
from typing import Any, cast

import numpy as np
import scipy

from olsformula.arrays import Array, add_each
from olsformula.design.design import Batch
from olsformula.errors import counted, warn
from olsformula.inference.covariance.meat import pivoted_root, score_unit, scores_in_basis
from olsformula.inference.covariance.sandwich import Sandwich
from olsformula.inference.covariance.split import SplitSandwich
from olsformula.models.capabilities import WithLeverages, WithScores
from olsformula.models.leverage import leverage
from olsformula.solve import policy
from olsformula.solve.block import Block
from olsformula.solve.eliminated_basis import EliminatedBasis, SplitRows
from olsformula.solve.rank import ROUNDING
from olsformula.solve.split_root import SplitRoot
from olsformula.solve.triangle import merge_triangles, triangle_of

HC_TYPES = ("HC0", "HC1", "HC2", "HC3", "HC4")


def heteroskedastic(kind: str, model: WithScores) -> Sandwich:
    # The factor is n / (n - k) or 1, and NaN if no residual is free.
    scale = model.per_degree_of_freedom(model.nobs if kind == "HC1" else model.df_residual)
    unit = score_unit(model) * math.sqrt(scale)
    df, description = model.test_df, f"heteroskedasticity-robust ({kind})"
    if model.solution.eliminated is None:
        return Sandwich(root=_dense_root(kind, model) * unit, df=df, label=kind, description=description)
    root = cast(Array, _split_root(kind, model, unit))
    return SplitSandwich(root=root, df=df, label=kind, description=description)


def _dense_root(kind: str, model: WithScores) -> Array:
    solution = model.solution
    *parts, lone_rows = model.fold(partial(_meat, kind), add_each)
    meat = solution.cross_in_basis(tuple(parts)) if solution.counts_cells else parts[0]
    _warn_of_lone_rows(lone_rows)
    root, clear_rank = pivoted_root(meat)
    if clear_rank < model.rank and (not solution.counts_cells or _has_swamped_rows(model, root)):
        root = model.fold(partial(_score_triangle, kind), merge_triangles).T
    return root


def _split_root(kind: str, model: WithScores, unit: float) -> SplitRoot:
    """The meat is diagonal among the levels, so they are eliminated from the scores as they were from the design."""
    squares, mixed, lone_rows = model.fold(partial(_level_meat, kind), add_each)
    _warn_of_lone_rows(lone_rows)
    means = mixed / np.where(squares > 0, squares, np.inf)
    triangle = model.fold(partial(_within_score_triangle, kind, means), merge_triangles)
    norms = np.sqrt(squares)
    sparse = scipy.sparse.diags_array(norms, shape=(len(norms), len(norms) + len(triangle)), format="csr")
    return SplitRoot(sparse, np.hstack([means * norms, triangle.T]), unit)


def _split_scores(model: WithScores, block: Block) -> Iterator[SplitRows]:
    basis = cast(EliminatedBasis, model.solution.eliminated)
    for _, piece in basis.pieces(block):
        levels, entries, narrow = basis.of_block(piece)
        yield SplitRows(levels, entries * piece.response, narrow * piece.response)


def _level_meat(kind: str, model: WithScores, batch: Batch) -> tuple[Array, Array, int]:
    """The meat's diagonal among the levels, its entries between them and the narrow coordinates, and the lone rows."""
    block, lone_rows = _adjusted_block(kind, model, batch)
    count = cast(EliminatedBasis, model.solution.eliminated).level_count
    sums = np.zeros((model.rank - count + 1, count))
    for levels, entries, narrow in _split_scores(model, block):
        for total, coordinate in zip(sums, [entries, *narrow]):
            total += np.bincount(levels, entries * coordinate, count)
    return sums[0], sums[1:], lone_rows


def _within_score_triangle(kind: str, means: Array, model: WithScores, batch: Batch) -> Array:
    block, _ = _adjusted_block(kind, model, batch)
    within = (rows.narrow - means[:, rows.levels] * rows.entries for rows in _split_scores(model, block))
    return reduce(merge_triangles, (triangle_of(rows.T) for rows in within))


def _warn_of_lone_rows(lone_rows: int) -> None:
    if lone_rows:
        warn(
            f"{counted(lone_rows, 'row')} with leverage 1 left no residual, "
            "so the errors of what they alone determine are too small."
        )


def leverage_adjusted(kind: str, scores: Array, h: Array, *, mean_leverage: float = math.nan) -> Array:
    """The scores whose squares make the meat of HC2, HC3 or HC4. Only HC4 needs the mean leverage.

    A row with leverage 1 has no residual, and adds nothing.
    """
    divisor = np.where(h < 1, 1 - h, np.inf)
    if kind == "HC2":
        divisor = np.sqrt(divisor)
    elif kind == "HC4":
        divisor **= np.minimum(4, h / mean_leverage) / 2
    return np.asarray(scores / divisor)


def _adjusted_block(kind: str, model: WithScores, batch: Batch) -> tuple[Block, int]:
    """The block with the adjusted scores as its response, and its count of rows with leverage 1."""
    scores, lone_rows = model.scores(batch) / score_unit(model), 0
    if kind not in ("HC0", "HC1"):
        h = cast(WithLeverages, model).leverages(batch)
        scores = leverage_adjusted(kind, scores, h, mean_leverage=max(model.rank, 1) / model.nobs)
        lone_rows = int(np.count_nonzero(h == 1))
    return model.scored_block(batch).overwrite_response(scores, None), lone_rows


def _meat(kind: str, model: WithScores, batch: Batch) -> tuple[Any, ...]:
    """The meat in the basis, or the parts of the design's weighted cross-products. Then the count of lone rows."""
    block, lone_rows = _adjusted_block(kind, model, batch)
    if model.solution.counts_cells:
        return *block.overwrite_response(np.zeros(1), block.response**2).cross(), lone_rows
    return sum(rows @ rows.T for rows in scores_in_basis(model, block)), lone_rows


def _score_triangle(kind: str, model: WithScores, batch: Batch) -> Array:
    block, _ = _adjusted_block(kind, model, batch)
    return reduce(merge_triangles, (triangle_of(rows.T) for rows in scores_in_basis(model, block)))


def _has_swamped_rows(model: WithScores, root: Array) -> bool:
    """Whether more rows than chance would give have scores that are lost beside the meat's largest direction.

    A level with one row leaves a direction with no variance at all. That is common, and QR would be dear.
    """
    largest = float(np.abs(root).max(initial=0.0)) * score_unit(model)
    swamped = model.fold(partial(_count_swamped, largest), operator.add)
    return bool(swamped > policy.current.swamped_share * model.nobs)


def _count_swamped(largest: float, model: WithScores, batch: Batch) -> int:
    sizes = np.abs(model.residuals(batch, "pearson"))
    is_small = sizes * math.sqrt(policy.current.meat_condition) < largest
    is_real = (sizes > ROUNDING * largest) & (leverage(model, batch) < 1)
    return int(np.count_nonzero(is_small & is_real))
