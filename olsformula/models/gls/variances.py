"""The variance functions of `gls`.

In each, row i of stratum s has the standard deviation sigma_i, where

    log sigma_i = log sigma + theta_s c_i.

The covariate c is log |x| for varPower and varFixed, x for varExp, and 1 for varIdent. So that neither the units nor
the origin of x make the search harder, it sees, with m the mean of c,

    theta_s c_i = theta_1 m + theta_1 (c_i - m) + (theta_s - theta_1) c_i.

The first term goes into sigma. The free parameters are theta_1 times the spread of c, and each theta_s - theta_1 times
the root mean square of c.

Beside a varIdent whose strata each have one theta, the origin of c does not change the model either. The search then
sees c less its mean in each of those strata, and varIdent's free parameters take up the difference.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.errors import DataError
from olsformula.language.values import numbers
from olsformula.models.gls.groups import grouping
from olsformula.models.gls.structures import Structure

_LEAST_SPREAD_WITHIN = 1e-6  # of a covariate's whole spread, so that rounding is never taken for a unit


class Variance(ABC):
    """Strata are numbered as they first appear when rows are taken in `order`, as in nlme."""

    parameter_name: ClassVar[str]  # nlme's, where there are no strata

    def __init__(self, structure: Structure, frame: ModelFrame, order: Array, fitted: Array) -> None:
        self.structure = structure
        strata = grouping(frame, structure.groups)
        _, first_rows = np.unique(strata.codes[order], return_index=True)
        codes_by_appearance = first_rows.argsort()
        self.labels = [strata.levels[code] for code in codes_by_appearance.tolist()]
        self.strata = codes_by_appearance.argsort()[strata.codes]
        if structure.covariate is None:
            self.covariate = np.ones(frame.size)
        elif structure.uses_fitted:
            self.covariate = self._transformed(fitted)
        else:
            self.covariate = self._transformed(numbers(frame.value(structure.covariate.text)))
        self.unit = float(self.covariate.std()) or 1.0

    def _transformed(self, x: Array) -> Array:
        """The covariate c, from the variable that the formula names."""
        return x

    @property
    @abstractmethod
    def free_count(self) -> int:
        """The number of parameters that are estimated."""

    @abstractmethod
    def parameters(self, free: Array) -> Array:
        """Each stratum's theta."""

    def by_name(self, free: Array) -> dict[str, float]:
        """The parameters as nlme shows them."""
        labels = self.labels if self.structure.groups else [self.parameter_name]
        return dict(zip(labels, self.parameters(free).tolist()))

    def start(self) -> Array:
        return np.full(self.free_count, (self.structure.value or 0.0) * self.unit)

    def log_origin(self, free: Array) -> float:
        """What `log_deviations` leaves out of every row."""
        return 0.0

    def log_deviations(self, free: Array) -> Array:
        """Each row's theta_s c_i, less `log_origin`. Here c is 1."""
        return np.asarray(self.parameters(free)[self.strata])

    def _sums(self, by_row: Array) -> Array:
        return np.bincount(self.strata, weights=by_row, minlength=len(self.labels))

    def gradient(self, by_row: Array) -> Array:
        """From derivatives by each row's log deviation to those by the free parameters, which are the last strata's."""
        return self._sums(by_row)[len(self.labels) - self.free_count :]

    def information(self) -> Array:
        """The expected information on each free parameter, if the others but sigma were known."""
        counts = self.gradient(np.ones(len(self.strata)))
        return np.asarray(2 * (counts - counts**2 / len(self.strata)))


class Exponential(Variance):
    """The standard deviation is proportional to exp(theta x)."""

    parameter_name = "expon"

    def __init__(self, structure: Structure, frame: ModelFrame, order: Array, fitted: Array) -> None:
        super().__init__(structure, frame, order, fitted)
        self._measure()

    def centre_within(self, strata: Array) -> tuple[Array, Array] | None:
        """Centre c within a varIdent's strata, if each of them lies within one stratum of this function.

        Returns that enclosing stratum for each, and the means that were subtracted. None if they are not nested.
        """
        enclosing = np.zeros(strata.max() + 1, dtype=int)
        enclosing[strata] = self.strata
        if (enclosing[strata] != self.strata).any():
            return None
        means = np.bincount(strata, weights=self.covariate) / np.bincount(strata)
        self.covariate = self.covariate - means[strata]
        self.unit = max(float(self.covariate.std()), _LEAST_SPREAD_WITHIN * self.unit)
        self._measure()
        return enclosing, means

    def _measure(self) -> None:
        self._mean = float(self.covariate.mean())
        self._standardised = (self.covariate - self._mean) / self.unit
        self._root_mean_square = math.hypot(self._mean, self.unit)

    @property
    def free_count(self) -> int:
        return 0 if self.structure.is_fixed else len(self.labels)

    def start(self) -> Array:
        start = super().start()
        start[1:] = 0
        return start

    def _differences(self, free: Array) -> Array:
        """Each stratum's theta, less the first's."""
        return np.append(0.0, free[1:] / self._root_mean_square)

    def parameters(self, free: Array) -> Array:
        if self.structure.is_fixed:
            return np.full(len(self.labels), self.structure.value)
        return np.asarray(free[0] / self.unit + self._differences(free))

    def log_origin(self, free: Array) -> float:
        return float(self.parameters(free)[0]) * self._mean

    def log_deviations(self, free: Array) -> Array:
        logs = self.parameters(free)[0] * self.unit * self._standardised
        if self.free_count > 1:
            logs += self._differences(free)[self.strata] * self.covariate
        return np.asarray(logs)

    def gradient(self, by_row: Array) -> Array:
        gradient = self._sums(by_row * self.covariate) / self._root_mean_square
        gradient[0] = by_row @ self._standardised
        return gradient[: self.free_count]

    def information(self) -> Array:
        scaled = self.covariate / self._root_mean_square
        squares = self._sums(scaled**2) - self._sums(scaled) ** 2 / len(scaled)
        squares[0] = self._standardised @ self._standardised
        return np.asarray(2 * squares[: self.free_count])


class Power(Exponential):
    """The standard deviation is proportional to |x|^theta, which is exp(theta log |x|)."""

    parameter_name = "power"

    def _transformed(self, x: Array) -> Array:
        if not x.all():
            assert self.structure.covariate is not None
            raise DataError(
                f"{self.structure.name} gives no variance where {self.structure.covariate.text} is 0. "
                "Shift it, or use varExp"
            )
        return np.asarray(np.log(np.abs(x)))


class Proportional(Power):
    """The variance is proportional to |x|, so theta is 1/2."""

    @property
    def free_count(self) -> int:
        return 0

    def parameters(self, free: Array) -> Array:
        return np.array([0.5])

    def by_name(self, free: Array) -> dict[str, float]:
        return {}


class ByStratum(Variance):
    """Each stratum has its own standard deviation, which is shown as a multiple of the first's."""

    @property
    def free_count(self) -> int:
        return len(self.labels) - 1

    def parameters(self, free: Array) -> Array:
        return np.append(0.0, free)

    def by_name(self, free: Array) -> dict[str, float]:
        with np.errstate(over="ignore"):  # at an origin far from the data, a ratio can be past the largest float
            return dict(zip(self.labels, np.exp(self.parameters(free)).tolist()))


VARIANCE_FUNCTIONS: dict[str, type[Variance]] = {
    "varPower": Power,
    "varExp": Exponential,
    "varIdent": ByStratum,
    "varFixed": Proportional,
}
