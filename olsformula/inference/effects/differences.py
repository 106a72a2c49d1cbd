"""The derivative at t = 0 of a function F(t) that can only be evaluated, such as a spline or the user's own.

A difference quotient D(h) is off by c h^2, so with steps that shrink fourfold (16 D(h) - D(4h)) / 15 is off by far
less (Richardson's extrapolation). Its error is judged by how much it changed since the last step, plus the rounding
of F divided by h. Each row keeps its own best step, so one beside a knot or the edge of a domain gets a short one.
A row that lies on such an edge, or on a jump, is differenced on one side.
"""

import math
from collections.abc import Callable

import numpy as np

from olsformula.arrays import Array

Shifted = Callable[[float], Array]  # F(t), with a row of the array for each column of the value
Stencil = dict[int, float]  # D(h) is the sum of weight * F(multiple * h) / h

_CENTRAL: Stencil = {-1: -0.5, 1: 0.5}
_FORWARD: Stencil = {0: -1.5, 1: 2.0, 2: -0.5}
_BACKWARD: Stencil = {0: 1.5, -1: -2.0, -2: 0.5}
_ROUNDING = 8 * float(np.finfo(float).eps)
_TOLERANCE = 1e-11
_LEAST_CHANGE = 1e-3  # of F over the first step, relative to F
_LEAST_SPREAD = 1e-6  # of the argument, relative to its size
_MOST_LENGTHENINGS = 20
_MOST_SHORTENINGS = 60


def derivative_at_zero(shifted: Shifted, argument: Array) -> Array:
    """`argument` holds the numbers to which t is added, which set the scale of the steps."""
    at_zero = shifted(0.0)
    step = _first_step(shifted, argument)
    sizes = np.abs(np.atleast_2d(argument)).max(axis=0)
    shortest = np.spacing(sizes if len(sizes) == at_zero.shape[1] else sizes.max())

    best = np.full(at_zero.shape, np.nan)
    least_error = np.full(at_zero.shape[1], np.inf)
    is_settled = ~np.isfinite(at_zero).all(axis=0)
    for stencil in (_CENTRAL, _FORWARD, _BACKWARD):
        quotient = extrapolated = np.full(at_zero.shape, np.nan)
        for count in range(_MOST_SHORTENINGS):
            length = step / 4.0**count
            is_open = ~is_settled & (length >= shortest)
            if not is_open.any():
                break
            parts = [weight * shifted(multiple * length) / length for multiple, weight in stencil.items()]
            last_quotient, last_extrapolated = quotient, extrapolated
            quotient = np.sum(parts, axis=0)
            extrapolated = (16 * quotient - last_quotient) / 15
            change = np.abs(extrapolated - last_extrapolated).max(axis=0)
            rounding = _ROUNDING * np.abs(parts).sum(axis=0).max(axis=0)
            has_converged = is_open & (change <= _TOLERANCE * np.abs(extrapolated).max(axis=0) + rounding)
            is_better = is_open & (change + rounding < least_error)
            best[:, is_better] = extrapolated[:, is_better]
            least_error[is_better] = (change + rounding)[is_better]
            is_settled |= has_converged
    return best


def _first_step(shifted: Shifted, argument: Array) -> float:
    """A power of two, so that sums with it are exact, over which F changes by much more than its rounding."""
    finite = argument[np.isfinite(argument)]
    scale = 1.0
    if len(finite):
        scale = max(float(np.ptp(finite)), float(np.abs(finite).max()) * _LEAST_SPREAD) or 1.0
    _, exponent = math.frexp(scale)
    step = 2.0**exponent / 256
    for _ in range(_MOST_LENGTHENINGS):
        above, below = shifted(step), shifted(-step)
        changes = np.abs(above - below)
        is_defined = np.isfinite(changes)
        if not is_defined.any() or changes[is_defined].max() > _LEAST_CHANGE * np.abs(above[is_defined]).max():
            break
        step *= 16
    return step
