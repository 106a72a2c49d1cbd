"""Slopes without an intercept, whose variable lies far from zero.

The slope of g[t] is centred in each level, but centring g[[t]] would change the model. Far from zero its columns are
nearly multiples of g's dummies. If another factor spans a sum of those dummies, as it does over each connected
component of the two, only t's spread sets them apart. The normal equations hold that as (spread / distance)^2, which
soon cannot be told from a redundant effect. Two such variables are nearly multiples of each other in the same way.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import OlsFormulaError
from olsformula.language.absorbed import AbsorbedFactor
from olsformula.language.tree import Node
from olsformula.solve import policy

_ROUNDING_SHARE = 1e-28  # a constant is exactly redundant, which does no harm


class SlopeAlone(NamedTuple):
    """`shares` is the part of the variable's squares, in each level, that is not due to its mean there."""

    factor: AbsorbedFactor
    variable: Node
    rows: Array
    shares: Array

    @staticmethod
    def each_of(factor: AbsorbedFactor, blocks: Array, centres: Array) -> Iterable[SlopeAlone]:
        """`blocks` are those of an intercept and the factor's slopes, less their `centres`."""
        rows = blocks[0, 0]
        for term, (variable, centre) in enumerate(zip(factor.slopes, centres), start=1):
            about_mean = blocks[term, term] - blocks[term, 0] ** 2 / np.maximum(rows, 1)
            squares = blocks[term, term] + rows * centre**2
            shares = np.divide(about_mean, squares, out=np.ones(len(rows)), where=squares > 0)
            yield SlopeAlone(factor, variable, rows, shares)

    def is_distant_in_any(self, groups: Array) -> bool:
        """`groups` numbers a group for each level."""
        shares = np.bincount(groups, self.rows * self.shares) / np.maximum(np.bincount(groups, self.rows), 1)
        return bool(((shares > _ROUNDING_SHARE) & (shares < policy.current.distant_slope_share)).any())

    @property
    def is_distant_in_a_level(self) -> bool:
        return self.is_distant_in_any(np.arange(len(self.rows)))

    @property
    def is_distant(self) -> bool:
        return self.is_distant_in_any(np.zeros(len(self.rows), dtype=np.intp))

    def error(self, other: AbsorbedFactor) -> OlsFormulaError:
        name, written = self.variable.text, self.factor.written.text
        with_intercepts = written.replace("[[", "[").replace("]]", "]")
        return self.variable.error(
            f"{name} varies too little, beside its distance from zero, for its slopes to be told from the other "
            f"effects in {other.written.text}. Write {with_intercepts}, which gives each level an intercept too, "
            f"or measure {name} from an origin near its values."
        )
