"""A fit under check, and the remedies tried on it. A remedy's text and its refit come from the same arguments."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np

from olsformula.design.design import INTERCEPT
from olsformula.inference.covariance.kinds import RobustKind
from olsformula.models.estimates import Estimates
from olsformula.models.model import Model

Kind = TypeVar("Kind", bound=Model)
_NEGLIGIBLE_SHIFT = 0.1  # in standard errors


class Subject(ABC, Generic[Kind]):
    """`call` is the text that gives this fit: the user's name for it, or a remedy."""

    model: Kind
    estimates: Estimates
    robust: RobustKind | None
    call: str
    has_named_data: bool = True  # whether a call that names the data would run

    @abstractmethod
    def after(self, method: str, *arguments: str, **keywords: str | int) -> Subject[Kind] | None:
        """The fit that a method of this one returns, or None if it refuses."""

    @abstractmethod
    def without_row(self, position: int) -> Subject[Kind] | None:
        """The fit without the row at this position in the data."""

    @abstractmethod
    def as_negative_binomial(self) -> Subject[Kind] | None: ...


def change_in_estimates(before: Estimates, after: Estimates) -> str:
    """What a remedy does to the coefficients that both fits have, or to their errors if they stay."""
    shared = [name for name in before.kept_names if name in after.kept_names]
    added = [name for name in after.kept_names if name not in before.kept_names]
    if len(before.kept_names) > 1 or added:
        # Beside its own square or interaction, a coefficient means something else.
        shared = [name for name in shared if name != INTERCEPT and not any(name in new for new in added)]
    if not shared:
        return "changes what the coefficients mean"
    old, new = (each.selected([each.kept_names.index(name) for name in shared]) for each in (before, after))
    with np.errstate(all="ignore"):
        shifts = np.nan_to_num(np.abs(new.values - old.values) / old.errors)
        low, high = (f"{ratio:.2g}" for ratio in np.quantile(new.errors / old.errors, [0, 1]))
    factors = low if low == high else f"{low} to {high}"
    errors = f"multiplies the standard errors by {factors}"
    most = int(shifts.argmax())
    if shifts[most] < _NEGLIGIBLE_SHIFT:
        return f"keeps the estimates, and {errors}"
    return f"moves {shared[most]} most, from {old.values[most]:.3g} to {new.values[most]:.3g}, and {errors}"
