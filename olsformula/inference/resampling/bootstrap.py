"""The bootstrap of a model's coefficients (Davison and Hinkley, 1997, chapter 6).

cases      draws rows, or whole clusters, with replacement.
residuals  adds to the fitted values draws from the residuals e / sqrt(1 - h), less their mean.
wild       adds each row's own residual, rescaled for leverage, with a random sign that a cluster's rows share.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import ModelError
from olsformula.inference.resampling.intervals import acceleration
from olsformula.inference.resampling.projecting import replicator
from olsformula.inference.resampling.refitting import Refitting
from olsformula.inference.resampling.rescaling import mean_enlargement
from olsformula.inference.resampling.units import Units
from olsformula.models.capabilities import Refittable, WithLeverages
from olsformula.progress import tracked


@dataclass(frozen=True, kw_only=True)
class Replicates:
    """The coefficients that are not aliased, in each replicate.

    Attributes:
        draws: A row for each replicate, with NaN where it has no estimate.
        failures: For each reason, how many replicates gave no estimates at all.
    """

    model: Refittable
    units: Units
    method: str
    estimates: Array
    draws: Array
    failures: Mapping[str, int]

    @property
    def incomplete(self) -> int:
        """How many replicates were fitted, but could not determine some coefficient."""
        return int(np.isnan(self.draws).any(axis=1).sum()) - sum(self.failures.values())

    @property
    def is_symmetric(self) -> bool:
        """Whether each draw is as likely as its mirror image about the estimate, as under random signs."""
        return self.method == "wild"

    def known_draws(self, position: int) -> Array:
        """Those of one coefficient that are not NaN."""
        draws = self.draws[:, position]
        return np.asarray(draws[~np.isnan(draws)])

    @cached_property
    def accelerations(self) -> list[float]:
        return [acceleration(changes) for changes in replicator(self.model, self.units).jackknife().T]


def bootstrap(model: Refittable, units: Units, method: str, count: int, random: np.random.Generator) -> Replicates:
    _require_possible(model, units, method)
    refitting = replicator(model, units)
    draw = _SCHEMES[method](refitting, random)
    draws = np.empty((count, model.rank))
    batches = (draws[start : start + refitting.batch_size] for start in range(0, count, refitting.batch_size))
    for batch in tracked(batches, "boot", count, len):
        batch[:] = draw(len(batch))
    if refitting.failures.total() == count:
        raise ModelError(f"none of the {count:,} replicates could be fitted: {refitting.failures.most_common(1)[0][0]}")
    return Replicates(
        model=model, units=units, method=method, estimates=refitting.estimates, draws=draws, failures=refitting.failures
    )


def _require_possible(model: Refittable, units: Units, method: str) -> None:
    if not model.rank:
        raise ModelError("the model has no coefficient to bootstrap")
    if model.df_residual < 1:
        raise ModelError("the model has as many coefficients as rows, so resampling shows nothing. Use fewer terms")
    if units.count < 2:
        raise ModelError(f"boot needs at least two clusters, and {units.clustered_by} has one")
    if method != "cases" and not model.has_additive_errors:
        raise ModelError(
            f"method={method!r} adds residuals to the fitted values, which does not give a response of this "
            f"{model.function_name} fit. Use method='cases'"
        )
    if method == "residuals" and units.clustered_by is not None:
        raise ModelError(
            f"method='residuals' would break up the clusters of {units.clustered_by}. Use method='cases' or 'wild'"
        )


def _by_cases(refitting: Refitting, random: np.random.Generator) -> Callable[[int], Array]:
    size = refitting.units.count
    return lambda count: refitting.of_cases(random.integers(size, size=(count, size)))


def _by_residuals(refitting: Refitting, random: np.random.Generator) -> Callable[[int], Array]:
    model, pool = refitting.model, refitting.residuals
    if isinstance(model, WithLeverages):
        leverages = model.of_frame(type(model).leverages, refitting.units.frame)
        is_free = leverages < 1  # a row that is fitted exactly says nothing of the errors
        pool = pool[is_free] / np.sqrt(1 - leverages[is_free])
    elif model.absorbed_df:
        pool = pool * mean_enlargement(model)
    pool = pool - pool.mean()
    return lambda count: refitting.of_errors(pool[random.integers(len(pool), size=(count, refitting.units.count))])


def _by_signs(refitting: Refitting, random: np.random.Generator) -> Callable[[int], Array]:
    return lambda count: refitting.of_signs(2.0 * random.integers(2, size=(count, refitting.units.count)) - 1)


_SCHEMES = {"cases": _by_cases, "residuals": _by_residuals, "wild": _by_signs}
