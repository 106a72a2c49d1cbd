"""Approximate inverses of the remainder S, which is singular and whose diagonal is at most 1."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.absorption.sums import DenseOrSparse

Preconditioner: TypeAlias = Callable[[Array], Array]

# Added to the diagonal, above the rounding in S. It deals with every redundancy, where pinning a level of each
# component would miss those of slopes and of a third factor. The steps that follow remove its bias.
_RIDGE = 1e-12
# Conjugate gradients need pins or more of it, or rounding in the null space would outweigh their last residuals.
_STEPPING_RIDGE = 1e-8


def pseudo_inverse(matrix: Array) -> Preconditioner:
    values, vectors = np.linalg.eigh(matrix)
    # Directions that may be redundant get a plain step, so that rounding in them is not blown up.
    inverse = (vectors / np.where(values > _RIDGE / 10, values, 1.0)) @ vectors.T
    return lambda residual: np.asarray(inverse @ residual)


class Envelope:
    """S in the order that keeps its entries near the diagonal. A Cholesky factor has none further out."""

    def __init__(self, matrix: DenseOrSparse) -> None:
        self.matrix = matrix
        self.order = scipy.sparse.csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True)
        self.position = np.argsort(self.order)
        entries = matrix.tocoo()
        rows, columns = self.position[entries.row], self.position[entries.col]
        is_lower = rows >= columns
        self._columns, self._values = columns[is_lower], entries.data[is_lower]
        self._distances = rows[is_lower] - self._columns
        widths = np.zeros(len(self.order), dtype=np.intp)
        np.maximum.at(widths, rows[is_lower], self._distances)
        self.bandwidth = int(widths.max())
        self.entries = float(widths.sum() + len(widths))
        self.operations = float(np.square(widths, dtype=float).sum())

    def factorised(self) -> Preconditioner:
        size = len(self.order)
        if (self.bandwidth + 1) * size > policy.current.band_waste * self.entries:
            return _sparse_inverse(self.matrix)
        band = np.zeros((self.bandwidth + 1, size), order="F")
        band[self._distances, self._columns] = self._values
        band[0] += _RIDGE
        try:
            factor = scipy.linalg.cholesky_banded(band, lower=True, overwrite_ab=True, check_finite=False)
        except np.linalg.LinAlgError:  # rounding in S outweighs the ridge
            return _sparse_inverse(self.matrix)
        order, position = self.order, self.position
        return lambda right: scipy.linalg.cho_solve_banded((factor, True), right[order], check_finite=False)[position]


def spanning_forest(matrix: DenseOrSparse, weights: Array) -> Preconditioner:
    """The inverse of the diagonal and the strongest links that form no cycle, which takes no fill-in.

    It is exact on the chains and trees that hang on a well-connected core, and plain steps deal with the core.
    `weights` are those of the unknowns, before whitening.
    """
    links = scipy.sparse.triu(matrix, k=1, format="csr")
    strongest = scipy.sparse.csgraph.minimum_spanning_tree(-abs(links))
    forest = links.multiply(strongest.astype(bool))
    forest = scipy.sparse.csr_array(forest + forest.T)
    diagonal = np.maximum(matrix.diagonal(), 0.0)
    if (links.data > 0).any():  # S is then no graph's Laplacian, and only a dominant diagonal keeps this definite
        diagonal = np.maximum(diagonal, abs(forest).sum(axis=1)) + _STEPPING_RIDGE
    diagonal[_heaviest_of_each_component(forest, weights)] += 1.0
    return _sparse_inverse(forest + scipy.sparse.diags_array(diagonal))


def _heaviest_of_each_component(graph: DenseOrSparse, weights: Array) -> Array:
    """The levels to pin. A light one would hardly hold its component still."""
    _, labels = scipy.sparse.csgraph.connected_components(graph, directed=False)
    heaviest_first = np.argsort(-weights)
    _, firsts = np.unique(labels[heaviest_first], return_index=True)
    return np.asarray(heaviest_first[firsts])


def _sparse_inverse(matrix: DenseOrSparse) -> Preconditioner:
    ridged = scipy.sparse.csc_array(matrix + _RIDGE * scipy.sparse.eye_array(matrix.shape[0]))
    factor = scipy.sparse.linalg.splu(
        ridged, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True}
    )
    return lambda residual: np.asarray(factor.solve(residual))
