"""Predictions, with their standard errors and intervals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.design.new_weights import NewWeights
from olsformula.errors import counted, warn
from olsformula.indexes import text_index
from olsformula.models.combinations import Combinations
from olsformula.models.estimates import Estimates
from olsformula.models.folds import joined
from olsformula.models.links import IDENTITY, Link


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """What to compute for each row. It holds no data.

    Attributes:
        is_new: Whether the rows are other than the fitted ones, so that an aliased fit may not determine them.
        link: Whose inverse gives the scale of the result.
        level: The coverage of an interval, if one is wanted.
        noise: For a prediction interval, the standard deviation of a new observation of weight 1.
        weights: Those of the new observations, unless the frame holds them.
    """

    estimates: Estimates
    is_new: bool
    link: Link = IDENTITY
    level: float | None = None
    noise: float | None = None
    weights: NewWeights | None = None
    with_errors: bool = False

    @property
    def columns(self) -> list[str] | None:
        """None for a Series."""
        names = ["fit"]
        if self.level is not None:
            names += ["lwr", "upr"]
        if self.with_errors:
            names.append("se.fit")
        return names if len(names) > 1 else None

    def of_frame(self, frame: ModelFrame, *, padded: bool) -> Any:
        weights = self.weights.of(frame.table) if self.weights else None
        undetermined_counts: list[int] = []

        def statistic(batch: Batch) -> Array:
            predictor = self.estimates.predictions(batch, is_new=self.is_new)
            if predictor.undetermined is not None:
                undetermined_counts.append(int(np.count_nonzero(predictor.undetermined)))
            return self.results(predictor, batch.weights if weights is None else weights[batch.rows])

        with np.errstate(all="ignore"):
            values = joined(self.estimates.design, list(self.estimates.recipe.request.offsets), statistic, frame)
        if count := sum(undetermined_counts):
            warn(self.estimates.undetermined_because.format(rows=counted(count, "new row")))
        return frame.labelled(values, padded, None if self.columns is None else text_index(self.columns))

    def results(self, predictor: Combinations, weights: Array | None = None) -> Array:
        """One row for each of `columns`."""
        fit = self.link.inverse(predictor.values)
        if self.columns is None:
            return fit
        rows = [fit]
        if self.level is not None:
            noise: Array | float | None = self.noise
            if noise is not None and weights is not None:
                noise = noise / np.sqrt(weights)
            ends = predictor.intervals(self.level, noise=noise)
            if self.link is not IDENTITY:
                ends = np.sort([self.link.inverse(end) for end in ends], axis=0)  # a link may be decreasing
            rows += list(ends)
        if self.with_errors:  # by the delta method
            rows.append(predictor.errors * np.abs(self.link.slope(predictor.values, fit)))
        return np.array(rows)
