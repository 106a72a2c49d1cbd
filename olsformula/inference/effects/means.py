"""Estimated marginal means, and their pairwise differences with Tukey's adjustment."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from olsformula import limits
from olsformula.arrays import Array
from olsformula.distributions import checked_level, critical_value
from olsformula.errors import ModelError, warn
from olsformula.inference.effects.grid import ReferenceGrid
from olsformula.inference.effects.studentized_range import range_quantile, range_tail
from olsformula.inference.results import Column, Columns, Role, Tabulated
from olsformula.models.estimates import Estimates
from olsformula.models.links import IDENTITY

_MOST_PAIRS = 100_000


class Estimated(NamedTuple):
    values: Array
    errors: Array
    df: Array


def _estimated(estimates: Estimates, rows: Array, offsets: Array) -> Estimated:
    combinations = estimates.combinations(rows, offsets)
    if combinations.undetermined is not None and combinations.undetermined.any():
        warn("some results are NaN, because the data cannot determine them, as when a cell is empty. See alias().")
    df = np.broadcast_to(np.asarray(combinations.df, dtype=float), len(rows))
    return Estimated(combinations.values, combinations.errors, df)


def _cells(grid: ReferenceGrid, names: Sequence[str], prefixed: bool = False) -> list[tuple[str, ...]]:
    """The first name varies fastest. A prefix keeps numerals from reading as arithmetic, as in cyl4 - cyl6."""
    labels = [grid.labels(name) for name in names]
    if prefixed:
        labels = [[name + each for each in own] if _are_numerals(own) else own for name, own in zip(names, labels)]
    return [cell[::-1] for cell in product(*labels[::-1])]


def _are_numerals(labels: Sequence[str]) -> bool:
    return all(label.lstrip("-").replace(".", "", 1).isdigit() for label in labels)


def _differences(
    estimates: Estimates, grid: ReferenceGrid, targets: Sequence[str], by: Sequence[str]
) -> tuple[Estimated, Array, Array]:
    """First less second, for each pair of the targets' cells within each cell of `by`."""
    count, groups = (math.prod(len(grid.values[name]) for name in names) for names in (targets, by))
    pairs = groups * count * (count - 1) // 2
    if count < 2:
        raise ModelError(
            f"{', '.join(targets)} has one value in the grid, so there is nothing to compare. Write factor() around it"
        )
    if pairs > _MOST_PAIRS or pairs * estimates.design.width > limits.BASIS_CELLS:
        raise ModelError(f"{count:,} means make {pairs:,} pairs, but the limit is {_MOST_PAIRS:,}")
    rows, offsets = grid.averaged_rows([*targets, *by])
    first, second = np.triu_indices(count, 1)
    left, right = ((count * np.arange(groups)[:, np.newaxis] + side).ravel() for side in (first, second))
    return _estimated(estimates, rows[left] - rows[right], offsets[left] - offsets[right]), first, second


def _adjusted_p(differences: Estimated, means: int) -> Array:
    with np.errstate(all="ignore"):
        ranges = math.sqrt(2) * np.abs(differences.values / differences.errors)
    return np.array([range_tail(q, means, df) for q, df in zip(ranges.tolist(), differences.df.tolist())])


def _notes(estimates: Estimates, grid: ReferenceGrid, shown: Sequence[str]) -> list[str]:
    response, notes = estimates.recipe.request.formula.response, []
    if averaged := [name for name, values in grid.values.items() if len(values) > 1 and name not in shown]:
        notes.append(f"Results are averaged over the levels of: {', '.join(averaged)} ")
    scale = estimates.link.name
    if estimates.link is IDENTITY and response.head in ("log", "log2", "log10", "sqrt"):
        scale = response.head
    if scale != "identity":
        notes.append(f"Results are given on the {scale} (not the response) scale. ")
    return [*notes, *estimates.covariance.notes]


def marginal_means(
    estimates: Estimates, grid: ReferenceGrid, targets: Sequence[str], by: Sequence[str], level: float
) -> Tabulated:
    values, errors, df = _estimated(estimates, *grid.averaged_rows([*targets, *by]))
    margins = critical_value(level, df if math.isfinite(estimates.covariance.df) else math.inf) * errors
    low, high = ("lower.CL", "upper.CL") if math.isfinite(estimates.covariance.df) else ("asymp.LCL", "asymp.UCL")
    columns = {
        "emmean": Column(Role.ESTIMATE, values),
        "SE": Column(Role.STANDARD_ERROR, errors),
        "df": Column(Role.RESIDUAL_DF, df),
        low: Column(Role.LIMIT, values - margins),
        high: Column(Role.LIMIT, values + margins),
    }
    notes = (*_notes(estimates, grid, [*targets, *by]), f"Confidence level used: {level} ")
    return Tabulated(rows=_cells(grid, [*targets, *by]), columns=columns, notes=notes)


def pairwise_differences(
    estimates: Estimates, grid: ReferenceGrid, targets: Sequence[str], by: Sequence[str]
) -> Tabulated:
    differences, first, second = _differences(estimates, grid, targets, by)
    cells = [" ".join(cell) for cell in _cells(grid, targets, prefixed=True)]
    cells = [f"({cell})" if any(sign in cell for sign in "-+*/") else cell for cell in cells]
    rows = [(f"{cells[a]} - {cells[b]}", *group) for group in _cells(grid, by) for a, b in zip(first, second)]
    with np.errstate(all="ignore"):
        ratios = differences.values / differences.errors
    ratio_name = "t.ratio" if math.isfinite(estimates.covariance.df) else "z.ratio"
    columns = {
        "estimate": Column(Role.ESTIMATE, differences.values),
        "SE": Column(Role.STANDARD_ERROR, differences.errors),
        "df": Column(Role.RESIDUAL_DF, differences.df),
        ratio_name: Column(Role.STATISTIC, ratios),
        "p.value": Column(Role.P_VALUE, _adjusted_p(differences, len(cells))),
    }
    notes = _notes(estimates, grid, [*targets, *by])
    if len(cells) > 2:
        notes.append(f"P value adjustment: tukey method for comparing a family of {len(cells)} estimates ")
    return Tabulated(rows=rows, columns=columns, notes=tuple(notes))


def tukey_differences(
    estimates: Estimates, grid: ReferenceGrid, targets: Sequence[str], level: float
) -> tuple[list[str], Columns]:
    """Each later level less each earlier one, with intervals that hold for all pairs at once."""
    differences, first, second = _differences(estimates, grid, targets, [])
    cells = [":".join(cell) for cell in _cells(grid, targets)]
    critical = {df: range_quantile(checked_level(level), len(cells), df) for df in set(differences.df.tolist())}
    margins = np.array([critical.get(df, np.nan) for df in differences.df.tolist()]) * differences.errors / math.sqrt(2)
    values = -differences.values
    columns = {
        "diff": Column(Role.ESTIMATE, values),
        "lwr": Column(Role.LIMIT, values - margins),
        "upr": Column(Role.LIMIT, values + margins),
        "p adj": Column(Role.P_VALUE, _adjusted_p(differences, len(cells))),
    }
    return [f"{cells[b]}-{cells[a]}" for a, b in zip(first, second)], columns
