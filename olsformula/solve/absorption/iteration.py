"""Conjugate gradients on the remainder S = B - C'C, whose eigenvalues lie between 0 and the number of factors.

Where the levels are well connected, a few plain steps solve it, and a factorisation would fill in. Where they are
weakly connected, the steps crawl, and a factorisation is cheap. So steps are taken until they have cost as much as the
factorisation would, which is then used instead.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.absorption.preconditioners import Envelope, Preconditioner, pseudo_inverse, spanning_forest
from olsformula.solve.absorption.sums import DenseOrSparse, is_dense, table_times, transposed_times
from olsformula.solve.products import gram
from olsformula.threads import side_by_side

# The squared residual at which a column is done: as a share of what the factors leave of it, and as a share of its
# whole sum of squares, below which there is only rounding.
_WITHIN_TOLERANCE = 1e-22
_ROUNDING_TOLERANCE = 1e-28
_MOST_REFINEMENTS = 100


class Remainder:
    """`own` is B and `coupling` is C. `weights` is the diagonal that B had before whitening."""

    def __init__(self, own: DenseOrSparse, coupling: DenseOrSparse, weights: Array) -> None:
        self.own = own
        self.coupling = coupling
        self.weights = weights
        self.size: int = own.shape[0]
        self._inverse: Preconditioner | None = None

    def times(self, vectors: Array) -> Array:
        through_largest = side_by_side(lambda share: transposed_times(share, table_times(share, vectors)), self._shares)
        return np.asarray(self.own @ vectors - sum(through_largest))

    @cached_property
    def _shares(self) -> list[DenseOrSparse]:
        """The rows of C, in one share for each thread. A dense table is quick as it is."""
        if is_dense(self.coupling) or self.coupling.nnz < policy.current.threaded_entries:
            return [self.coupling]
        middle = int(self.coupling.indptr.searchsorted(self.coupling.nnz // 2))
        return [_rows(self.coupling, 0, middle), _rows(self.coupling, middle, self.coupling.shape[0])]

    def dense(self) -> Array:
        coupling = self.coupling
        product = gram(coupling.T) if is_dense(coupling) else (coupling.T @ coupling).toarray()
        return np.asarray(self.own.toarray() - product)

    @cached_property
    def _products(self) -> float:
        """The multiplications in C'C."""
        if is_dense(self.coupling):
            return float(self.coupling.size * self.size)
        partners = np.diff(self.coupling.indptr).astype(float)
        return float(np.square(partners).sum())

    @property
    def _steps_to_form(self) -> float:
        """The cost of forming S, counted in steps. Dense tables are much the faster for each multiplication."""
        steps = self._products / max(self.coupling.size, 1)
        return float(steps / policy.current.sparse_slowdown if is_dense(self.coupling) else steps)

    @property
    def _is_quick_to_form(self) -> bool:
        return self._steps_to_form < policy.current.quickly_formed_steps

    @cached_property
    def _sparse(self) -> DenseOrSparse | None:
        """S itself, unless it may have too many entries."""
        coupling = scipy.sparse.csr_array(self.coupling)
        most_entries = min(self._products, self.size**2)
        if most_entries > policy.current.most_factor_entries(coupling.nnz):
            return None
        return (self.own - coupling.T.tocsr() @ coupling).tocsr()

    def solve(
        self, right: Array, within_squares: Array, squares: Array, guess: Array | None = None
    ) -> tuple[Array, Array, bool]:
        """A solution for each column, its residual, and whether all converged.

        `squares` are those of the data's columns, and `within_squares` what the largest factor leaves of them.
        """
        search = _Search(self.times, right, within_squares, squares)
        is_small = self.size <= policy.current.dense_remainder
        if self._inverse is None and is_small and self._is_quick_to_form:
            self._inverse = pseudo_inverse(self.dense())
        if self._inverse is None:
            if guess is not None:
                search.try_guess(guess)
            self._inverse = self._step_or_factorise(search)
        if self._inverse is not None:
            search.refine(self._inverse)
        return search.solution, search.residual, search.has_converged

    def _step_or_factorise(self, search: _Search) -> Preconditioner | None:
        """The factorisation, unless the search ends in the time that it would take, or it does not fit in memory."""
        rules = policy.current
        if search.step(None, rules.plain_steps, gives_up=self._is_quick_to_form):
            return None
        if not self._is_quick_to_form and search.step(None, min(int(self._steps_to_form), rules.most_steps)):
            return None
        if self.size <= rules.dense_remainder:
            return pseudo_inverse(self.dense())
        if self._sparse is None:
            search.step(None, rules.most_steps)
            return None
        envelope = Envelope(self._sparse)
        if envelope.entries > rules.most_factor_entries(self.coupling.size):
            search.step(spanning_forest(self._sparse, self.weights), rules.most_steps)
            return None
        step_operations = rules.sparse_slowdown * max(self.coupling.size, 1) * search.solution.shape[1]
        steps = min(int(envelope.operations / step_operations), rules.most_steps)
        if steps > rules.plain_steps and search.step(spanning_forest(self._sparse, self.weights), steps):
            return None
        return envelope.factorised()


