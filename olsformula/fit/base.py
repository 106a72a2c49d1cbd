"""The state that every group of methods works on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Never, NoReturn, Self, cast

from olsformula.arrays import Array
from olsformula.errors import warn
from olsformula.inference.covariance.kinds import RobustKind
from olsformula.models.capabilities import WithScores
from olsformula.models.covariance import Covariance
from olsformula.models.estimates import Estimates
from olsformula.models.model import Model


class FitState:
    """A model, and its estimates under the covariance that all inference follows."""

    _model: Model
    _robust: RobustKind | None
    _estimates: Estimates

    def __init__(self, model: Model, robust: RobustKind | None = None, covariance: Covariance | None = None) -> None:
        """`covariance` is given only where it is already known, as it is for a stored fit."""
        if covariance is None:
            covariance = robust.of(cast(WithScores, model)) if robust else model.covariance()
        vars(self).update(_model=model, _robust=robust, _estimates=model.estimates(covariance))
        if not model.data.in_memory:  # the stream may be gone by the time that these are asked for
            for statistic in model.computed_at_once:
                getattr(model, statistic)
        model.data.hand_over()

    def _like(self, model: Model) -> Self:
        """The fit of another model of this kind, with the same kind of covariance."""
        return type(self)(model, self._robust)

    def _saved_intervals(self, positions: Sequence[int], level: float) -> Array | None:
        """The intervals of these kept coefficients, if they need rows and a loaded fit has them."""
        ends: Array | None = self._model.data.saved.get("intervals", {}).get(level)
        return None if ends is None else ends[:, positions]

    def _warn_if_perfect(self, *, scaled_by_residuals: bool = False) -> None:
        """Residuals of zero spoil a result that is divided by them.

        With a known dispersion, that is only a robust error or a result that is `scaled_by_residuals`.
        """
        is_perfect = self._model.fits_exactly if self._robust or scaled_by_residuals else self._model.is_perfect
        if is_perfect:
            warn("essentially perfect fit: the residuals are only rounding error, so errors and tests are unreliable.")

    def __setattr__(self, name: str, value: Never) -> NoReturn:
        raise AttributeError("a fit cannot be changed. update() gives a new one")

    def __reduce__(self) -> tuple[Any, ...]:
        """A robust fit also keeps the columns of its clusters."""
        data = replace(self._model.data, also_stored=self._robust.columns if self._robust else ())
        return type(self), (self._model.with_data(data), self._robust, self._estimates.covariance)
