"""How much each cell of the grid counts in a marginal mean.

| weights      | A combination of the factors that are averaged over counts |
|--------------|------------------------------------------------------------|
| equal        | as much as any other                                       |
| proportional | by its frequency in all the data                           |
| outer        | by the product of the frequencies of its levels            |
| cells        | by its frequency among the rows of that mean               |
| flat         | as much as any other, if that mean has rows in it          |

A nested factor is averaged within each of its nests, over the levels that occur there.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from olsformula import limits
from olsformula.arrays import Array
from olsformula.errors import ModelError
from olsformula.inference.effects.cells import Cells, occupied_cells
from olsformula.inference.effects.grid import GridWeights, ReferenceGrid
from olsformula.inference.effects.nesting import Nests
from olsformula.language.values import Factor, words

WEIGHTINGS = ("equal", "proportional", "outer", "cells", "flat")
_WEIGHT = 0  # the label of a column of weights, which no predictor's name can equal


def grid_weights(grid: ReferenceGrid, targets: Sequence[str], nests: Nests, weights: str) -> GridWeights:
    """The targets must include the nests of each."""
    if all(name in targets for name, values in grid.values.items() if len(values) > 1):
        weights = "equal"  # nothing is averaged, so the mean of an empty cell is still its prediction
    if weights == "equal" and not nests:
        return grid.equal_weights(targets)
    in_nests = {*nests, *(outer for each in nests.values() for outer in each)}
    counted = [name for name in grid.values if name in in_nests or (weights != "equal" and _has_counts(grid, name))]
    if not counted:
        return grid.equal_weights(targets)
    cells = occupied_cells(grid.model, {name: grid.typical[name] for name in counted})
    cells = _within_grid(cells, grid)
    means = _means(grid, cells, targets, nests)
    averaged = [name for name in counted if name not in targets]
    shares = {}
    if weights == "cells":
        points = _joined(means, _table(cells, counted, by_count=True))
    elif weights == "flat":
        points = _joined(means, _flat_table(cells, [name for name in averaged if name in nests], nests))
    elif weights == "proportional":
        their_nests = [outer for name in averaged for outer in nests.get(name, []) if outer in targets]
        points = _joined(means, _table(cells, list(dict.fromkeys([*averaged, *their_nests])), by_count=True))
    else:
        points = means
        for name in sorted(averaged, key=lambda name: len(nests.get(name, []))):
            if name in in_nests:
                points = _joined(points, _shares_within(cells, name, nests.get(name, []), by_count=weights == "outer"))
            else:
                shares[name] = np.bincount(cells.codes[:, counted.index(name)], cells.counts, len(grid.values[name]))
    mean_of_point = _row_numbers(means, points, targets)
    point_weights = points[_WEIGHT].to_numpy()
    return GridWeights(
        means={name: means[name].to_numpy() for name in targets},
        size=len(means),
        points={str(name): points[name].to_numpy() for name in points if name != _WEIGHT},
        mean_of_point=mean_of_point,
        weights=point_weights / np.bincount(mean_of_point, point_weights)[mean_of_point],
        shares=shares,
    )


def _has_counts(grid: ReferenceGrid, name: str) -> bool:
    """Not a covariate, nor a number that is set to values which the data lack."""
    typical = grid.typical[name]
    if len(typical) < 2:
        return False
    return isinstance(typical, Factor) or set(grid.labels(name)) <= set(words(typical))


def _within_grid(cells: Cells, grid: ReferenceGrid) -> Cells:
    """Recoded to the values that `at` chose, without the cells that it left out."""
    codes = cells.codes.copy()
    for column, name in enumerate(cells.names):
        position = {label: code for code, label in enumerate(grid.labels(name))}
        recoding = np.array([position.get(label, -1) for label in words(grid.typical[name])])
        codes[:, column] = recoding[codes[:, column]]
    stays = (codes >= 0).all(axis=1)
    if not stays.any():
        raise ModelError("no row of the data has the levels that at= gives, so there is nothing to average over")
    return Cells(cells.names, codes[stays], cells.counts[stays])


def _table(cells: Cells, names: list[str], *, by_count: bool) -> pd.DataFrame:
    """The combinations of these columns that occur, each with its count or with 1 as its weight."""
    margin = cells.margin(names)
    table = pd.DataFrame(margin.codes, columns=names)
    table[_WEIGHT] = margin.counts if by_count else 1.0
    return table


def _flat_table(cells: Cells, nested: list[str], nests: Nests) -> pd.DataFrame:
    """The levels of each nested factor, the innermost first, share the weight of one cell of the rest."""
    table, rest = _table(cells, cells.names, by_count=False), list(cells.names)
    for name in sorted(nested, key=lambda name: -len(nests[name])):
        rest.remove(name)
        table[_WEIGHT] /= table.groupby(rest)[name].transform("nunique")
    return table


def _shares_within(cells: Cells, name: str, nests: list[str], *, by_count: bool) -> pd.DataFrame:
    table = _table(cells, [name, *nests], by_count=by_count)
    if nests:
        table[_WEIGHT] /= table.groupby(nests)[_WEIGHT].transform("sum")
    return table


def _means(grid: ReferenceGrid, cells: Cells, targets: Sequence[str], nests: Nests) -> pd.DataFrame:
    """The combinations of the targets that the nesting allows, the first varying fastest."""
    means = pd.DataFrame({_WEIGHT: [1.0]})
    for name in sorted(targets, key=lambda name: name not in nests):
        if name in nests:
            means = _joined(means, _table(cells, [name, *nests[name]], by_count=False))
        else:
            means = _joined(means, pd.DataFrame({name: np.arange(len(grid.values[name])), _WEIGHT: 1.0}))
    return means.sort_values(list(targets)[::-1], ignore_index=True)


def _joined(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """Each pair of rows that agree in their common columns, with the product of their weights."""
    common = [name for name in left if name != _WEIGHT and name in right]
    if not common and len(left) * len(right) > limits.VECTOR_LENGTH:
        raise ModelError(f"these means average over more than {limits.VECTOR_LENGTH:,} cells. Fix some with at=")
    right_weight = _WEIGHT + 1
    right = right.rename(columns={_WEIGHT: right_weight})
    joined = left.merge(right, on=common) if common else left.merge(right, how="cross")
    joined[_WEIGHT] *= joined[right_weight]
    return joined.drop(columns=right_weight)


def _row_numbers(means: pd.DataFrame, points: pd.DataFrame, targets: Sequence[str]) -> Array:
    """For each point, the row of the mean that it belongs to."""
    if not targets:
        return np.zeros(len(points), dtype=np.intp)
    known, sought = (pd.MultiIndex.from_frame(table[list(targets)]) for table in (means, points))
    return np.asarray(known.get_indexer(sought))
