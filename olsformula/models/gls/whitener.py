"""The parameters of a `gls`'s errors, and the whitening that they imply.

The errors have the covariance sigma^2 D C D, where the diagonal D holds the standard deviations that the variance
functions give, and C is a correlation matrix or one that the user knows. To whiten the rows is to divide them by D
and then multiply them by a root of the inverse of C.

The search works on free parameters, which can be any real numbers. The correlation's comes first, unless it is
fixed, and is the logit of its place in its range. Those of each variance function follow.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.frame import ModelFrame
from olsformula.errors import DataError, ModelError
from olsformula.models.gls.correlations import CORRELATION_STRUCTURES, Correlation
from olsformula.models.gls.groups import grouping
from olsformula.models.gls.structures import ErrorStructure, Structure
from olsformula.models.gls.variances import VARIANCE_FUNCTIONS, ByStratum, Exponential, Variance

_MOST_PARAMETERS = 200
_LARGEST_LOG_SCALE = 100  # of a row, so that no trial of the search overflows
_ASYMMETRY = 1e-10  # of a known covariance, as a share of its largest entry


class Estimated(NamedTuple):
    """One structure with its estimates, under nlme's names."""

    structure: Structure
    values: dict[str, float]
    free_count: int


class _Centring(NamedTuple):
    """A covariate's means in the strata of a varIdent, which the search does not see."""

    sloped: Variance
    by_stratum: Variance
    slope_of_stratum: Array
    means: Array


def _centre_covariates(variances: list[Variance]) -> list[_Centring]:
    """Centre each covariate within the strata of the first varIdent that can take up the difference."""
    by_strata = [variance for variance in variances if isinstance(variance, ByStratum)]
    centrings = []
    for sloped in variances:
        if not isinstance(sloped, Exponential):
            continue
        for by_stratum in by_strata:
            if centred := sloped.centre_within(by_stratum.strata):
                centrings.append(_Centring(sloped, by_stratum, *centred))
                break
    return centrings


