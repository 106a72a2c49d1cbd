"""The search for the most likely parameters of a `gls`'s errors.

Let the rows of B be a basis of the design and then the response, S the diagonal of inverse standard deviations,
C the correlation matrix, and L L' = B S C^-1 S B'. With the coefficients and sigma profiled out, minus the
log-likelihood is, less a constant,

    f = sum_j c_j log L_jj + log |C| / 2,

where c is the number of rows (less the rank, under REML) for the response, and otherwise 1 under REML and 0
under ML. With U = L^-1 B S, the derivative by the log of row i's entry in S is

    sum_j c_j U_ji (U C^-1)_ji,

which gives the gradient in all the variance parameters for the cost of one more evaluation. The correlation has
one parameter, which gets central differences.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.models.gls.whitener import Whitener

AT_EDGE = "A parameter of the errors' structure ran to the edge of its range, so the standard errors may be wrong."

_WIDEST = 16.0  # of the free parameters
_WIDEST_LOGIT = 33.0  # from about 36, the correlation rounds to 1
_NEAR_EDGE = 4.0  # a free parameter this near its bound gets a warning
_DIFFERENCE = 1e-3  # the step of central differences
_GRID_STEP = 2  # between the logits that are tried first
_MOST_STEPS = 2000
_MOST_RUNS = 4
_SMALL_SLOPE = 1e-2  # of the log-likelihood, for each standard error of a parameter
_MOST_INFLATION = 1e5  # of a whitened row of B, past which Cholesky's rounding of f would end the search early
_IMPOSSIBLE = 1e3  # a value of f, for each row, that no parameters come near


def _triangle(whitened: Array) -> Array | None:
    """The Cholesky factor of the rows' cross-products, or None if they are singular."""
    cross_products = whitened @ whitened.T
    factor, failed = scipy.linalg.lapack.dpotrf(cross_products)
    if failed:
        return None
    if (cross_products.diagonal() > _MOST_INFLATION * factor.diagonal() ** 2).any():
        factor = np.asarray(np.linalg.qr(whitened.T, mode="r"))
        factor *= np.sign(factor.diagonal())[:, np.newaxis]
    return np.asarray(factor) if factor.diagonal().all() else None


class NegativeLogLikelihood:
    """The function f above. The basis B has the rows of the data in the whitener's order."""

    def __init__(self, whitener: Whitener, basis: Array, *, restricted: bool) -> None:
        self.whitener, self.basis = whitener, basis
        self.multiples = np.full(len(basis), 1.0 if restricted else 0.0)  # c
        self.multiples[-1] = basis.shape[1] - self.multiples[:-1].sum()

    def _evaluated(self, free: Array, prepared: tuple[Array, ...]) -> tuple[float, Array | None]:
        """f, and the transpose of L. Where L does not exist, f is huge and L is None."""
        whitened = self.whitener.whitened(free, prepared)
        factor = _triangle(whitened)
        if factor is None:
            return _IMPOSSIBLE * self.basis.shape[1], None
        return float(self.multiples @ np.log(factor.diagonal())) + self.whitener.log_determinant(free) / 2, factor

    def value(self, free: Array) -> float:
        return self._evaluated(free, self.whitener.prepared(free, self.basis))[0]

    def cross_products(self, free: Array) -> Array:
        """L L'."""
        whitened = self.whitener.whitened(free, self.whitener.prepared(free, self.basis))
        return np.asarray(whitened @ whitened.T)

    def at_correlation(self, free: Array, prepared: tuple[Array, ...], logit: float) -> float:
        """f with this free parameter for the correlation, and the others as they are."""
        return self._evaluated(np.append(logit, free[1:]), prepared)[0]

    def with_gradient(self, free: Array) -> tuple[float, Array]:
        whitener = self.whitener
        prepared = whitener.prepared(free, self.basis)
        value, factor = self._evaluated(free, prepared)
        if factor is None:
            return value, np.zeros(len(free))
        gradient = self._gradients_of_variances(free, factor) if whitener.variances else []
        if whitener.estimates_correlation:
            below, above = self._either_side(free, prepared)
            gradient.insert(0, np.array([(above - below) / (2 * _DIFFERENCE)]))
        return value, np.concatenate(gradient)

    def _gradients_of_variances(self, free: Array, factor: Array) -> list[Array]:
        whitener = self.whitener
        rotated = np.linalg.inv(factor).T @ whitener.scaled(free, self.basis)  # U
        by_scale = np.empty(self.basis.shape[1])
        by_scale[whitener.order] = self.multiples @ (rotated * whitener.precision_times(free, rotated))
        by_deviation = by_scale.mean() - by_scale  # S is their inverse, rescaled to a geometric mean of 1
        return [variance.gradient(by_deviation) for variance in whitener.variances]

    def _either_side(self, free: Array, prepared: tuple[Array, ...]) -> list[float]:
        return [self.at_correlation(free, prepared, free[0] + side * _DIFFERENCE) for side in (-1, 1)]

    def scales(self, free: Array) -> Array:
        """About one over each parameter's standard error, and at least 1."""
        information = [variance.information() for variance in self.whitener.variances]
        if self.whitener.estimates_correlation:
            prepared = self.whitener.prepared(free, self.basis)
            second_difference = sum(self._either_side(free, prepared)) - 2 * self._evaluated(free, prepared)[0]
            information.insert(0, np.array([second_difference / _DIFFERENCE**2]))
        return np.asarray(np.sqrt(np.maximum(np.concatenate(information), 1.0)))


