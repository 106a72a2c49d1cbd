"""The form for several grouping factors, nested or crossed. They are eliminated in turn, from the largest.

Let V_k hold the factors up to k, and F_jk = Z_j' V_(k-1)^-1 Z_k for j <= k. Count [X y] as a last Z. With
K K' = I + L_k' F_kk L_k, H_k = K^-1 L_k' and C_k = H_k' H_k, Woodbury's identity brings in factor k:

    |V_k| = |V_(k-1)| |K|^2,   Z_j' V_k^-1 Z_m = Z_j' V_(k-1)^-1 Z_m - F_jk C_k F_km.

F_kk is block diagonal, with the blocks that `linkage` finds. Nested factors have a block for each level and sparse F,
so the work is linear. A crossed factor is one dense block, with one Cholesky factor and one inverse for each Psi.

M = Z'V^-1 Z is dense even for nested factors, and is never formed. All derivatives come from its parts: for j <= m,

    M_jm = F_jm - sum over k >= m of F_jk C_k F_mk'.

The term k = m is taken with the first, as F_jm Q_m, where Q_m = I - C_m F_mm. That is also C_m Psi_m^-1, which needs
no product of large matrices.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement, product

import numpy as np

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.mixed.blocks import (
    by_effect,
    half_covariance,
    level_diagonal,
    squares_by_level,
    sums_as_matrix,
    times_root,
)
from olsformula.solve.mixed.linkage import Linkage
from olsformula.solve.mixed.matrices import Matrix, compact, cross, identity, inner, times
from olsformula.solve.mixed.products import CrossProducts, congruent, consecutive_slices

# Up to this many random effects, the exact curvature costs little more than the steps that it saves.
_EFFECTS_FOR_EXACT_CURVATURE = 500


class SeveralFactors:
    """Factors are numbered in the order of elimination.

    Attributes:
        order: The caller's number for each factor.
        effects: Where each factor lies among all effects.
        tables: Z_j'WZ_m for j <= m.
    """

    def __init__(self, products: CrossProducts) -> None:
        linkage = Linkage(products)
        self.order = linkage.order
        self.count = len(self.order)
        self.widths = [shape.width for shape in linkage.shapes]
        self.batches = [linkage.batches(k) for k in range(self.count)]
        effects = consecutive_slices([shape.width for shape in products.shapes])
        self.effects = [effects[k] for k in self.order]
        self.has_cheap_trace_products = products.effect_count <= _EFFECTS_FOR_EXACT_CURVATURE

        self.tables: dict[tuple[int, int], Matrix] = {(self.count, self.count): products.gram}
        for j, factor in enumerate(self.order):
            self.tables[j, j] = compact(level_diagonal(products.squares[factor]))
            self.tables[j, self.count] = sums_as_matrix(products.sums[factor])
        for (left, right), table in products.tables.items():
            j, m = self.order.index(left), self.order.index(right)
            self.tables[min(j, m), max(j, m)] = compact(table if j < m else table.T)

    def at(self, roots: Sequence[Array]) -> Elimination:
        return Elimination(self, [roots[k] for k in self.order])

    def in_callers_order(self, by_factor: Sequence[Array]) -> list[Array]:
        return [by_factor[k] for k in np.argsort(self.order)]


class Elimination:
    """The `Factorisation` at one Psi. Factors are numbered in the order of elimination."""

    def __init__(self, form: SeveralFactors, roots: Sequence[Array]) -> None:
        self._form = form
        self._roots = roots
        self._halves: list[Matrix] = []  # H_k
        self._forward = tables = dict(form.tables)
        self.log_determinant = 0.0
        for k, root in enumerate(roots):
            half, log_determinant = half_covariance(tables[k, k], root, form.batches[k])
            self._halves.append(half)
            self.log_determinant += log_determinant
            whitened = {m: times(half, tables[k, m]) for m in range(k + 1, form.count + 1)}
            for j, m in combinations_with_replacement(whitened, 2):
                tables[j, m] = compact(tables[j, m] - cross(whitened[j], whitened[m]))
        self.gram = tables[form.count, form.count]

    @cached_property
    def _tables(self) -> dict[tuple[int, int], Matrix]:
        """F_jm for all j <= m. The criterion's value needs row j only until factor j is eliminated, so this goes on."""
        tables = dict(self._forward)
        for k, half in enumerate(self._halves):
            for m in range(k + 1, self._form.count + 1):
                solved = cross(half, times(half, self._forward[k, m]))
                for j in range(k + 1):
                    tables[j, m] = compact(tables[j, m] - times(tables[j, k], solved))
        return tables

    @cached_property
    def _covariances(self) -> list[Matrix]:
        """C_k for each factor: the covariance of its effects, given y and the later factors' effects, over s^2."""
        return [cross(half, half) for half in self._halves]

    def _remainder(self, k: int) -> Matrix:
        """Q_k = I - C_k F_kk, which is C_k Psi_k^-1 where Psi_k can be inverted."""
        psi = self._roots[k] @ self._roots[k].T
        variances = np.linalg.eigvalsh(psi)
        if variances[-1] < policy.current.invertible_variance_ratio * variances[0]:
            return times_root(self._covariances[k], np.linalg.inv(psi))
        half = self._halves[k]
        return identity(half.shape[0]) - cross(half, times(half, self._tables[k, k]))

    def scores(self) -> list[Array]:
        form = self._form
        scores = [np.stack(by_effect(self._tables[j, form.count], width)) for j, width in enumerate(form.widths)]
        return form.in_callers_order([each.transpose(0, 2, 1) for each in scores])

    def traces(self) -> list[Array]:
        form = self._form
        traces = []
        for j, width in enumerate(form.widths):
            own = _inner_products(by_effect(self._tables[j, j], width), by_effect(self._remainder(j).T, width))
            for k in range(j + 1, form.count):
                effects = by_effect(self._tables[j, k], width)
                for a, b in combinations_with_replacement(range(width), 2):
                    own[a, b] -= inner(cross(effects[a], effects[b]), self._covariances[k])
            traces.append(np.triu(own) + np.triu(own, 1).T)
        return form.in_callers_order(traces)

    def conditional_variances(self) -> list[Array]:
        """Each is C_j, the variance given the later factors' effects, and what the doubt about those adds."""
        form = self._form
        variances = []
        for j, (half, root) in enumerate(zip(self._halves, self._roots, strict=True)):
            width = len(root)
            variance = squares_by_level(identity(half.shape[0]), half, width)
            for k in range(j + 1, form.count):
                variance += congruent(root @ root.T, squares_by_level(self._tables[j, k], self._halves[k], width))
            variances.append(variance)
        return form.in_callers_order(variances)

    def quadratic_products(self, vectors: Sequence[Array]) -> Array:
        form = self._form
        placed = [_at_each_effect(vectors[k]) for k in form.order]
        whitened = {
            (j, k): times(self._halves[k], cross(self._tables[j, k], placed[j]))
            for j, k in combinations_with_replacement(range(form.count), 2)
        }
        sums = np.zeros((sum(form.widths),) * 4)
        for j, m in combinations_with_replacement(range(form.count), 2):
            applied = times(self._tables[j, m], placed[m])
            products = _summed_over_vectors(placed[j], applied, form.widths[j], form.widths[m])
            for k in range(m, form.count):
                products -= _summed_over_vectors(whitened[j, k], whitened[m, k], form.widths[j], form.widths[m])
            left, right = form.effects[j], form.effects[m]
            sums[left, left, right, right] = products.transpose(0, 1, 3, 2)
            sums[right, right, left, left] = products.transpose(2, 3, 1, 0)
        return sums

    def trace_products(self) -> Array:
        form = self._form
        sums = np.zeros((sum(form.widths),) * 4)
        for j, m in combinations_with_replacement(range(form.count), 2):
            products = self._trace_products_within(j) if j == m else self._trace_products_between(j, m)
            left, right = form.effects[j], form.effects[m]
            sums[left, left, right, right] = products
            sums[right, right, left, left] = products.transpose(2, 3, 0, 1)
        return sums

    def _trace_products_between(self, j: int, m: int) -> Array:
        """M_jm is a sum of F_jk R_k' over k >= m, so its products are those of the F'F and the R'R."""
        left_width, right_width = self._form.widths[j], self._form.widths[m]
        right = {k: -times(self._tables[m, k], self._covariances[k]) for k in range(m + 1, self._form.count)}
        right[m] = self._remainder(m).T
        products = np.zeros((left_width, left_width, right_width, right_width))
        for s, t in product(right, repeat=2):
            left_grams = _grams(self._tables[j, s], self._tables[j, t], left_width)
            products += _inner_products(left_grams, _grams(right[s], right[t], right_width)).reshape(products.shape)
        return products

    def _trace_products_within(self, j: int) -> Array:
        """M_jj is a block diagonal S, less the sum of F_jk C_k F_jk' over k > j. The square is multiplied out."""
        width = self._form.widths[j]
        later = range(j + 1, self._form.count)
        own = times(self._tables[j, j], self._remainder(j))
        own_parts = [part.T for rows in by_effect(own, width) for part in by_effect(rows.T, width)]
        products = _inner_products(own_parts, own_parts).reshape((width,) * 4).transpose(0, 2, 1, 3)

        for k in later:
            effects = by_effect(self._tables[j, k], width)
            for a, b, c, d in np.ndindex(products.shape):
                mixed = inner(cross(effects[b], times(own_parts[a * width + c], effects[d])), self._covariances[k])
                products[a, b, c, d] -= mixed
                products[b, a, d, c] -= mixed

        weighted = {}  # C_s F_js'F_jt, for each pair of effects
        for s, t in product(later, repeat=2):
            grams = _grams(self._tables[j, s], self._tables[j, t], width)
            weighted[s, t] = [times(self._covariances[s], gram) for gram in grams]
        for s, t in weighted:
            traces = _inner_products(weighted[s, t], [each.T for each in weighted[t, s]])
            products += traces.reshape(products.shape).transpose(0, 1, 3, 2)
        return products


def _grams(left: Matrix, right: Matrix, width: int) -> list[Matrix]:
    """(The rows of effect a)'(the rows of effect b), for each a and b."""
    return [cross(one, other) for one, other in product(by_effect(left, width), by_effect(right, width))]


def _inner_products(left: Sequence[Matrix], right: Sequence[Matrix]) -> Array:
    return np.array([[inner(one, other) for other in right] for one in left])


def _at_each_effect(vectors: Array) -> Array:
    """A column for each n, a and b, which has v[a, n] at the levels of effect b, and zero elsewhere."""
    width, count, levels = vectors.shape
    placed = np.einsum("ani,eb->einab", vectors, np.eye(width))
    return np.asarray(placed.reshape(width * levels, count * width**2))


def _summed_over_vectors(left: Array, right: Array, left_width: int, right_width: int) -> Array:
    """The inner products of columns laid out by `_at_each_effect`, summed over n."""
    products = cross(left.reshape(-1, left_width**2), right.reshape(-1, right_width**2))
    return np.asarray(products.reshape(left_width, left_width, right_width, right_width))
