"""Anderson's (1965) acceleration of an iteration b -> b + d(b), whose steps d shrink only geometrically.

Near the fixed point d is linear in b. So the mixture of the last few points whose steps most nearly cancel is a
better guess than the last point alone.
"""

from __future__ import annotations

import numpy as np

from olsformula.arrays import Array

_MOST_POINTS = 6
_MOST_SETBACKS = 3
_LONGEST_LEAP = 20  # in steps
_RANK_TOLERANCE = 1e-8


class Acceleration:
    """It starts afresh when a step grows, and gives up if that happens often."""

    def __init__(self, units: Array) -> None:
        """`units` make the coordinates of a step comparable."""
        self._units = units
        self._arrivals: list[Array] = []
        self._steps: list[Array] = []
        self._length = np.inf
        self._setbacks = 0

    def next_point(self, point: Array, step: Array) -> Array:
        arrival: Array = point + step
        scaled = step / self._units
        earlier_length = self._length
        self._length = float(np.linalg.norm(scaled))
        if self._length >= earlier_length:
            if len(self._steps) > 1:  # so the last point was a mixture
                self._setbacks += 1
            self._arrivals, self._steps = [], []
        arrivals, steps = self._arrivals, self._steps
        most = min(_MOST_POINTS, len(step))
        self._arrivals = [*arrivals, arrival][-most:]
        self._steps = [*steps, scaled][-most:]
        if not steps or self._setbacks >= _MOST_SETBACKS:
            return arrival
        differences = scaled - np.array(steps)
        shares, *_ = np.linalg.lstsq(differences.T, scaled, rcond=_RANK_TOLERANCE)
        leap = shares @ (np.array(arrivals) - arrival)
        scaled_leap = leap / self._units
        # A leap against the step may be heading for a fixed point that the plain iteration moves away from.
        is_forward = (scaled + scaled_leap) @ scaled > 0
        is_near = scaled_leap @ scaled_leap < (_LONGEST_LEAP * self._length) ** 2
        return np.asarray(arrival + leap) if is_forward and is_near else arrival
