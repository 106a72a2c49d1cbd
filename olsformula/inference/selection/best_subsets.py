"""The best subsets of a least-squares fit's columns, and the criteria by which leaps compares their sizes.

With n rows, k coefficients, the total sum of squares T, and the whole model's residual variance s^2:

    Cp = RSS / s^2 + 2k - n        BIC = n log(RSS / T) + k log n

The search needs independent columns. If some are dependent, a subset of full rank lacks at least one of them, so
the search splits by which is the first that it lacks, until each part is independent.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import ModelError
from olsformula.inference.selection.branch_and_bound import Nodes, Records, TooLongError, search
from olsformula.models.model import Model
from olsformula.progress import tracked
from olsformula.solve.factorisation import Factorisation

WORK_BUDGET = 2_000_000_000  # cells of nodes, which take about half a minute
_WORK_OF_A_PART = 20_000
_LEAST_SHARE_IN_DEPENDENCE = 1e-9


class Subsets(NamedTuple):
    columns: list[tuple[int, ...]]  # of each subset, by position in the design, without the intercept
    criteria: dict[str, Array]


def best_subsets(model: Model, *, forced: Sequence[int], largest: int, nbest: int) -> Subsets:
    """Sizes count the `forced` columns but not the intercept, and start at one more than are forced."""
    factor = model.solution.factor
    intercept = [0] if model.design.intercept else []
    total_norm = math.hypot(model.solution.explained_norm, model.solution.residual_norm)
    sizes = range(len(forced) + 1, min(largest, model.rank - len(intercept)) + 1)
    records = Records(factor.width, sizes, nbest)
    fixed = [*intercept, *forced]
    free = [column for column in range(factor.width) if column not in fixed]
    steps = _search_parts(factor, fixed, free, records, intercept=model.design.intercept, unit=total_norm)
    spent = 0
    try:
        for work in tracked(steps, "regsubsets, work within its budget", WORK_BUDGET, size=int):
            spent += work
            if spent > WORK_BUDGET:
                raise TooLongError
    except TooLongError:
        raise ModelError(
            f"the search for the best subsets of up to {sizes[-1]} among {len(free):,} columns is too long to "
            "finish. Give a smaller nvmax=, keep some columns with force_in=, or use step()"
        ) from None
    subsets = records.subsets()
    # From a factorisation of its own, so that the rounding of a long chain of nodes is not in the result.
    norms = np.array([factor.of_columns(np.array([*intercept, *subset])).residual_norm for subset in subsets])
    counts = np.array([len(intercept) + len(subset) for subset in subsets])
    return Subsets(subsets, _criteria(model, norms, counts, total_norm))


def _criteria(model: Model, residual_norms: Array, coefficient_counts: Array, total_norm: float) -> dict[str, Array]:
    rows = model.nobs
    residual_df = np.where(coefficient_counts < rows, rows - coefficient_counts, np.nan)
    with np.errstate(all="ignore"):
        unexplained = (residual_norms / total_norm) ** 2
        return {
            "rss": residual_norms**2,
            "rsq": 1 - unexplained,
            "adjr2": 1 - unexplained * (rows - model.design.intercept) / residual_df,
            "cp": (residual_norms / model.sigma) ** 2 + 2 * coefficient_counts - rows,
            "bic": rows * np.log(unexplained) + coefficient_counts * math.log(rows),
        }


def _search_parts(
    factor: Factorisation, fixed: list[int], free: list[int], records: Records, *, intercept: bool, unit: float
) -> Iterator[int]:
    """Search each independent part, and yield the work of each step. Sums of squares are in units of `unit`^2."""
    parts = [(fixed, free)]
    while parts:
        fixed, free = parts.pop()
        columns = [*fixed, *free]
        if not columns:
            continue
        part = factor.of_columns(np.array(columns))
        yield _WORK_OF_A_PART + factor.rank * len(columns)
        room = records.sizes[-1] - (len(fixed) - intercept)  # for free columns in the largest subset
        if part.rank < part.width:
            dependent = [columns[position] for position in _first_dependence(part) if position >= len(fixed)]
            for count in range(min(len(dependent), room + 1)):
                decided = dependent[: count + 1]
                parts.append(([*fixed, *dependent[:count]], [column for column in free if column not in decided]))
            continue
        members = np.zeros(factor.width, dtype=bool)
        members[fixed[intercept:]] = True
        effects, rss = part.effects[len(fixed) :] / unit, (part.residual_norm / unit) ** 2
        records.offer(members, rss + float(effects @ effects))
        if free and room:
            members[free] = True
            rows_of_inverse = (part.inverse / part.unit_errors[:, np.newaxis])[len(fixed) :, len(fixed) :]
            root = Nodes(
                vectors=np.array([np.vstack([rows_of_inverse, effects])]),
                free=np.array([free]),
                members=np.array([members]),
                size=np.array([members.sum()]),
                rss=np.array([rss]),
            )
            yield from search(root, records, budget=WORK_BUDGET)


def _first_dependence(factor: Factorisation) -> list[int]:
    """The first aliased column, and the earlier ones of which it is a combination."""
    aliased = int(np.setdiff1d(np.arange(factor.width), factor.kept)[0])
    coefficients = factor.inverse[:aliased, :aliased] @ factor.raw[:aliased, aliased]
    shares = np.abs(coefficients) * factor.norms[:aliased]
    return [aliased, *np.flatnonzero(shares > _LEAST_SHARE_IN_DEPENDENCE * shares.max(initial=0)).tolist()]
