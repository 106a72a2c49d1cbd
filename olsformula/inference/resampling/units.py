"""What is drawn or left out as one: a row, or a whole cluster."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.errors import ModelError
from olsformula.inference.covariance.clusters import Clustering, Groups
from olsformula.language.sample import Extent
from olsformula.models.capabilities import Refittable
from olsformula.models.model import prior_weights_or_ones


@dataclass(frozen=True)
class Units:
    """The rows that have weight, and the unit of each.

    Attributes:
        codes: Numbered from 0 in the order in which the units first occur.
        clustered_by: What defines the clusters, or None if each row is a unit.
    """

    frame: ModelFrame
    codes: Array
    clustered_by: str | None

    @staticmethod
    def of(model: Refittable, clustering: Clustering | None, purpose: str) -> Units:
        """Without a clustering, the smallest units that the model takes to be independent."""
        frame = model.data.whole(purpose)
        if model.nobs < frame.size:
            frame = frame.only(model.of_frame(prior_weights_or_ones, frame) > 0)
        own = _dependent_groups(model, frame)
        if clustering is None:
            return own
        if len(clustering.directions) > 1:
            raise ModelError(f"{purpose} can follow one grouping of the rows, not {clustering.text}. Name one column")
        (groups,) = clustering.groups(model, frame, Extent.ALL)
        units = Units(frame, pd.factorize(groups.codes)[0], clustering.text)
        unit_of_group = units.codes[own.first_rows]
        if (units.codes != unit_of_group[own.codes]).any():
            raise ModelError(
                f"the rows are dependent within {own.clustered_by}, which {clustering.text} would split. "
                f"Use {own.clustered_by}, or a column that keeps its groups whole"
            )
        return units

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.codes)

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def noun(self) -> str:
        return "row" if self.clustered_by is None else "cluster"

    @cached_property
    def positions(self) -> Array:
        """Where each row lies in the table."""
        return np.arange(self.frame.table.size)[self.frame.kept_rows]

    @cached_property
    def order(self) -> Array:
        """The rows, unit by unit."""
        return np.argsort(self.codes, kind="stable")

    @cached_property
    def starts(self) -> Array:
        """Where each unit begins in `order`."""
        return np.asarray(np.cumsum(self.sizes) - self.sizes)

    @property
    def first_rows(self) -> Array:
        return np.asarray(self.order[self.starts])

    def totals(self, values: Array) -> Array:
        """The sums within each unit, along the last axis."""
        if self.clustered_by is None:
            return values
        return np.add.reduceat(values[..., self.order], self.starts, axis=-1)

    def rows_of(self, drawn: Array) -> tuple[Array, Array]:
        """The rows of the units drawn, and for each the number of the draw that brought it."""
        sizes = self.sizes[drawn]
        draws = np.repeat(np.arange(len(drawn)), sizes)
        place_in_unit = np.arange(len(draws)) - (np.cumsum(sizes) - sizes)[draws]
        return self.order[self.starts[drawn][draws] + place_in_unit], draws


def _dependent_groups(model: Refittable, frame: ModelFrame) -> Units:
    nodes = model.dependent_within()
    if not nodes:
        return Units(frame, np.arange(frame.size), None)
    groups = Groups.combined([Groups.of(frame.value(node.text)) for node in nodes])
    return Units(frame, pd.factorize(groups.codes)[0], "^".join(node.text for node in nodes))
