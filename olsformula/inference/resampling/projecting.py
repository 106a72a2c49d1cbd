"""Replicates of least squares, many at a time and without refitting.

Let W^1/2 X = QR, with the rows q of Q and the weighted residuals e. A replicate moves the coefficients by R^-1 d:

    rows drawn c times each    d = (sum c q q')^-1 (sum c q e),
    new errors e*              d = Q'e*,
    one row left out           d = -q e / (1 - q'q),
    a cluster g left out       d = -(I - Q_g'Q_g)^-1 Q_g'e_g.

The sums of a batch of replicates are one matrix product. Since sum c q q' is near the identity, its inverse loses
no digits however collinear X is. A replicate in which it is nearly singular is refitted instead.
"""

from __future__ import annotations

from functools import cached_property, reduce

import numpy as np

from olsformula.arrays import Array, add_each, spans
from olsformula.design.design import Batch
from olsformula.inference.resampling.refitting import Refitting
from olsformula.inference.resampling.units import Units
from olsformula.models.capabilities import Projection, Refittable
from olsformula.solve.products import gram

_BATCH_CELLS = 1 << 17  # so that a batch stays in the cache
_MOST_HELD_CELLS = 20_000_000
_MOST_COLUMNS = 200  # wider designs are mostly dummies, which the solver handles faster
_LEAST_EIGENVALUE = 1e-6
_PRODUCTS_ON_ONE_THREAD = 1 << 18  # beyond this OpenBLAS wakes its threads
_LEAST_PIECE = 32


def replicator(model: Refittable, units: Units) -> Refitting:
    """The quickest way to the replicates that the model allows."""
    is_small = model.rank <= _MOST_COLUMNS and model.rank * units.frame.size <= _MOST_HELD_CELLS
    if isinstance(model, Projection) and is_small:
        return Projecting(model, units)
    return Refitting(model, units)


class Projecting(Refitting):
    @property
    def batch_size(self) -> int:
        return max(1, _BATCH_CELLS // max(self.units.count, self.model.rank**2))

    def of_cases(self, drawn: Array) -> Array:
        counts = np.empty(drawn.shape)
        for replicate, units in enumerate(drawn):
            counts[replicate] = np.bincount(units, minlength=len(units))
        grams = self._grams(counts)
        is_singular = _are_nearly_singular(grams)
        grams[is_singular] = np.eye(self.model.rank)
        scores = _weighted_sums(counts, self._scores)
        coefficients = self._moved_by(np.linalg.solve(grams, scores[..., np.newaxis])[..., 0])
        if is_singular.any():
            coefficients[is_singular] = super().of_cases(drawn[is_singular])
        return coefficients

    def of_errors(self, errors: Array) -> Array:
        return self._moved_by(_weighted_sums(errors, self._basis))

    def of_signs(self, signs: Array) -> Array:
        return self._moved_by(_weighted_sums(signs, self._rescaled_scores))

    def jackknife(self) -> Array:
        """What a unit alone determines is taken not to change without it."""
        if self.units.clustered_by is None:
            remainders = 1 - np.einsum("ji,ji->i", self._basis, self._basis)
            steps = (self._scores * _reciprocals(remainders)).T
        else:
            clusters = np.split(self.units.order, self.units.starts[1:])
            steps = np.array([self._step_without(rows, scores) for rows, scores in zip(clusters, self._scores.T)])
        return np.asarray(-steps @ self.model.solution.factor.inverse.T)

    def _step_without(self, rows: Array, scores: Array) -> Array:
        basis = self._basis[:, rows]
        eigenvalues, axes = np.linalg.eigh(np.eye(len(basis)) - basis @ basis.T)
        return np.asarray(axes @ (scores @ axes * _reciprocals(eigenvalues)))

    def _moved_by(self, steps: Array) -> Array:
        return np.asarray(self.estimates + steps @ self.model.solution.factor.inverse.T)

    def _grams(self, counts: Array) -> Array:
        """The sum of c q q' for each replicate."""
        rank = self.model.rank
        if rank * (rank + 1) // 2 * self.units.frame.size > _MOST_HELD_CELLS:
            return np.array([self._gram(each[self.units.codes]) for each in counts])
        rows, columns = np.tril_indices(rank)
        grams = np.empty((len(counts), rank, rank))
        grams[:, rows, columns] = grams[:, columns, rows] = _weighted_sums(counts, self._products)
        return grams

    def _gram(self, row_counts: Array) -> Array:
        solution = self.model.solution
        if not solution.counts_cells:
            pieces = spans(0, len(row_counts), _BATCH_CELLS // self.model.rank)
            return reduce(np.add, (gram(self._basis[:, span] * np.sqrt(row_counts[span])) for span in pieces))
        weights = row_counts * self.root_weights**2
        parts = (batch.block.overwrite_response(np.zeros(1), weights[batch.span]).cross() for batch in self._batches)
        return solution.cross_in_basis(reduce(add_each, parts))

    @cached_property
    def _batches(self) -> list[Batch]:
        return list(self.model.design.batches(self.units.frame, offsets=()))

    @cached_property
    def _basis(self) -> Array:
        """Q'."""
        unweighted = self.model.of_frame(lambda model, batch: model.solution.basis(batch.block), self.units.frame)
        return np.asarray(unweighted * self.root_weights)

    @cached_property
    def _scores(self) -> Array:
        """The sum of q e in each unit, as columns."""
        return self.units.totals(self._basis * self.residuals)

    @cached_property
    def _rescaled_scores(self) -> Array:
        return self.units.totals(self._basis * self.rescaled_residuals)

    @cached_property
    def _products(self) -> Array:
        """The lower triangle of the sum of q q' in each unit, as columns."""
        basis = self._basis
        return np.vstack([self.units.totals(basis[: row + 1] * basis[row]) for row in range(len(basis))])


def _weighted_sums(weights: Array, values: Array) -> Array:
    """weights @ values.T. A small product goes in pieces, since on a busy machine waking threads costs far more."""
    piece = _PRODUCTS_ON_ONE_THREAD // (len(weights) * len(values))
    if piece < _LEAST_PIECE:
        return weights @ values.T
    sums = np.zeros((len(weights), len(values)))
    for start in range(0, weights.shape[1], piece):
        span = slice(start, start + piece)
        sums += weights[:, span] @ values[:, span].T
    return sums


def _are_nearly_singular(grams: Array) -> Array:
    """No eigenvalue is further from 1 than the matrix is from the identity, which settles most."""
    distances = np.linalg.norm(grams - np.eye(grams.shape[-1]), axis=(1, 2))
    is_singular = distances > 1 - _LEAST_EIGENVALUE
    if is_singular.any():
        is_singular[is_singular] = np.linalg.eigvalsh(grams[is_singular])[:, 0] < _LEAST_EIGENVALUE
    return np.asarray(is_singular)


def _reciprocals(eigenvalues: Array) -> Array:
    """Zero for those that are all but zero."""
    return np.asarray(1 / np.where(eigenvalues > _LEAST_EIGENVALUE, eigenvalues, np.inf))
