"""Tests, intervals and letters for marginal means and their contrasts, adjusted within each family."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import critical_value
from olsformula.inference.effects.adjustments import Adjusted, Comparisons
from olsformula.inference.effects.contrasts import contrasts
from olsformula.inference.effects.letters import compact_letters
from olsformula.inference.effects.means import Marginals


class Adjustment(NamedTuple):
    """What was really done to one family."""

    method: str
    size: int  # as the method counts: means for Tukey, the rank for Scheffé, and otherwise members


class Inferred:
    """`values` and `errors` are on the scale that was asked for. Tests are made on the linear one."""

    def __init__(self, marginals: Marginals) -> None:
        self.marginals = marginals
        combinations = marginals.combinations()
        self.linear_values = combinations.values
        is_unknown = np.isnan(self.linear_values)
        self.linear_errors = np.where(is_unknown, np.nan, combinations.errors)
        df = np.broadcast_to(np.asarray(combinations.df, dtype=float), len(is_unknown))
        self.is_asymptotic = bool(np.isinf(df).all())
        self.df = np.where(is_unknown, np.nan, df)
        with np.errstate(all="ignore"):
            self.statistics = self.linear_values / self.linear_errors
        self.values, self.errors = self.linear_values, self.linear_errors
        if marginals.back_transform:
            self.values, slopes = marginals.back_transform.inverse(self.linear_values)
            self.errors = np.abs(slopes) * self.linear_errors

    def p_values(self) -> tuple[Array, list[Adjustment]]:
        return self._gathered([family.p_values(self.marginals.adjust) for family in self._families])

    def intervals(self) -> tuple[Array, Array, list[Adjustment]]:
        marginals = self.marginals
        adjustments: list[Adjustment] = []
        if marginals.adjust == "none":
            critical = critical_value(marginals.level, np.inf if self.is_asymptotic else self.df)
        else:
            adjusted = [family.critical_values(marginals.adjust, marginals.level) for family in self._families]
            critical, adjustments = self._gathered(adjusted)
        margins = np.where(self.linear_errors == 0, 0.0, critical * self.linear_errors)  # such a member has no test
        lower, upper = self.linear_values - margins, self.linear_values + margins
        if marginals.back_transform:
            lower, upper = marginals.back_transform.interval(self.linear_values, lower, upper)
        return lower, upper, adjustments

    @cached_property
    def _families(self) -> list[Comparisons]:
        return [
            Comparisons(
                self.statistics[members],
                self.df[members],
                correlation=partial(self._correlation, members),
                means=self._compared_means(members),
            )
            for members in self.marginals.families()
        ]

    def _correlation(self, members: slice) -> Array:
        errors = self.linear_errors[members]
        with np.errstate(all="ignore"):
            standardised = np.nan_to_num(self.marginals.rows[members] / errors[:, np.newaxis], posinf=0, neginf=0)
        return self.marginals.estimates.combinations(standardised).covariance()

    def _compared_means(self, members: slice) -> int | None:
        """Only those with a difference that can be estimated."""
        if self.marginals.pairs is None:
            return None
        return len(np.unique(self.marginals.pairs[members][~np.isnan(self.linear_values[members])]))

    def _gathered(self, results: list[Adjusted]) -> tuple[Array, list[Adjustment]]:
        """The values of all families in one array, and the adjustment of each family that had one."""
        adjustments = []
        for family, (values, method) in zip(self._families, results):
            if self.marginals.adjust == "tukey" and family.means and len(values) > 1:
                adjustments.append(Adjustment("tukey", family.means))
            elif method == "scheffe":
                adjustments.append(Adjustment(method, family.dimension))
            elif method != "none":
                adjustments.append(Adjustment(method, family.size))
        return np.concatenate([result.values for result in results]), adjustments


def sorted_by_value(means: Marginals) -> Marginals:
    """Ascending within each family, with those that cannot be estimated last."""
    values = Inferred(means).values
    order = np.concatenate([family.start + np.argsort(values[family], kind="stable") for family in means.families()])
    labels = [means.labels[row] for row in order]
    pairs = None if means.pairs is None else means.pairs[order]
    return replace(means, rows=means.rows[order], offsets=means.offsets[order], labels=labels, pairs=pairs)


def group_letters(means: Marginals, adjust: str, alpha: float, symbols: str) -> tuple[list[str], list[Adjustment]]:
    """Two means of a family share a symbol unless their difference is significant."""
    differences = replace(contrasts(means, "pairwise"), adjust=adjust)
    p_values, adjustments = Inferred(differences).p_values()
    assert differences.pairs is not None
    significant = differences.pairs[p_values < alpha]
    is_known = ~np.isnan(means.combinations().values)
    letters = [""] * len(is_known)
    for family in means.families():
        size = family.stop - family.start
        in_family = (family.start <= significant[:, 0]) & (significant[:, 0] < family.stop)
        first, second = significant[in_family].T - family.start
        differs = np.zeros((size, size), dtype=bool)
        differs[first, second] = differs[second, first] = True
        known = np.flatnonzero(is_known[family])
        for row, text in zip(known, compact_letters(differs[np.ix_(known, known)], symbols)):
            letters[family.start + row] = text
    return letters, adjustments
