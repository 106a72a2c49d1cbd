"""The faults under which a fit's standard errors stay valid."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.inference.covariance.kinds import Clustered, NeweyWest, RobustKind
from olsformula.inference.diagnostics.other_columns import Columns, group_codes
from olsformula.models.model import Model


class Allowance(NamedTuple):
    """`frame` holds the rows of the fit, without those of weight zero."""

    robust: RobustKind | None
    model: Model
    frame: ModelFrame

    @property
    def unequal_variances(self) -> bool:
        return self.robust is not None

    @property
    def serial_correlation(self) -> bool:
        return isinstance(self.robust, NeweyWest)

    def dependence_within(self, name: str) -> bool:
        """Whether each group of this column lies whole in one cluster, in some direction.

        The rows decide and not the names: clusters of state hold each firm whole, and those of firm:year do not.
        """
        if not isinstance(self.robust, Clustered):
            return False
        column = Columns(self.frame).read(name)
        if column is None:
            return False
        groups, count = group_codes(column)
        is_present = groups >= 0
        directions = self.robust.clustering.groups(self.model, self.frame, self.model.data.extent, any_order=True)
        return any(_are_nested(groups[is_present], count, within=each.codes[is_present]) for each in directions)


def _are_nested(groups: Array, count: int, *, within: Array) -> bool:
    cluster_of_group = np.empty(count, within.dtype)
    cluster_of_group[groups] = within
    return bool(np.array_equal(cluster_of_group[groups], within))
