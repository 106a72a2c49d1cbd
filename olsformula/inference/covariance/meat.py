"""The scores in the orthonormal basis, and the root of their sum of squares.

The meat is a sum of squares, so beside one huge score the variances of other groups are lost in its rounding.
Where its root shows that, the estimators take it from QR of the scores themselves, which loses half as many digits.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.models.capabilities import WithScores
from olsformula.solve import policy
from olsformula.solve.block import Block


def pivoted_root(meat: Array) -> tuple[Array, int]:
    """The root with its largest directions first, and how many of them stand clear of the rounding of the first."""
    if not meat.size:
        return meat, 0
    packed, pivots, rank, _ = lapack.dpstrf(meat, lower=1)
    root = np.empty((len(meat), rank))
    root[pivots - 1] = np.tril(packed)[:, :rank]
    variances = packed.diagonal()[:rank] ** 2
    return root, int(np.count_nonzero(variances * policy.current.meat_condition > variances[:1]))


def score_unit(model: WithScores) -> float:
    """Scores are divided by this, so that they can be squared in any units."""
    return model.solution.residual_norm or 1.0


def scored_block(model: WithScores, batch: Batch) -> Block:
    """The block with the scores, in their unit, as its response."""
    return model.scored_block(batch).overwrite_response(model.scores(batch) / score_unit(model), None)


def scores_in_basis(model: WithScores, block: Block) -> Iterator[Array]:
    """The rows of Q times the block's response, as columns, a piece at a time."""
    return (model.solution.basis(piece) * piece.response for piece in block.in_pieces())
