"""The projection of columns whose squares a float cannot hold.

The projection is linear, so each column is divided by a power of two, which loses no digit, and its effects are
multiplied by it again.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch, Design
from olsformula.models.absorbed.projection import Absorber, ColumnsOf, Projected

_SAFE_EXPONENT = 300  # of 2, which leaves room for squares, weights and sums
_INSPECTED_ROWS = 500


def extreme_units(numbers: Array) -> Array:
    """For columns by rows: a power of two near each column's size if that is extreme, and otherwise 1."""
    _, exponents = np.frexp(np.abs(numbers).max(axis=-1, initial=0.0))
    return np.where(np.abs(exponents) > _SAFE_EXPONENT, np.ldexp(0.5, exponents), 1.0)


def project_at_any_scale(absorber: Absorber, design: Design, columns_of: ColumnsOf) -> Projected:
    """As `Absorber.project`. The first rows give the scales."""
    data = absorber.data
    batch = next(design.batches(data.first_rows(_INSPECTED_ROWS), list(data.request.offsets)))
    units = extreme_units(columns_of(batch)[0])
    if (units == 1).all():
        return absorber.project(columns_of)
    effects = absorber.project(partial(_in_units, columns_of, units)).effects
    in_own_units = replace(
        effects,
        values=[values * units[:, None, None] for values in effects.values],
        shift=effects.shift * units,
        total_norms=effects.total_norms * units,
    )
    return Projected(in_own_units)


def _in_units(columns_of: ColumnsOf, units: Array, batch: Batch) -> tuple[Array, Array | None]:
    numbers, weights = columns_of(batch)
    return numbers / units[:, None], weights
