"""The rank of D: the degrees of freedom that the factors take.

The intercepts of two factors lose one for each connected component of the graph whose edges are the rows. A third
factor, or a slope, can be redundant in other ways, which show only in the eigenvalues of the remainder.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.absorption.equations import Equations
from olsformula.solve.absorption.sums import Gram, largest_first
from olsformula.solve.absorption.whitening import Whitening

_ZERO_EIGENVALUE = 1e-10


def rank_of(gram: Gram, factors: Sequence[int]) -> int:
    """The rank of some factors. For slopes or more than two, the weights in `gram` must be 0 or 1."""
    order = [f for f in largest_first(gram.shapes) if f in factors]
    identified = {f: int(Whitening(gram.blocks[f]).identified.sum()) for f in order}
    is_graph = len(order) == 2 and not any(gram.shapes[f].slopes for f in order)
    remainder_size = sum(gram.shapes[f].unknowns for f in order[1:])
    if len(order) > 1 and not is_graph and remainder_size <= policy.current.exact_rank_remainder:
        values = np.linalg.eigvalsh(Equations(gram, factors=order).remainder.dense())
        return identified[order[0]] + int((values > _ZERO_EIGENVALUE).sum())
    with_intercept = [f for f in order if gram.shapes[f].intercept]
    redundant = 0
    for position, g in enumerate(with_intercept):
        redundant += max((_count_components(gram, f, g) for f in with_intercept[:position]), default=0)
    return sum(identified.values()) - redundant


def _count_components(gram: Gram, larger: int, smaller: int) -> int:
    has_rows = gram.blocks[smaller][0, 0] > 0
    return len(np.unique(components(gram, larger, smaller)[has_rows]))


def components(gram: Gram, larger: int, smaller: int) -> Array:
    """The component of each level of the smaller of two factors with intercepts."""
    table = gram.tables[larger, smaller].matrix()
    rows, levels = gram.shapes[larger].levels, gram.shapes[smaller].levels
    # Well-connected levels are joined by the first few of the larger factor.
    for count in (min(rows, policy.current.first_linking_levels), rows):
        links = scipy.sparse.csr_array(table[:count, :levels] > 0)
        # Each level of the larger factor joins all its partners to the first of them.
        first_partners = links.indices[np.repeat(links.indptr[:-1], np.diff(links.indptr))]
        is_new = first_partners != links.indices
        edges = (first_partners[is_new], links.indices[is_new])
        graph = scipy.sparse.csr_array((np.ones(len(edges[0])), edges), shape=(levels, levels))
        found, labels = scipy.sparse.csgraph.connected_components(graph, directed=False)
        if found == 1:
            break
    return np.asarray(labels)
