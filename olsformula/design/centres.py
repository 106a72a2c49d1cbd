"""The values at which columns are centred.

Centring saves the digits that a large mean would cost, and any value among the data does that. But x - c
is rounded to the precision of c, so a centre far above some of the values would round those away. Hence
the centre is a median, which no outlier moves, or zero where some values are tiny beside it. It is zero
too where the values already lie about zero, and the rounding would buy nothing.
"""

from __future__ import annotations

from typing import NamedTuple

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.design.request import WEIGHTS
from olsformula.language.values import numbers

_SAMPLED_ROWS = 512
_TINY_SHARE = 1e-4  # of the median


class Bulk(NamedTuple):
    """Where most of a column's values lie."""

    centre: float
    spread: float  # the interquartile range


class SampledRows(NamedTuple):
    """Evenly spaced rows, from those that count in the fit."""

    rows: Array | slice
    weights: Array | None

    @staticmethod
    def of(frame: ModelFrame) -> SampledRows:
        rows = _evenly_spaced(frame)
        if WEIGHTS not in frame.values:
            return SampledRows(rows, None)
        weights = numbers(frame.values[WEIGHTS][rows])
        if not weights.all():
            rows = _evenly_spaced(frame.without_zero_weights())
            weights = numbers(frame.values[WEIGHTS][rows])
        return SampledRows(rows, weights)

    def bulk(self, values: Array) -> Bulk:
        """The centre and interquartile range of one column, from its values in these rows."""
        count = len(values)
        if count < 2:  # a lone value may be an outlier
            return Bulk(0.0, 0.0)
        if self.weights is None:
            ordered = values.copy()
            ordered.sort()
            middle = count // 2
        else:
            order = values.argsort()
            ordered = values[order]
            cumulative = self.weights[order].cumsum()
            middle = int(cumulative.searchsorted(cumulative[-1] / 2))
        median = float(ordered.item(middle))
        spread = ordered.item(-1 - count // 4) - ordered.item(count // 4)
        lies_about_zero = abs(median) < spread / 4
        if lies_about_zero or _least_size(ordered) < _TINY_SHARE * abs(median):
            return Bulk(0.0, spread)
        return Bulk(median, spread)


def _least_size(ordered: Array) -> float:
    """The smallest absolute value among sorted numbers."""
    lowest: float = ordered.item(0)
    if lowest >= 0:
        return lowest
    negatives = int(ordered.searchsorted(0.0))
    below_zero: float = -ordered.item(negatives - 1)
    if negatives == len(ordered):
        return below_zero
    return min(below_zero, float(ordered.item(negatives)))


def _evenly_spaced(frame: ModelFrame) -> Array | slice:
    step = max(frame.size // _SAMPLED_ROWS, 1)
    return frame.positions(slice(0, frame.size, step))
