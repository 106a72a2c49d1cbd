"""Functions of the whole sample: means, spreads, quantiles and `scale`."""

from __future__ import annotations

import operator
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array, add_each
from olsformula.errors import DataError
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import Matrix, Value, flag, is_logical, logical, numbers, scalar


class Moments(NamedTuple):
    """What merges of the values present, and the count of those missing."""

    absent: int
    present: int
    total: float
    squares: float  # about the mean
    least: float
    most: float

    @staticmethod
    def of(values: Array) -> Moments:
        gaps = np.isnan(values)
        absent = int(np.count_nonzero(gaps))
        present = values[~gaps] if absent else values
        if not len(present):
            return Moments(absent, 0, 0.0, 0.0, np.inf, -np.inf)
        total = present.sum()
        deviations = present - total / len(present)
        return Moments(absent, len(present), total, deviations @ deviations, present.min(), present.max())

    @property
    def mean(self) -> float:
        return self.total / self.present if self.present else np.nan

    @property
    def variance(self) -> float:
        return self.squares / (self.present - 1) if self.present > 1 else np.nan

    def merge(self, other: Moments) -> Moments:
        present = self.present + other.present
        between = (
            (self.mean - other.mean) ** 2 * self.present * other.present / present
            if self.present and other.present
            else 0
        )
        return Moments(
            self.absent + other.absent,
            present,
            self.total + other.total,
            self.squares + other.squares + between,
            min(self.least, other.least),
            max(self.most, other.most),
        )


def moments(sample: Sample, values: Array, na_rm: Value | bool = True) -> Moments:
    learned: Moments = sample.learn(lambda: Moments.of(values), Moments.merge)
    if learned.absent and not flag(na_rm, "na.rm"):
        raise DataError("the result is missing, because some values are. Add na.rm = TRUE")
    return learned


def _joined(*values: Value) -> Array:
    if not values:
        raise DataError("the argument 'x' is missing")
    arrays = [value.columns.ravel() if isinstance(value, Matrix) else numbers(value) for value in values]
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


@function("mean", "np.mean", summary=True)
def mean(sample: Sample, x: Value, *, na_rm: Value | bool = False) -> Value:
    return np.array([moments(sample, _joined(x), na_rm).mean])


@function("sum", "np.sum", summary=True)
def total(sample: Sample, x: Value, *, na_rm: Value | bool = False) -> Value:
    return np.array([moments(sample, _joined(x), na_rm).total])


@function("var", summary=True)
def variance(sample: Sample, x: Value, *, na_rm: Value | bool = False) -> Value:
    return np.array([moments(sample, numbers(x), na_rm).variance])


@function("sd", summary=True)
def standard_deviation(sample: Sample, x: Value, na_rm: Value | bool = False) -> Value:
    return np.sqrt([moments(sample, numbers(x), na_rm).variance])


@function("np.std", summary=True)
def numpy_standard_deviation(sample: Sample, x: Value, *, ddof: Value | int = 0) -> Value:
    learned = moments(sample, numbers(x))
    return np.sqrt(np.divide([learned.squares], learned.present - scalar(ddof, "ddof")))


@function("range", summary=True)
def value_range(sample: Sample, *values: Value, na_rm: Value | bool = False) -> Array:
    learned = moments(sample, _joined(*values), na_rm)
    return np.array([learned.least, learned.most])


@function("min", "np.min", summary=True)
def minimum(sample: Sample, *values: Value, na_rm: Value | bool = False) -> Value:
    return value_range(sample, *values, na_rm=na_rm)[:1]


@function("max", "np.max", summary=True)
def maximum(sample: Sample, *values: Value, na_rm: Value | bool = False) -> Value:
    return value_range(sample, *values, na_rm=na_rm)[1:]


@function("any", summary=True)
def any_true(sample: Sample, x: Value, *, na_rm: Value | bool = False) -> Value:
    return logical(np.array([moments(sample, numbers(x), na_rm).most > 0]))


@function("all", summary=True)
def all_true(sample: Sample, x: Value, *, na_rm: Value | bool = False) -> Value:
    return logical(np.array([moments(sample, numbers(x), na_rm).least > 0]))


@function("length", "NROW", "len", summary=True)
def length(sample: Sample, x: Value) -> Value:
    return np.array([float(sample.learn(lambda: len(x), operator.add))])


@function("weighted.mean", summary=True)
def weighted_mean(sample: Sample, x: Value, w: Value, *, na_rm: Value | bool = False) -> Value:
    values, weights = numbers(x), numbers(w)
    if len(values) != len(weights):
        raise DataError("x and w differ in length")
    kept = ~np.isnan(values) if flag(na_rm, "na.rm") else slice(None)
    weighted, weight = sample.learn(lambda: (values[kept] @ weights[kept], weights[kept].sum()), add_each)
    return np.array([weighted / weight])


@function("quantile", "np.quantile", summary=True)
def quantile(
    sample: Sample, x: Value, probs: Value | None = None, na_rm: Value | bool = False, names: Value | None = None
) -> Array:
    probabilities = np.linspace(0, 1, 5) if probs is None else numbers(probs)
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise DataError("probs must lie between 0 and 1")
    moments(sample, numbers(x), na_rm)
    return sample.quantiles(numbers(x), probabilities)


@function("median", "np.median", summary=True)
def median(sample: Sample, x: Value, na_rm: Value | bool = False) -> Array:
    return quantile(sample, x, np.array([0.5]), na_rm)


@function("IQR", summary=True)
def interquartile_range(sample: Sample, x: Value, na_rm: Value | bool = False) -> Value:
    return np.diff(quantile(sample, x, np.array([0.25, 0.75]), na_rm))


@function("mad", summary=True)
def median_absolute_deviation(sample: Sample, x: Value, *, na_rm: Value | bool = False) -> Value:
    return 1.4826 * median(sample, np.abs(numbers(x) - median(sample, x, na_rm)), na_rm)


@function("scale", "standardize")
def scale(sample: Sample, x: Value, center: Value | bool = True, scale: Value | bool = True) -> Value:
    matrix = x if isinstance(x, Matrix) else Matrix(numbers(x)[np.newaxis])
    learned = [moments(sample, column) for column in matrix.columns]

    def setting(given: Value | bool, argument: str, if_true: list[float], if_false: float) -> Array:
        if isinstance(given, bool) or is_logical(given):
            return np.array(if_true if flag(given, argument) else [if_false] * len(learned))
        if len(given) != len(learned):
            raise DataError(f"{argument} needs one number for each column")
        return numbers(given)

    centres = setting(center, "center", [each.mean for each in learned], 0.0)
    squares = [each.squares + each.present * (each.mean - centre) ** 2 for each, centre in zip(learned, centres)]
    spreads = setting(scale, "scale", [np.sqrt(s / max(1, each.present - 1)) for s, each in zip(squares, learned)], 1.0)
    if (spreads == 0).any():
        raise DataError("a constant cannot be scaled. Leave it out")
    return Matrix((matrix.columns - centres[:, np.newaxis]) / spreads[:, np.newaxis], matrix.names)


@function("center")
def centred(sample: Sample, x: Value) -> Value:
    return scale(sample, x, True, False)
