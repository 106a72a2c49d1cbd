"""P-values and intervals that allow for a whole family of two-sided tests, by the methods and names of emmeans."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.distributions import checked_level, t_quantile, two_sided_p
from olsformula.errors import choose
from olsformula.inference.effects.largest_t import LargestT
from olsformula.inference.effects.multivariate_t import largest_of_correlated
from olsformula.inference.effects.studentized_range import largest_of_pairs

_STEPWISE = ("holm", "hochberg", "fdr", "BH", "BY")  # these have no intervals of their own
METHODS = ("none", "tukey", "dunnett", "mvt", "bonferroni", "sidak", "scheffe", *_STEPWISE)


class Adjusted(NamedTuple):
    values: Array  # one for each member of the family, NaN where it has no test
    method: str  # the one really used


def checked_method(adjust: object) -> str:
    """The one of `METHODS` that the user's word names."""
    return choose("adjust", adjust, METHODS)


@dataclass(frozen=True)
class Comparisons:
    """Tests that are adjusted together. A member whose statistic is NaN does not count."""

    statistics: Array  # t ratios
    df: Array  # of each; infinite for a z ratio
    correlation: Callable[[], Array] | None = None  # of all members, for the multivariate t and Scheffé's rank
    means: int | None = None  # if the members that count are all the pairs of so many means

    @property
    def size(self) -> int:
        return int(self._counted.sum())

    def p_values(self, adjust: str) -> Adjusted:
        method = self._applicable(adjust)
        statistics, df = self.statistics[self._counted], self.df[self._counted]
        if method in ("tukey", "mvt"):
            adjusted = self._largest(method).tail(statistics, df)
        elif method == "scheffe":
            adjusted = _scheffe_tail(statistics, self.dimension, df)
        else:
            adjusted = _adjusted_p_values(two_sided_p(statistics, df), method)
        return Adjusted(self._for_all_members(adjusted), method)

    def critical_values(self, adjust: str, level: float) -> Adjusted:
        """The multiples of the standard errors that give intervals which cover all at once."""
        method, level = self._applicable(adjust), checked_level(level)
        if method in _STEPWISE:
            method = "bonferroni"
        df, positions = np.unique(self.df[self._counted], return_inverse=True)
        if method in ("tukey", "mvt"):
            critical = self._largest(method).critical_values(level, df)
        elif method == "scheffe":
            critical = np.array([_scheffe_critical_value(level, self.dimension, each) for each in df])
        else:
            critical = t_quantile(_error_rate_of_each(level, self.size, method) / 2, df)
        return Adjusted(self._for_all_members(critical[positions]), method)

    @cached_property
    def dimension(self) -> int:
        """Scheffé's: the number of linearly independent members."""
        if self.means is not None:
            return self.means - 1
        return int(np.linalg.matrix_rank(self._counted_correlation(), tol=1e-9, hermitian=True))

    @cached_property
    def _counted(self) -> Array:
        counted: Array = ~np.isnan(self.statistics) & (self.df > 0)
        return counted

    def _counted_correlation(self) -> Array:
        assert self.correlation is not None
        return np.asarray(self.correlation()[np.ix_(self._counted, self._counted)])

    def _for_all_members(self, values: Array) -> Array:
        spread = np.full(len(self.statistics), np.nan)
        spread[self._counted] = values
        return spread

    def _applicable(self, adjust: str) -> str:
        """The method that was asked for, or the one that takes its place in this family."""
        method = checked_method(adjust)
        if self.size == 0:
            return "none"
        if method == "scheffe" and self.dimension > 1:
            return method
        if self.size == 1:
            return "none"
        if method == "tukey" and self.means is None:
            return "sidak"
        return "mvt" if method == "dunnett" else method

    def _largest(self, method: str) -> LargestT:
        if method == "tukey" and self.means is not None:
            return largest_of_pairs(self.means)
        return largest_of_correlated(self._counted_correlation())


def _adjusted_p_values(p_values: Array, method: str) -> Array:
    """By the methods that need nothing but the p-values."""
    if method == "none":
        return p_values
    if method == "bonferroni":
        return np.asarray(np.minimum(1, len(p_values) * p_values))
    if method == "sidak":
        with np.errstate(divide="ignore"):
            return np.asarray(-np.expm1(len(p_values) * np.log1p(-p_values)))
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.minimum(1, _stepwise(p_values[order], method))
    return adjusted


def _stepwise(ascending: Array, method: str) -> Array:
    count = len(ascending)
    ranks = np.arange(1, count + 1)
    multiples = count + 1 - ranks if method in ("holm", "hochberg") else count / ranks
    scaled = ascending * multiples
    if method == "BY":
        scaled *= np.sum(1 / ranks)
    if method == "holm":  # it steps down from the smallest; the others step up from the largest
        return np.maximum.accumulate(scaled)
    return np.minimum.accumulate(scaled[::-1])[::-1]


def _error_rate_of_each(level: float, count: int, method: str) -> float:
    if method == "bonferroni":
        return (1 - level) / count
    if method == "sidak":
        return -math.expm1(math.log(level) / count)
    return 1 - level


def _scheffe_tail(statistics: Array, dimension: int, df: Array) -> Array:
    f_tails = scipy.special.fdtrc(dimension, df, statistics**2 / dimension)
    return np.where(np.isinf(df), scipy.special.chdtrc(dimension, statistics**2), f_tails)


def _scheffe_critical_value(level: float, dimension: int, df: float) -> float:
    if math.isinf(df):
        return math.sqrt(scipy.special.chdtri(dimension, 1 - level))
    return math.sqrt(dimension * scipy.special.fdtri(dimension, df, level))
