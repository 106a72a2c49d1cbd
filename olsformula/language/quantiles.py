"""Exact quantiles (R's type 7) of values that come in blocks, from partial results of bounded size.

Of n sorted values x[0], ..., x[n - 1], the quantile p lies at h = (n - 1) p, and is interpolated between
x[floor(h)] and x[ceil(h)]. So the task is to find the values of a few ranks without holding all the values.

Each float has an integer key, and the keys are in the same order. A pass tallies the keys, and drops low bits until
few enough distinct ones remain. That puts each wanted rank into one narrow bin, and the next pass tallies that bin
alone. When no bits were dropped, the bin is the value.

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
_ALL_BUT_THE_SIGN = np.int64(0x7FFF_FFFF_FFFF_FFFF)


class Tally(NamedTuple):
    """How many keys lie in each bin. A bin is a key without its `dropped_bits` lowest bits."""

    bins: Array
    counts: Array
    dropped_bits: int


class Window(NamedTuple):
    """All the values strictly between `low` and `high`, in order, and how many of the `total` lie below them."""

    probability: float
    reach: int  # how many values are kept on each side of the quantile
    total: int
    values: Array
    below: int = 0
    low: float = -math.inf
    high: float = math.inf

    def between(self, low: float, high: float) -> Window:
        start, stop = int(self.values.searchsorted(low, "right")), int(self.values.searchsorted(high))
        return self._replace(values=self.values[start:stop].copy(), below=self.below + start, low=low, high=high)

    def trimmed(self) -> Window:
        """Only the values within reach of the quantile of the rows so far."""
        count = len(self.values)
        middle = min(max(int(self.probability * self.total) - self.below, 0), count)
        low = self.values[middle - self.reach] if middle >= self.reach else self.low
        high = self.values[middle + self.reach] if middle + self.reach < count else self.high
        return self.between(low, high)

    def merge(self, other: Window) -> Window:
        low, high = max(self.low, other.low), min(self.high, other.high)
        first, second = self.between(low, high), other.between(low, high)
        values = np.sort(np.concatenate([first.values, second.values]))
        merged = first._replace(total=first.total + second.total, values=values, below=first.below + second.below)
        return merged.trimmed()


class Scan(NamedTuple):
    """The partial result of one pass: the extremes, a tally for each bin that is searched, and the windows."""

    least: float
    most: float
    tallies: tuple[Tally, ...]
    windows: tuple[Window, ...]

    def merge(self, other: Scan) -> Scan:
        return Scan(
            least=min(self.least, other.least),
            most=max(self.most, other.most),
            tallies=tuple(map(_merged, self.tallies, other.tallies)),
            windows=tuple(map(Window.merge, self.windows, other.windows)),
        )


class _Target(NamedTuple):
    """Where the value of one wanted rank is known to lie."""

    bin: int
    dropped_bits: int
    rank: int  # within the bin

    @property
    def is_found(self) -> bool:
        return self.dropped_bits == 0


@dataclass(frozen=True)
class QuantileSearch:
    """Repeat `advance` on the merged `scan` of every block until there is a `result`."""

    probabilities: Array
    result: Array | None = None
    fractions: list[float] | None = None
    targets: tuple[_Target, ...] = ()

    def _open_bins(self) -> list[tuple[int, int]]:
        """Each bin that must be searched further, with its number of dropped bits."""
        bins = [(target.bin, target.dropped_bits) for target in self.targets if not target.is_found]
        return list(dict.fromkeys(bins))

    def scan(self, values: Array) -> Scan:
        """One block's share of the next pass."""
        ordered = np.sort(values)
        ordered += 0.0  # minus zero would be a bin of its own
        least, most = (ordered[0], ordered[-1]) if len(ordered) else (math.inf, -math.inf)
        is_first_pass = not self.targets
        windows = self._windows(ordered) if is_first_pass else ()
        keys = ordered.view(np.int64)
        _flip_negatives(keys)
        searched = [keys] if is_first_pass else [keys[keys >> bits == bin] for bin, bits in self._open_bins()]
        return Scan(least, most, tallies=tuple(map(_tally, searched)), windows=windows)

    def _windows(self, ordered: Array) -> tuple[Window, ...]:
        inner = [probability for probability in self.probabilities.tolist() if 0 < probability < 1]
        return tuple(
            Window(probability, reach=_MOST_BINS // len(inner), total=len(ordered), values=ordered).trimmed()
            for probability in inner
        )

    def advance(self, scan: Scan) -> QuantileSearch:
        """The search as it stands after a pass over all blocks."""
        fractions = self.fractions
        if fractions is None:
            count = int(scan.tallies[0].counts.sum())
            if not count:
                return QuantileSearch(self.probabilities, result=np.full(len(self.probabilities), np.nan))
            ranks, fractions = _ranks(count, self.probabilities)
            targets = _first_targets(scan, ranks, count)
        else:
            tallies = dict(zip(self._open_bins(), scan.tallies))
            targets = [
                target if target.is_found else _locate(tallies[target.bin, target.dropped_bits], target.rank)
                for target in self.targets
            ]
        if not all(target.is_found for target in targets):
            return QuantileSearch(self.probabilities, fractions=fractions, targets=tuple(targets))
        keys = np.array([target.bin for target in targets], dtype=np.int64)
        _flip_negatives(keys)
        return QuantileSearch(self.probabilities, result=_interpolated(keys.view(np.float64).tolist(), fractions))


def _first_targets(scan: Scan, ranks: list[int], count: int) -> list[_Target]:
    """The extremes and the ranks inside a window are known exactly. The others are known to their bin."""
    known = {0: scan.least, count - 1: scan.most}
    for window in scan.windows:
        inside = range(window.below, window.below + len(window.values))
        known |= {rank: window.values[rank - window.below] for rank in ranks if rank in inside}
    return [_exact(known[rank]) if rank in known else _locate(scan.tallies[0], rank) for rank in ranks]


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
    """`values` has the value below each quantile, and then the value above each."""
    count = len(fractions)
    triples = zip(values[:count], values[count:], fractions)
    return np.array([below if below == above else (1 - part) * below + part * above for below, above, part in triples])


def _flip_negatives(bits: Array) -> None:
    """Turn floats' bit patterns into keys, or back. As integers, the patterns of negative floats run backwards."""
    np.bitwise_xor(bits, _ALL_BUT_THE_SIGN, out=bits, where=bits < 0)


def _exact(value: float) -> _Target:
    key = np.array([value + 0.0]).view(np.int64)
    _flip_negatives(key)
    return _Target(bin=int(key[0]), dropped_bits=0, rank=0)


def _locate(tally: Tally, rank: int) -> _Target:
    """The bin that holds this rank."""
    ends = tally.counts.cumsum()
    position = int(ends.searchsorted(rank, side="right"))
    before = int(ends[position] - tally.counts[position])
    return _Target(bin=int(tally.bins[position]), dropped_bits=tally.dropped_bits, rank=rank - before)


def _tally(keys: Array, counts: Array | None = None, dropped_bits: int = 0) -> Tally:
    """Tally sorted keys, dropping the fewest low bits that leave few enough bins."""
    # Two neighbours fall into one bin once the highest bit in which they differ is dropped.
    differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
    bits = 0
    if np.count_nonzero(differences) >= _MOST_BINS:
        bits = int(np.partition(differences, -_MOST_BINS)[-_MOST_BINS]).bit_length()
    is_in_new_bin = differences >= np.uint64(1 << bits)
    starts = np.flatnonzero(np.concatenate([[len(keys) > 0], is_in_new_bin]))  # the first key, if any, starts one too
    totals = np.diff(starts, append=len(keys)) if counts is None else np.add.reduceat(counts, starts)
    return Tally(keys[starts] >> bits, totals, dropped_bits + bits)


def _merged(first: Tally, second: Tally) -> Tally:
    if not len(first.bins) or not len(second.bins):
        return first if len(first.bins) else second
    bits = max(first.dropped_bits, second.dropped_bits)
    keys = np.concatenate([tally.bins >> (bits - tally.dropped_bits) for tally in (first, second)])
    order = keys.argsort(kind="stable")
    return _tally(keys[order], counts=np.concatenate([first.counts, second.counts])[order], dropped_bits=bits)