class Whitener:
    """Whitens rows, which run along the last axis, at any free parameters."""

    def __init__(self, errors: ErrorStructure, data: ModelData, fitted: Array) -> None:
        frame = data.sample
        self.structure = errors.correlation
        self.correlation: Correlation | None = None
        self.order = np.arange(frame.size)
        self.estimates_correlation = False
        if self.structure:
            self.correlation = CORRELATION_STRUCTURES[self.structure.name](self.structure, frame)
            self.order = self.correlation.order
            self.class_sizes = np.bincount(self.correlation.classes)
            self.estimates_correlation = not self.structure.is_fixed
        order = self._order_of_strata(frame) if errors.variances else self.order
        self.variances = [VARIANCE_FUNCTIONS[each.name](each, frame, order, fitted) for each in errors.variances]
        self._centrings = _centre_covariates(self.variances)
        self.known_root = None if errors.known is None else _cholesky(errors.known, data)
        self.correlation_count = int(self.estimates_correlation)
        self.free_count = self.correlation_count + sum(variance.free_count for variance in self.variances)
        if self.free_count > _MOST_PARAMETERS:
            raise ModelError(
                f"the variance function has {self.free_count:,} parameters, but the limit is {_MOST_PARAMETERS}"
            )

    def _order_of_strata(self, frame: ModelFrame) -> Array:
        """As in nlme, strata count as they appear once the rows are sorted by group, though not by time."""
        if self.structure and self.structure.covariate:
            return grouping(frame, self.structure.groups).codes.argsort(kind="stable")
        return self.order

    def correlation_at(self, free: Array) -> float:
        """The correlation's parameter, on its own scale."""
        assert self.correlation and self.structure
        lowest = self.correlation.lowest
        if self.estimates_correlation:
            return lowest + (1 - lowest) / (1 + math.exp(-free[0]))
        fixed = self.structure.value or 0.0
        if fixed <= lowest < 0:
            raise ModelError(f"with groups this large, the correlation must be above {lowest:.3g}")
        return fixed

    def _by_variance(self, free: Array) -> Iterator[tuple[Variance, Array]]:
        """Each variance function, with its own free parameters."""
        start = self.correlation_count
        for variance in self.variances:
            yield variance, free[start : start + variance.free_count]
            start += variance.free_count

    def start(self) -> Array:
        """The free parameters at the values that the structures were given, or else at 0."""
        own = np.zeros(self.correlation_count)
        if self.estimates_correlation and self.correlation and self.structure and self.structure.value is not None:
            share = (self.structure.value - self.correlation.lowest) / (1 - self.correlation.lowest)
            own[0] = scipy.special.logit(max(share, 1e-3))
        return np.concatenate([own, *(variance.start() for variance in self.variances)])

    def ordered(self, rows: Array) -> Array:
        """The rows in `order`. They are not copied if they are in it already."""
        return rows[:, self.order] if (np.diff(self.order) < 0).any() else rows

    def log_deviations(self, free: Array) -> Array:
        """The log of D's diagonal, less `log_origin`, in the order of the data."""
        parts = (variance.log_deviations(own) for variance, own in self._by_variance(free))
        return sum(parts, np.zeros(len(self.order)))

    def _taken_up(self, free: Array) -> Iterator[tuple[Variance, Array]]:
        """For each centred covariate, its varIdent, and what that has gained in each stratum's log deviation."""
        own = dict(self._by_variance(free))
        for sloped, by_stratum, slope_of_stratum, means in self._centrings:
            yield by_stratum, sloped.parameters(own[sloped])[slope_of_stratum] * means

    def log_origin(self, free: Array) -> float:
        """What centring has taken from every row's log deviation."""
        overall = sum(variance.log_origin(own) for variance, own in self._by_variance(free))
        return overall + sum(float(gains[0]) for _, gains in self._taken_up(free))

    def scaled(self, free: Array, rows: Array) -> Array:
        """The rows over D, rescaled to a geometric mean of 1. The rows are in `order`, here and below."""
        if not self.variances:
            return rows
        logs = self.log_deviations(free)[self.order]
        log_scales = np.clip(logs.mean() - logs, -_LARGEST_LOG_SCALE, _LARGEST_LOG_SCALE)
        return np.asarray(rows * np.exp(log_scales))

    def precision_times(self, free: Array, rows: Array) -> Array:
        """The rows times the inverse of C."""
        if self.known_root is not None:
            return np.asarray(scipy.linalg.cho_solve((self.known_root, True), rows.T, check_finite=False).T)
        return self.correlation.precision_times(self.correlation_at(free), rows) if self.correlation else rows

    def prepared(self, free: Array, rows: Array, *, compress: bool = False) -> tuple[Array, ...]:
        """The rows, whitened as far as they can be without the correlation's parameter. `whitened` finishes."""
        rows = self.scaled(free, rows)
        if self.known_root is not None:
            rows = scipy.linalg.solve_triangular(self.known_root, rows.T, lower=True, check_finite=False).T
        if not self.correlation:
            return (rows,)
        if compress:
            return self.correlation.compressed(rows)
        return rows, self.correlation.companions(rows), self.correlation.classes

    def whitened(self, free: Array, prepared: tuple[Array, ...]) -> Array:
        return self.correlation.whitened(self.correlation_at(free), *prepared) if self.correlation else prepared[0]

    def log_determinant(self, free: Array) -> float:
        """log |C|."""
        if self.correlation:
            _, _, by_class = self.correlation.mixing_weights(self.correlation_at(free))
            return float(self.class_sizes @ by_class)
        return 0.0 if self.known_root is None else 2 * float(np.log(self.known_root.diagonal()).sum())

    def estimated(self, free: Array) -> tuple[Estimated, ...]:
        found = []
        if self.structure and self.correlation:
            values = {self.correlation.parameter_name: self.correlation_at(free)}
            found.append(Estimated(self.structure, values, self.correlation_count))
        uncentred = dict(self._by_variance(free))
        for by_stratum, gains in self._taken_up(free):
            uncentred[by_stratum] = uncentred[by_stratum] - (gains[1:] - gains[0])
        for variance, own in uncentred.items():
            found.append(Estimated(variance.structure, variance.by_name(own), variance.free_count))
        return tuple(found)


def _cholesky(known: Array, data: ModelData) -> Array:
    """The lower Cholesky factor of the user's covariance matrix, for the rows that are used."""
    frame = data.sample
    if known.shape == (frame.table.size, frame.table.size) and frame.kept is not None:
        known = known[np.ix_(frame.kept, frame.kept)]
    if known.shape != (frame.size, frame.size):
        raise DataError(
            f"the covariance matrix has the shape {known.shape}, but the data have {frame.table.size:,} rows"
        )
    if np.isfinite(known).all() and np.abs(known - known.T).max() <= _ASYMMETRY * np.abs(known).max():
        with suppress(np.linalg.LinAlgError):
            return np.linalg.cholesky(known)
    raise DataError("the covariance matrix must be finite, symmetric and positive definite")
