"""The values at which columns are centred.

Centring spares the digits that a large mean would cost, and any value among the data does that. But x - c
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
_TINY_SHARE = 1e-4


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
        """Of one column's values in these rows."""
        if len(values) < 2:  # a lone value may be an outlier
            return Bulk(0.0, 0.0)
        if self.weights is None:
            ordered, middle = values.copy(), len(values) // 2
            ordered.sort()
        else:
            order = values.argsort()
            ordered, cumulative = values[order], self.weights[order].cumsum()
            middle = int(cumulative.searchsorted(cumulative[-1] / 2))
        median, smallest = float(ordered.item(middle)), ordered.item(0)
        if smallest < 0:
            above = int(ordered.searchsorted(0))
            smallest = min(map(abs, ordered[above - 1 : above + 1].tolist()))
        quarter = len(values) // 4
        spread = ordered.item(-1 - quarter) - ordered.item(quarter)
        if smallest < _TINY_SHARE * abs(median) or abs(median) < spread / 4:
            return Bulk(0.0, spread)
        return Bulk(median, spread)


def _evenly_spaced(frame: ModelFrame) -> Array | slice:
    return frame.positions(slice(0, frame.size, max(1, frame.size // _SAMPLED_ROWS)))
