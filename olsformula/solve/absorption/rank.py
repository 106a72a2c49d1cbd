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
from olsformula.solve.absorption.equations import Equations, hstacked
from olsformula.solve.absorption.sums import DenseOrSparse, Gram, largest_first
from olsformula.solve.absorption.whitening import Whitening

_ZERO_EIGENVALUE = 1e-10
# A slope that cannot be centred has a real eigenvalue near `distant_slope_share`, or somewhat below it.
_ZERO_EIGENVALUE_WITH_SLOPES_ALONE = 5e-12


def rank_of(gram: Gram, factors: Sequence[int]) -> int:
    """The rank of some factors. For slopes or more than two, the weights in `gram` must be 0 or 1."""
    order = [f for f in largest_first(gram.shapes) if f in factors]
    identified = {f: int(Whitening(gram.blocks[f]).identified.sum()) for f in order}
    is_graph = len(order) == 2 and not any(gram.shapes[f].slopes for f in order)
    remainder_size = sum(gram.shapes[f].unknowns for f in order[1:])
    if len(order) > 1 and not is_graph and remainder_size <= policy.current.exact_rank_remainder:
        values = np.linalg.eigvalsh(Equations(gram, factors=order).remainder.dense())
        has_slopes_alone = not all(gram.shapes[f].intercept for f in order)
        zero = _ZERO_EIGENVALUE_WITH_SLOPES_ALONE if has_slopes_alone else _ZERO_EIGENVALUE
        return identified[order[0]] + int((values > zero).sum())
    with_intercept = [f for f in order if gram.shapes[f].intercept]
    # Each further intercept repeats at least the components that it forms with any one earlier factor.
    redundant = 0
    for position, g in enumerate(with_intercept):
        redundant += max((_count_components(gram, f, g) for f in with_intercept[:position]), default=0)
    return sum(identified.values()) - redundant


def _count_components(gram: Gram, larger: int, smaller: int) -> int:
    has_rows = gram.blocks[smaller][0, 0] > 0
    return len(np.unique(_label_partners(gram, larger, [smaller])[has_rows]))


def components(gram: Gram) -> list[Array]:
    """For each factor, the connected component of each level, numbered from 0.

    Only intercepts connect levels. It is 0 for a level that has no intercept or no rows, and if there is one factor.
    """
    labels = [np.zeros(shape.levels, dtype=np.intp) for shape in gram.shapes]
    with_intercept = [f for f in largest_first(gram.shapes) if gram.shapes[f].intercept]
    if len(with_intercept) < 2:
        return labels
    largest, *others = with_intercept
    has_rows = np.concatenate([gram.blocks[f][0, 0] > 0 for f in others])
    of_partners = np.zeros(len(has_rows), dtype=np.intp)
    of_partners[has_rows] = np.unique(_label_partners(gram, largest, others)[has_rows], return_inverse=True)[1]
    if not of_partners.any():
        return labels
    ends = np.cumsum([gram.shapes[f].levels for f in others])
    for f, own in zip(others, np.split(of_partners, ends[:-1])):
        labels[f] = own
    links = _links(gram, largest, others[:1], gram.shapes[largest].levels)
    is_linked = np.diff(links.indptr) > 0
    labels[largest][is_linked] = of_partners[links.indices[links.indptr[:-1][is_linked]]]
    return labels


def _links(gram: Gram, larger: int, others: Sequence[int], count: int) -> DenseOrSparse:
    """Which levels of the other factors share a row with each of the first `count` levels of the larger."""
    tables = [gram.tables[larger, f].matrix()[:count, : gram.shapes[f].levels] for f in others]
    return hstacked([scipy.sparse.csr_array(table > 0) for table in tables])


def _label_partners(gram: Gram, larger: int, others: Sequence[int]) -> Array:
    """The component of each level of the other factors, one factor after another."""
    larger_levels = gram.shapes[larger].levels
    levels = sum(gram.shapes[f].levels for f in others)
    # Well-connected levels are joined by the first few of the larger factor.
    first_few = policy.current.linking_levels_per_level * levels
    is_worth_trying = first_few < larger_levels / 5
    counts = [first_few, larger_levels] if is_worth_trying else [larger_levels]
    for count in counts:
        links = _links(gram, larger, others, count)
        # Each level of the larger factor joins all its partners to the first of them.
        first_partners = links.indices[np.repeat(links.indptr[:-1], np.diff(links.indptr))]
        is_new = first_partners != links.indices
        edges = (first_partners[is_new], links.indices[is_new])
        graph = scipy.sparse.csr_array((np.ones(len(edges[0])), edges), shape=(levels, levels))
        found, labels = scipy.sparse.csgraph.connected_components(graph, directed=False)
        if found == 1:
            break
    return np.asarray(labels)
