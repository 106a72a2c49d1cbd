"""Fits to many sets of simulated errors at once.

With the design X = QR and errors u, the estimates miss by R^-1 c, where c = Q'u, and the residuals are e = u - Qc.
For a coefficient whose row of R^-1 Q' is a, the sandwich variances are sums over the rows, with weights that are the
same in every replicate:

    HC3          sum_i (a_i / (1 - h_i))^2 e_i^2
    Newey-West   sum_i a_i^2 e_i^2 + 2 sum_(i>j) w_(i,j) a_i a_j e_i e_j, for Bartlett's weight of their distance

Among many rows, only those of high leverage are simulated. Each of the others has a tiny share in any estimate, so
their part of c is normal, by the central limit theorem, and their part of each variance is at its expectation. If the
errors have mean m and covariance S, and z holds the independent draws of the simulated rows, then

    c = Q'm + Bz + a normal vector with covariance Q'SQ - BB', where B = Cov(c, z).
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.inference.covariance.heteroskedastic import leverage_adjusted
from olsformula.inference.covariance.newey_west import bartlett_weights
from olsformula.inference.diagnostics.stress_errors import SINGLE, Chain, Scenario, Timeline, serial_correlations

_LONGEST_CORRELATED_GAP = 16  # further pairs hold under a thousandth of an expected variance
_ROWS_AT_ONCE = 4096
_COLUMNS_AT_ONCE = 16


class Refitted(NamedTuple):
    """With a row for each coefficient and a column for each replicate, in units of the classical standard error."""

    misses: Array
    classical_variance: Array
    robust_variance: Array


class Limit(NamedTuple):
    """One scenario's moments, for the rows that are not simulated."""

    mean: Array  # Q'm
    loadings: Array  # B
    root: Array  # of Q'SQ - BB'
    classical_variance: float
    robust_variance: Array