def most_likely(
    whitener: Whitener, basis: Array, *, restricted: bool, start: Array | None
) -> tuple[Array, tuple[str, ...]]:
    """The free parameters, and what the user must know about the search."""
    count = whitener.free_count
    if not count:
        return np.zeros(0), ()
    objective = NegativeLogLikelihood(whitener, basis, restricted=restricted)
    widest = _widest(whitener)
    converged = True
    if start is None:
        start = whitener.start().clip(-widest, widest)
        if start.any() and objective.value(start) > objective.value(np.zeros(count)):
            start = np.zeros(count)
        if whitener.estimates_correlation:
            start[0], converged = _best_correlation(objective, start, float(widest[0]))
    free = start
    if count > whitener.correlation_count:
        free, converged = _best_jointly(objective, start, widest)
    troubles = []
    if is_at_edge(whitener, free, within=_NEAR_EDGE).any():
        troubles.append(AT_EDGE)
    if not converged:
        troubles.append(
            "The fit did not converge: the likelihood may be higher at other parameters of the errors' structure. "
            "Simplify the structure, or merge small groups."
        )
    return free, tuple(troubles)


def _widest(whitener: Whitener) -> Array:
    """How far from zero each free parameter may lie."""
    widest = np.full(whitener.free_count, _WIDEST)
    if whitener.correlation and whitener.estimates_correlation:
        widest[0] = min(_WIDEST + whitener.correlation.extra_range, _WIDEST_LOGIT)
    return widest


def is_at_edge(whitener: Whitener, free: Array, *, within: float) -> Array:
    """Which free parameters ran to the edge of their range."""
    return np.asarray(np.abs(free) > _widest(whitener) - within)


def _best_correlation(objective: NegativeLogLikelihood, free: Array, widest: float) -> tuple[float, bool]:
    """The best logit of the correlation, and whether its search converged.

    A coarse grid comes first, since with gaps in time the likelihood is flat around zero.
    """
    prepared = objective.whitener.prepared(free, objective.basis, compress=True)
    at = partial(objective.at_correlation, free, prepared)
    extra_range = widest - _WIDEST
    positive = np.append([0.5, 1.5], np.arange(3, 6 + extra_range, _GRID_STEP))  # the grid's upper half
    best = min([*-positive, *positive, float(free[0])], key=at)
    lowest = best - _GRID_STEP if best > -positive[-1] else -widest
    highest = best + _GRID_STEP if best < positive[-1] else widest
    found, least, failed, _ = scipy.optimize.fminbound(at, lowest, highest, xtol=1e-7, full_output=True, disp=0)
    if least <= at(best):
        best = float(found)
    return best, not failed


def _best_jointly(objective: NegativeLogLikelihood, free: Array, widest: Array) -> tuple[Array, bool]:
    """The optimiser's own verdict is not trusted: the gradient must be small where it stops."""
    least_slope = 3e-7 * math.sqrt(objective.basis.shape[1])  # a smaller one promises less than f's rounding
    for _ in range(_MOST_RUNS):
        scales = objective.scales(free)
        found = scipy.optimize.minimize(
            partial(_in_scaled_units, objective, scales),
            free * scales,
            jac=True,
            method="L-BFGS-B",
            bounds=scipy.optimize.Bounds(-widest * scales, widest * scales),
            options={"ftol": 1e-15, "gtol": least_slope, "maxiter": _MOST_STEPS, "maxcor": 30},
        )
        free = found.x / scales
        slopes = found.jac[np.abs(free) < widest - 1e-6]
        if math.hypot(*slopes) < _SMALL_SLOPE and found.fun < _IMPOSSIBLE * objective.basis.shape[1]:
            return free, True
    return free, False


def _in_scaled_units(objective: NegativeLogLikelihood, scales: Array, scaled: Array) -> tuple[float, Array]:
    value, gradient = objective.with_gradient(scaled / scales)
    return value, gradient / scales
