"""Which levels of a factor are tied together once the factors before it are eliminated.

Take the levels as the nodes of a graph, with an edge wherever two share a row. Two levels of factor k are tied if a
path through factors up to k joins them. A school is tied to no other school by the classes in it, but items are all
tied by the subjects who saw them. Each set of tied levels is one dense block, so the graph gives the cost in advance.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from olsformula import limits
from olsformula.arrays import Array
from olsformula.errors import ModelError, listed
from olsformula.solve.mixed.matrices import Matrix
from olsformula.solve.mixed.products import CrossProducts, consecutive_slices

# Blocks up to this size take memory in proportion to the levels, however many there are.
_HARMLESS_BLOCK = 50


class Linkage:
    """The graph of the levels, and the blocks that it gives each factor.

    Attributes:
        order: The factors as they are eliminated: those with the most columns first. The rest goes by this order.
        components: For each factor k, a label for every level of the factors up to k, shared by those that are joined.
    """

    def __init__(self, products: CrossProducts) -> None:
        self.order = sorted(range(len(products.shapes)), key=lambda k: -products.shapes[k].size)
        self.shapes = [products.shapes[k] for k in self.order]
        self._nodes = consecutive_slices([shape.levels for shape in self.shapes])
        self._graph = self._graph_of(products)
        self.components = [
            connected_components(self._graph[: nodes.stop, : nodes.stop], directed=False)[1] for nodes in self._nodes
        ]

    def _graph_of(self, products: CrossProducts) -> Matrix:
        starts = {k: nodes.start for k, nodes in zip(self.order, self._nodes, strict=True)}
        edges = []
        for (j, k), table in products.tables.items():
            rows, columns = table.nonzero()
            ends = [starts[j] + rows % products.shapes[j].levels, starts[k] + columns % products.shapes[k].levels]
            edges.append(np.sort(ends, axis=0))
        earlier, later = np.hstack(edges)
        size = self._nodes[-1].stop
        return sparse.csr_array((np.ones(len(earlier)), (earlier, later)), shape=(size, size))

    def batches(self, k: int) -> list[Array]:
        """The columns of factor k in each block. Blocks of one size make an array, as size by blocks."""
        labels = self.components[k][self._nodes[k]]
        by_block = np.argsort(labels, kind="stable")
        counts = np.bincount(labels)[labels[by_block]]
        offsets = self.shapes[k].levels * np.arange(self.shapes[k].width)[:, np.newaxis, np.newaxis]
        batches = []
        for count in np.unique(counts):
            levels = by_block[counts == count].reshape(-1, count).T
            batches.append((offsets + levels).reshape(-1, levels.shape[1]))
        return batches

    def require_room(self, names: Sequence[str]) -> None:
        """Refuse factors that are crossed past the limits. `names` are in the caller's order."""
        names = [names[k] for k in self.order]
        for k in range(1, len(names)):
            crossing = f"{names[k]!r} is crossed with {listed(names[:k])}"
            advice = (
                "If each level lies within one level of another factor, give them labels that say so, as in (1 | a/b). "
                "Otherwise drop random slopes, merge or sample levels, "
                "or absorb the factors as fixed effects, as in ols('y ~ x | a + b')"
            )
            sizes = self.shapes[k].width * np.bincount(self.components[k][self._nodes[k]]).astype(float)
            large = sizes[sizes > _HARMLESS_BLOCK]
            if large @ large > limits.CROSSED_EFFECTS**2:
                raise ModelError(
                    f"{crossing}, which ties {large.sum():,.0f} of its random effects together, "
                    f"but the limit is {limits.CROSSED_EFFECTS:,} outside the largest factor. {advice}"
                )
            pairs = self._linked_pairs(k)
            if pairs > limits.CROSSED_PAIRS:
                raise ModelError(
                    f"{crossing}, which links {pairs:,.0f} pairs of random effects, "
                    f"but the limit is {limits.CROSSED_PAIRS:,}. {advice}"
                )

    def _linked_pairs(self, k: int) -> float:
        """A bound on the entries that elimination fills between factor k and those before it."""
        if k == 1:  # the first table stays as sparse as the data
            return 0
        labels = self.components[k - 1]
        widths = np.repeat([shape.width for shape in self.shapes[:k]], [shape.levels for shape in self.shapes[:k]])
        members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
        reached = members @ self._graph[: len(labels), self._nodes[k]]
        columns_reached = self.shapes[k].width * np.diff(reached.indptr)
        return float(np.bincount(labels, widths) @ columns_reached)


def require_room(products: CrossProducts, names: Sequence[str]) -> None:
    """Refuse factors that are crossed past the limits, before any dense block is made."""
    if len(names) > 1 and products.effect_count > limits.CROSSED_EFFECTS:
        Linkage(products).require_room(names)