class Refits:
    """`basis` is Q' and `inverse` is R^-1 with rows of length 1. Rows of data are in the order of the timeline."""

    def __init__(self, *, basis: Array, inverse: Array, leverage: Array, timeline: Timeline, simulated: Array) -> None:
        rank, size = basis.shape
        self._df = size - rank
        self._timeline = timeline
        self._simulated = simulated
        self._inverse = inverse.astype(SINGLE)
        self._whole_basis = basis.astype(SINGLE, copy=False)
        self._basis = self._whole_basis.take(simulated, axis=1)
        periods = timeline.periods[simulated]
        self._chain = Chain(periods)
        a = inverse @ basis.take(simulated, axis=1)
        # For each type, the weights of the products of residuals that are 0, 1, ... simulated rows apart.
        newey_west = [a**2]
        for gap, _, weights in _pairs(periods, timeline.lag, longest_gap=timeline.lag):
            newey_west.append(weights * a[:, gap:] * a[:, :-gap])
        self._product_weights = {
            "HC3": [(leverage_adjusted("HC3", a, leverage[simulated]) ** 2).astype(SINGLE)],
            "NW": [(timeline.variance_factor * weights).astype(SINGLE) for weights in newey_west],
        }

    def of_all_rows(self, scenario: Scenario, normal: Array) -> Refitted:
        """`normal` has a row for each replicate."""
        errors = scenario.errors(scenario.shape(normal), self._chain, slice(None))
        coordinates = self._basis @ errors.T
        residuals = errors - coordinates.T @ self._basis
        classical = np.einsum("rn,rn->r", residuals, residuals) / self._df
        return Refitted(self._inverse @ coordinates, classical, self._robust_variance(scenario, residuals))

    def with_limit(self, scenario: Scenario, limit: Limit, normal: Array, *, rest: Array) -> Refitted:
        """`rest` holds standard normals for the other rows' part, with a row for each coefficient."""
        shaped = scenario.shape(normal)
        errors = scenario.errors(shaped, self._chain, self._simulated)
        coordinates = (limit.mean[:, np.newaxis] + limit.loadings @ shaped.T + limit.root @ rest).astype(SINGLE)
        residuals = errors - coordinates.T @ self._basis
        robust = self._robust_variance(scenario, residuals) + limit.robust_variance[:, np.newaxis]
        return Refitted(self._inverse @ coordinates, np.full(len(normal), limit.classical_variance), robust)

    def _robust_variance(self, scenario: Scenario, residuals: Array) -> Array:
        square_weights, *lagged_weights = self._product_weights[scenario.robust_type]
        variance: Array = square_weights @ (residuals * residuals).T
        for gap, weights in enumerate(lagged_weights, 1):
            variance += weights @ (residuals[:, gap:] * residuals[:, :-gap]).T
        return variance

    def limit(self, scenario: Scenario) -> Limit:
        basis = self._whole_basis
        rank, size = basis.shape
        spread = np.ones(size, SINGLE) if scenario.spread is None else scenario.spread
        mean = np.zeros(rank, SINGLE)
        expected_squares = spread**2
        if scenario.shift is not None:
            mean = basis @ scenario.shift
            expected_squares += (scenario.shift - mean @ basis) ** 2
        if scenario.is_serial:
            covariance, loadings = self._serial_moments()
            robust = self._expected_newey_west()
        else:
            covariance = np.eye(rank) if scenario.spread is None else _scaled_products(basis, spread)
            loadings = self._basis * spread[self._simulated]
            meat = covariance if scenario.shift is None else _scaled_products(basis, np.sqrt(expected_squares))
            meat_of_rest = meat - (self._basis * expected_squares[self._simulated]) @ self._basis.T
            robust = np.maximum(np.sum((self._inverse @ meat_of_rest) * self._inverse, axis=1), 0)
        classical = (expected_squares.sum(dtype=float) - covariance.trace()) / self._df
        values, vectors = np.linalg.eigh((covariance - loadings @ loadings.T).astype(float))
        return Limit(mean, loadings, vectors * np.sqrt(np.maximum(values, 0)), float(classical), robust)

    def _serial_moments(self) -> tuple[Array, Array]:
        """Q'SQ and B."""
        basis, periods = self._whole_basis, self._timeline.periods
        forward, backward = Chain(periods), Chain(-periods[::-1])
        covariances, at_simulated = [], []
        for start in range(0, len(basis), _COLUMNS_AT_ONCE):
            columns = basis[start : start + _COLUMNS_AT_ONCE]
            with_errors = np.empty_like(columns)  # Cov(c, u) = Q'S
            for row, column in zip(with_errors, columns[:, np.newaxis]):  # one at a time stays in the cache
                row[:] = forward.remembered(column) + backward.remembered(column[:, ::-1])[:, ::-1] - column
            covariances.append(with_errors @ basis.T)
            at_simulated.append(with_errors[:, self._simulated])
        with_simulated = np.vstack(at_simulated)
        with_previous = np.roll(with_simulated, 1, axis=1)
        loadings = (with_simulated - self._chain.with_previous * with_previous) / self._chain.innovation_spread
        return np.vstack(covariances), loadings

    def _expected_newey_west(self) -> Array:
        """The expected sum over all pairs of rows, less that over the simulated pairs."""
        periods, lag = self._timeline.periods, self._timeline.lag
        starts = range(0, len(self._inverse), _COLUMNS_AT_ONCE)
        parts = (self._inverse[start : start + _COLUMNS_AT_ONCE] for start in starts)
        whole = np.concatenate([_expected_products(part @ self._whole_basis, periods, lag) for part in parts])
        simulated = _expected_products(self._inverse @ self._basis, periods[self._simulated], lag)
        return np.asarray(self._timeline.variance_factor * np.maximum(whole - simulated, 0))


def _scaled_products(basis: Array, spread: Array) -> Array:
    """Q'SQ for independent errors, without a copy of Q."""
    total = np.zeros((len(basis), len(basis)))
    for start in range(0, len(spread), _ROWS_AT_ONCE):
        span = slice(start, start + _ROWS_AT_ONCE)
        scaled = basis[:, span] * spread[span]
        total += scaled @ scaled.T
    return total


def _pairs(periods: Array, lag: int, *, longest_gap: int) -> Iterator[tuple[int, Array, Array]]:
    """For rows that are 1, 2, ... positions apart: that gap, their distances in time, and twice Bartlett's weights."""
    doubled = 2 * np.array([1, *bartlett_weights(lag), 0], SINGLE)
    for gap in range(1, min(lag, longest_gap) + 1):
        distances = periods[gap:] - periods[:-gap]
        yield gap, distances, doubled.take(distances, mode="clip")


def _expected_products(a: Array, periods: Array, lag: int) -> Array:
    total: Array = np.einsum("jn,jn->j", a, a, dtype=float)
    for gap, distances, weights in _pairs(periods, lag, longest_gap=_LONGEST_CORRELATED_GAP):
        expected = weights * serial_correlations(distances)
        total += [(row[gap:] * row[:-gap]) @ expected for row in a]
    return total