class _Search:
    """The solutions so far, and their residuals. Each column has step lengths of its own."""

    def __init__(self, times: Callable[[Array], Array], right: Array, within_squares: Array, squares: Array) -> None:
        self._times = times
        self._right = np.ascontiguousarray(right)
        self.solution = np.zeros_like(self._right)
        self.residual = self._right.copy()
        self._within_squares = within_squares
        self._rounding = _ROUNDING_TOLERANCE * squares

    def _excess(self) -> Array:
        """Each squared residual, as a multiple of the one that would do."""
        within = self._within_squares - _dots(self.solution, self._right + self.residual)
        enough = np.maximum(_WITHIN_TOLERANCE * within, self._rounding)
        return _ratios(_dots(self.residual, self.residual), enough)

    @property
    def has_converged(self) -> bool:
        return bool((self._excess() <= 1).all())

    def try_guess(self, guess: Array) -> None:
        """Start from it, in the columns in which it is better than zero."""
        residual = self._right - self._times(guess)
        is_better = _dots(residual, residual) < _dots(self._right, self._right)
        self.solution = np.where(is_better, guess, 0.0)
        self.residual = np.where(is_better, residual, self._right)

    def step(self, preconditioner: Preconditioner | None, steps: int, *, gives_up: bool = False) -> bool:
        """Whether conjugate gradients converge in so many steps. If it `gives_up`, it does so once they crawl."""
        direction = np.zeros_like(self.residual)
        previous = np.zeros(direction.shape[1])
        excess = self._excess()
        for step in range(steps):
            if not (excess > 1).any():
                break
            smoothed = preconditioner(self.residual) if preconditioner else self.residual
            size = np.where(excess > 1, _dots(self.residual, smoothed), 0.0)
            direction = smoothed + _ratios(size, previous) * direction
            image = self._times(direction)
            length = _ratios(size, _dots(direction, image))
            if not length.any():
                break
            self.solution += length * direction
            self.residual -= length * image
            previous = size
            before, excess = excess.max(), self._excess()
            is_crawling = step > 0 and excess.max() > before * policy.current.crawling_rate
            if gives_up and is_crawling:
                break
        return self.has_converged

    def refine(self, inverse: Preconditioner) -> None:
        """Whole steps with a nearly exact inverse.

        It blows up rounding in the null space of S. That leaves the fit alone, but would spoil a choice of step length.
        """
        for _ in range(_MOST_REFINEMENTS):
            correction = inverse(self.residual)
            self.solution += correction
            self.residual -= self._times(correction)
            if self.has_converged:
                break


def _rows(table: DenseOrSparse, start: int, stop: int) -> DenseOrSparse:
    """`table[start:stop]`, without the copy that SciPy would make."""
    ends = table.indptr[start : stop + 1]
    entries = slice(ends[0], ends[-1])
    part = scipy.sparse.csr_array((stop - start, table.shape[1]))
    part.data, part.indices, part.indptr = table.data[entries], table.indices[entries], ends - ends[0]
    return part


def _dots(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", first, second))


def _ratios(numerators: Array, denominators: Array) -> Array:
    """Zero where the denominator is not positive."""
    return np.asarray(np.divide(numerators, denominators, out=np.zeros_like(numerators), where=denominators > 0))
