"""Exact quantiles (R's type 7) of values that come in blocks, from partial results of bounded size.

Floats map to integers in the same order. A pass tallies those integers, and drops low bits until few
enough distinct ones remain. That puts each wanted rank into one narrow bin, and the next pass tallies
that bin alone. When no bits were dropped, the bin is the value.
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


class Scan(NamedTuple):
    """The partial result of one pass: the extremes, and a tally for each bin that is searched."""

    least: float
    most: float
    tallies: tuple[Tally, ...]

    def merge(self, other: Scan) -> Scan:
        tallies = tuple(_merged(a, b) for a, b in zip(self.tallies, other.tallies))
        return Scan(min(self.least, other.least), max(self.most, other.most), tallies)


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
        keys = _flipped((values + 0.0).view(np.int64))
        parts = [keys[keys >> bits == bin] for bin, bits in self._open_bins()] if self.targets else [keys]
        tallies = tuple(_coarsened(np.sort(part), None, 0) for part in parts)
        return Scan(values.min(initial=np.inf), values.max(initial=-np.inf), tallies)

    def advance(self, scan: Scan) -> QuantileSearch:
        fractions = self.fractions
        if fractions is None:
            count = int(scan.tallies[0].counts.sum())
            if not count:
                return QuantileSearch(self.probabilities, np.full(len(self.probabilities), np.nan))
            ranks, fractions = _ranks(count, self.probabilities)
            known = {0: scan.least, count - 1: scan.most}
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
    positions = [(count - 1) * probability for probability in probabilities.tolist()]
    return [*map(math.floor, positions), *map(math.ceil, positions)], [position % 1 for position in positions]


def _interpolated(values: list[float], fractions: list[float]) -> Array:
    triples = zip(values, values[len(fractions) :], fractions)
    return np.array([below if below == above else (1 - part) * below + part * above for below, above, part in triples])


def _flipped(bits: Array) -> Array:
    """Reverse the order of negative floats' bit patterns. It is its own inverse."""
    flipped: Array = bits ^ ((bits >> 63) & _MAGNITUDE)
    return flipped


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
