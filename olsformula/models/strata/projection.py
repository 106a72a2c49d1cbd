"""Project the columns and the response on each stratum, by sweeping out the means of units.

With balanced units, P_j v is the mean, in each unit of grouping j, of what the earlier strata left of v. So a stratum
takes one pass over the rows and one value for each unit and column. It is then reduced to a triangular factor T_j,
with T_j'T_j = [Z e]' P_j [Z e], for the centred columns Z and the least-squares residuals e.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from functools import partial, reduce

import numpy as np

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.models.model import Model
from olsformula.models.strata.units import Units
from olsformula.solve.triangle import merge_triangles, triangle_of

_Swept = Sequence[tuple[Units, Array]]  # with their means, as columns by units


def stratum_triangles(model: Model, strata: Sequence[Units]) -> list[Array]:
    """T_j for each of these strata, and last for all that they leave."""
    detached = model.without_rows()
    swept: list[tuple[Units, Array]] = []
    triangles = []
    for units in strata:
        rows_per_unit = model.nobs // units.size
        means = model.data.fold(partial(_sums, detached, tuple(swept), units), operator.add) / rows_per_unit
        swept.append((units, means))
        triangles.append(triangle_of(means.T) * math.sqrt(rows_per_unit))
    return [*triangles, model.data.fold(partial(_triangle_of_rest, detached, swept), merge_triangles)]


def _remainders(model: Model, swept: _Swept, frame: ModelFrame) -> Iterator[tuple[slice, Array]]:
    """For each batch, its place among the kept rows, and [Z e]' less the swept means."""
    coded = [(units.codes(frame), means) for units, means in swept]
    for batch in model.design.batches(frame, list(model.data.request.offsets)):
        columns = np.array(batch.block.dense())
        columns[-1] = model.residuals(batch, "response")
        for codes, means in coded:
            columns -= means.take(codes[batch.span], axis=1)
        yield batch.span, columns


def _sums(model: Model, swept: _Swept, units: Units, frame: ModelFrame) -> Array:
    codes = units.codes(frame)
    sums = np.zeros((model.design.width + 1, units.size))
    for span, columns in _remainders(model, swept, frame):
        for total, column in zip(sums, columns):
            np.add.at(total, codes[span], column)
    return sums


def _triangle_of_rest(model: Model, swept: _Swept, frame: ModelFrame) -> Array:
    return reduce(merge_triangles, (triangle_of(columns.T) for _, columns in _remainders(model, swept, frame)))
