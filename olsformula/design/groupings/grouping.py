"""A grouping gives each row the code of its level.

A combination a^b^c is built one variable at a time. The codes i of a and j of b make the number i * len(b) + j, and
the numbers that occur are the levels of a^b. Their codes are paired with those of c in the same way. So no number
exceeds the square of the number of rows, and nothing has the size of the product.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.groupings.codes import paired
from olsformula.design.groupings.levels import Levels
from olsformula.language.values import Value

if TYPE_CHECKING:
    from olsformula.design.design import Batch
    from olsformula.design.frame import ModelFrame


@dataclass(frozen=True, eq=False)
class Grouping:
    """The levels of one factor, or of a combination. Every kept row of the fitted data has one of them."""

    name: str
    variables: tuple[str, ...]  # their keys in a frame
    levels: tuple[Levels, ...]  # of each variable
    pairs: tuple[Levels, ...] = ()  # of the first two variables together, of the first three, and so on

    @property
    def key(self) -> str:
        """Where a frame keeps the codes."""
        return f"(levels of {self.name})"

    @property
    def size(self) -> int:
        return len(self.pairs[-1] if self.pairs else self.levels[0])

    @property
    def labels(self) -> pd.Index[Any]:
        """The user's own value for each level. A combination has a MultiIndex."""
        if not self.pairs:
            return self.levels[0].labels.rename(self.name)
        # Undo the pairing, from the last variable back to the first.
        earlier: Array = np.arange(self.size)
        columns = []
        for pairs, levels in zip(reversed(self.pairs), reversed(self.levels)):
            earlier, own = np.divmod(pairs.keys.to_numpy()[earlier], len(levels))
            columns.append(levels.labels[own])
        columns.append(self.levels[0].labels[earlier])
        return pd.MultiIndex.from_arrays(columns[::-1], names=self.variables)

    def codes(self, batch: Batch) -> Array:
        """The level of each row, or -1 for one that the fit has not seen. The array must not be written to."""
        return self.all_codes(batch.frame)[batch.rows].astype(np.intp, copy=False)

    def all_codes(self, frame: ModelFrame) -> Array:
        """The codes of all the rows of the frame's table, kept or not, in any type of integers."""
        return np.asarray(frame.values[self.key])

    def kept_codes(self, frame: ModelFrame) -> Array:
        """The level of each row that the frame keeps."""
        return self.all_codes(frame)[frame.kept_rows]

    def find(self, values: Mapping[str, Value]) -> Array:
        """The codes of rows with these values of the variables."""
        codes = self.levels[0].find(values[self.variables[0]])
        for variable, levels, pairs in zip(self.variables[1:], self.levels[1:], self.pairs):
            codes = pairs.find(paired(codes, levels.find(values[variable]), len(levels)))
        return codes

    def only(self, stays: Array) -> Grouping:
        """The grouping with the levels that `stays` marks."""
        if stays.all():
            return self
        if self.pairs:
            return replace(self, pairs=(*self.pairs[:-1], self.pairs[-1][stays]))
        return replace(self, levels=(self.levels[0][stays],))
