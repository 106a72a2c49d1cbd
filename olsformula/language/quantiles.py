"""Exact quantiles (R's type 7) of values that come in blocks, from partial results of bounded size.

Floats map to integers in the same order. A pass tallies those integers, and drops low bits until few
enough distinct ones remain. That puts each wanted rank into one narrow bin, and the next pass tallies
that bin alone. When no bits were dropped, the bin is the value.

The first pass also keeps a window of the values around each quantile of the rows so far. Unless the values
drift along the rows, the wanted ranks end up inside, and one pass is enough.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array

_MOST_BINS = 1 << 15
_MAGNITUDE = np.int64(0x7FFF_FFFF_FFFF_FFFF)


class Tally(NamedTuple):
    bins: Array
    counts: Array
    dropped_bits: int


class Window(NamedTuple):
    """All the values strictly between `low` and `high`, in order, and how many of the `total` lie below them."""

    probability: float
    reach: int
    total: int
    values: Array
    below: int = 0
    low: float = -math.inf
    high: float = math.inf

    def between(self, low: float, high: float) -> Window:
        start, stop = int(self.values.searchsorted(low, "right")), int(self.values.searchsorted(high))
        return self._replace(values=self.values[start:stop].copy(), below=self.below + start, low=low, high=high)

    def trimmed(self) -> Window:
        count = len(self.values)
        middle = min(max(int(self.probability * self.total) - self.below, 0), count)
        low = self.values[middle - self.reach] if middle >= self.reach else self.low
        return self.between(low, self.values[middle + self.reach] if middle + self.reach < count else self.high)

    def merge(self, other: Window) -> Window:
        a, b = (each.between(max(self.low, other.low), min(self.high, other.high)) for each in (self, other))
        values = np.sort(np.concatenate([a.values, b.values]))
        return a._replace(total=a.total + b.total, values=values, below=a.below + b.below).trimmed()


class Scan(NamedTuple):
    """The partial result of one pass: the extremes, a tally for each bin that is searched, and the windows."""

    least: float
    most: float
    tallies: tuple[Tally, ...]
    windows: tuple[Window, ...]

    def merge(self, other: Scan) -> Scan:
        tallies, windows = map(_merged, self.tallies, other.tallies), map(Window.merge, self.windows, other.windows)
        return Scan(min(self.least, other.least), max(self.most, other.most), tuple(tallies), tuple(windows))


class _Target(NamedTuple):
    bin: int
    dropped_bits: int
    rank: int  # within the bin


@dataclass(frozen=True)
class QuantileSearch:
    """Repeat `advance` on the merged `scan` of every block until there is a `result`."""

    probabilities: Array
    result: Array | None = None
    fractions: list[float] | None = None
    targets: tuple[_Target, ...] = ()

    def _open_bins(self) -> list[tuple[int, int]]:
        return list(dict.fromkeys(target[:2] for target in self.targets if target.dropped_bits))

    def scan(self, values: Array) -> Scan:
        ordered = np.sort(values)
        ordered += 0.0  # minus zero would be a bin of its own
        least, most = (ordered[0], ordered[-1]) if len(ordered) else (math.inf, -math.inf)
        inner = [] if self.targets else [each for each in self.probabilities.tolist() if 0 < each < 1]
        windows = tuple(Window(each, _MOST_BINS // len(inner), len(ordered), ordered).trimmed() for each in inner)
        keys = _flipped(ordered.view(np.int64))
        parts = [keys[keys >> bits == bin] for bin, bits in self._open_bins()] if self.targets else [keys]
        return Scan(least, most, tuple(_coarsened(part, None, 0) for part in parts), windows)

    def advance(self, scan: Scan) -> QuantileSearch:
        fractions = self.fractions
        if fractions is None:
            count = int(scan.tallies[0].counts.sum())
            if not count:
                return QuantileSearch(self.probabilities, np.full(len(self.probabilities), np.nan))
            ranks, fractions = _ranks(count, self.probabilities)
            known = {0: scan.least, count - 1: scan.most}
            for window in scan.windows:
                inside = range(window.below, window.below + len(window.values))
                known |= {rank: window.values[rank - window.below] for rank in ranks if rank in inside}
            targets = [_exact(known[rank]) if rank in known else _locate(scan.tallies[0], rank) for rank in ranks]
        else:
            tallies = dict(zip(self._open_bins(), scan.tallies))
            targets = [_locate(tallies[old[:2]], old.rank) if old.dropped_bits else old for old in self.targets]
        if any(target.dropped_bits for target in targets):
            return QuantileSearch(self.probabilities, None, fractions, tuple(targets))
        found = _flipped(np.array([target.bin for target in targets], dtype=np.int64)).view(np.float64)
        return QuantileSearch(self.probabilities, _interpolated(found.tolist(), fractions))


def quantiles(values: Array, probabilities: Array) -> Array:
    """The same quantiles of values that are all in memory."""
    if not len(values):
        return np.full(len(probabilities), np.nan)
    ranks, fractions = _ranks(len(values), probabilities)
    return _interpolated(list(map(np.sort(values).item, ranks)), fractions)


def _ranks(count: int, probabilities: Array) -> tuple[list[int], list[float]]:
    """The ranks below and then above each quantile, and how far between them it lies."""
    # R counts from 1, which rounds differently, and so decides on which side of a break a value falls.
    positions = [(1 + (count - 1) * probability) - 1 for probability in probabilities.tolist()]
    return [*map(math.floor, positions), *map(math.ceil, positions)], [position % 1 for position in positions]


def _interpolated(values: list[float], fractions: list[float]) -> Array:
    triples = zip(values, values[len(fractions) :], fractions)
    return np.array([below if below == above else (1 - part) * below + part * above for below, above, part in triples])


def _flipped(bits: Array) -> Array:
    """Reverse the order of negative floats' bit patterns, in place. It is its own inverse."""
    np.bitwise_xor(bits, _MAGNITUDE, out=bits, where=bits < 0)
    return bits


def _exact(value: float) -> _Target:
    return _Target(int(_flipped(np.array([value + 0.0]).view(np.int64))[0]), 0, 0)


def _locate(tally: Tally, rank: int) -> _Target:
    ends = tally.counts.cumsum()
    position = int(ends.searchsorted(rank, side="right"))
    return _Target(int(tally.bins[position]), tally.dropped_bits, rank - int(ends[position] - tally.counts[position]))


def _coarsened(keys: Array, counts: Array | None, dropped_bits: int) -> Tally:
    """Tally sorted keys, dropping the fewest low bits that leave few enough bins."""
    differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
    bits = 0
    if np.count_nonzero(differences) >= _MOST_BINS:
        bits = int(np.partition(differences, -_MOST_BINS)[-_MOST_BINS]).bit_length()
    starts = np.flatnonzero(np.concatenate([[len(keys) > 0], differences >= np.uint64(1 << bits)]))
    totals = np.diff(starts, append=len(keys)) if counts is None else np.add.reduceat(counts, starts)
    return Tally(keys[starts] >> bits, totals, dropped_bits + bits)


def _merged(first: Tally, second: Tally) -> Tally:
    if not len(first.bins) or not len(second.bins):
        return first if len(first.bins) else second
    bits = max(first.dropped_bits, second.dropped_bits)
    keys = np.concatenate([tally.bins >> (bits - tally.dropped_bits) for tally in (first, second)])
    order = keys.argsort(kind="stable")
    return _coarsened(keys[order], np.concatenate([first.counts, second.counts])[order], bits)
