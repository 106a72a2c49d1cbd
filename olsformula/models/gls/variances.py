"""The variance functions of `gls`.

In each, row i of stratum s has the standard deviation sigma_i, where

    log sigma_i = log sigma + theta_s c_i.

The covariate c is log |x| for varPower and varFixed, x for varExp, and 1 for varIdent. The search sees the free
parameters theta_s * unit, where the unit is the spread of c, so that the units of x do not matter to it.

Beside a varIdent whose strata each have one theta, the origin of c does not change the model either. The search then
sees c less its mean in each of those strata, and varIdent's free parameters take up the difference.
"""

from __future__ import annotations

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

    def centre_within(self, strata: Array) -> tuple[Array, Array] | None:
        """If each of these strata lies in one of ours, take its mean from c. Gives ours for each, and the means."""
        ours = np.zeros(strata.max() + 1, dtype=int)
        ours[strata] = self.strata
        if (ours[strata] != self.strata).any():
            return None
        means = np.bincount(strata, weights=self.covariate) / np.bincount(strata)
        self.covariate = self.covariate - means[strata]
        self.unit = max(float(self.covariate.std()), _LEAST_SPREAD_WITHIN * self.unit)
        return ours, means

    def start(self) -> Array:
        return np.full(self.free_count, (self.structure.value or 0.0) * self.unit)

    def log_deviations(self, free: Array) -> Array:
        """Each row's theta_s c_i."""
        parameters = self.parameters(free)
        if len(parameters) > 1:
            parameters = parameters[self.strata]
        return np.asarray(self.covariate * parameters)

    def gradient(self, by_row: Array) -> Array:
        """From derivatives by each row's log deviation to those by the free parameters, which are the last strata's."""
        sums = np.bincount(self.strata, weights=by_row * self.covariate, minlength=len(self.labels)) / self.unit
        return sums[len(sums) - self.free_count :]

    def information(self) -> Array:
        """The expected information on each free parameter, if the others but sigma were known."""
        scaled = self.covariate / self.unit
        sums = self.gradient(np.ones(len(scaled)))
        return np.asarray(2 * (self.gradient(scaled) - sums**2 / len(scaled)))


class Exponential(Variance):
    """The standard deviation is proportional to exp(theta x)."""

    parameter_name = "expon"

    @property
    def free_count(self) -> int:
        return 0 if self.structure.is_fixed else len(self.labels)

    def parameters(self, free: Array) -> Array:
        if self.structure.is_fixed:
            return np.full(len(self.labels), self.structure.value)
        return free / self.unit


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
