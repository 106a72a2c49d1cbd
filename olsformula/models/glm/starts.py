"""The optimum of a `glm`: R's iteration first, and other starts and methods only where that fails.

1. Fisher scoring runs from the start given, then from the family's starting means, then from a constant mean,
   until one run converges.
2. Scoring is slow where the link is far from canonical, and jams where means meet their bounds. Newton's method
   then takes over. To find an optimum on a bound, the outcomes are moved a share t of the way off the bounds,
   which adds a logarithmic barrier of weight t to the deviance, and t falls by stages to almost 0.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from olsformula.arrays import merge_ranges
from olsformula.design.design import Batch
from olsformula.errors import ModelError
from olsformula.models.folds import fold_batches
from olsformula.models.glm.iterate import Iterate
from olsformula.models.glm.reweighting import USUAL_ITERATIONS, Descent, Search

_BARRIER_WEIGHTS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10)


def optimum(search: Search, start: Iterate | None) -> Descent:
    may_retry = search.control.maxit >= USUAL_ITERATIONS  # a lower limit is a wish to stop early
    best = _by_scoring(search, start, may_retry=may_retry)
    may_be_jammed = best.converged and best.met_bound and search.origin.family.has_edge
    is_unfinished = may_retry and not best.converged and not search.is_negligible(best.deviance)
    if may_be_jammed or is_unfinished:
        found = _by_newton(search, best)
        if found is not None and _is_better(search, found, best):
            return found
        if may_be_jammed and (found is None or not found.converged):
            return best._replace(converged=False)
    return best


def _by_scoring(search: Search, start: Iterate | None, *, may_retry: bool) -> Descent:
    """The best run of Fisher scoring from the starts that are worth trying."""
    family = search.origin.family
    best = None
    for point in _starts(search, start):
        found = search.descend(point)
        if found is None:
            continue
        if best is None or _is_better(search, found, best):
            best = found
        if not may_retry or search.is_negligible(best.deviance):
            break
        if point is start and point.is_in_model and not family.is_canonical:
            continue  # the deviance need not be convex, so the user's start may have led to a plateau
        if best.converged:
            break
        if family.has_edge and found.met_bound:  # other starts would meet it too
            break
    if best is None:
        raise ModelError(
            f"no coefficients were found for which the {family.link.name} link gives means that the {family.name} "
            "family can have. Give start=, or use another link"
        )
    return best


def deviance_margin(search: Search, found: Descent) -> float:
    """How far the deviance of another run may differ, if both ended at the same optimum."""
    return 10 * search.tolerance(found.deviance)


def _is_better(search: Search, found: Descent, best: Descent) -> bool:
    margin = deviance_margin(search, best)
    if found.converged and not best.converged:
        return found.deviance <= best.deviance + margin
    return found.deviance < best.deviance - margin


def _starts(search: Search, given: Iterate | None) -> Iterator[Iterate]:
    if given is not None:
        yield given
    yield search.origin
    if (constant := constant_start(search)) is not None:
        yield constant


def constant_start(search: Search) -> Iterate | None:
    """The response's mean in every row, as nearly as the design and the offset allow. None if that is not valid."""
    data, design, origin = search.data, search.design, search.origin
    mean = origin.totals.mean
    if mean in (origin.family.support.low, origin.family.support.high):
        mean = 0.5
    with np.errstate(all="ignore"):
        predictor = float(origin.family.link.apply(np.array(mean)))
    if not math.isfinite(predictor):
        return None
    ones = search.least_squares.nearest_to_ones(origin)
    lowest, highest = fold_batches(data, design, _offset_range, merge_ranges)
    # Without an intercept the predictor is only roughly constant, so other multiples may be the valid ones.
    multiples = (predictor - lowest, predictor - highest, predictor / 10, predictor * 10)
    points = [ones.scaled(multiple) for multiple in dict.fromkeys(multiples)]
    deviances = np.array([search.deviance_at(point) for point in points])
    return points[int(np.nanargmin(deviances))] if np.isfinite(deviances).any() else None


def _offset_range(batch: Batch) -> tuple[float, float]:
    offset = batch.plus_offset(np.zeros(batch.size))
    if batch.weights is not None:
        offset = offset[batch.weights > 0]
    return float(offset.min(initial=math.inf)), float(offset.max(initial=-math.inf))


def _by_newton(search: Search, scored: Descent) -> Descent | None:
    """Go on by Newton's method. The covariance is still that of the expected information, as after scoring."""
    point = scored.point
    shrinkages: tuple[float, ...] = (0.0,)
    if search.origin.family.has_edge:
        shrinkages = _BARRIER_WEIGHTS
        point = constant_start(search) or point  # well inside the bounds
    iterations = scored.iterations
    for shrinkage in shrinkages:
        found = search.descend(point._replace(uses_newton=True, shrinkage=shrinkage))
        if found is None:
            return None
        iterations += found.iterations
        point = found.point._replace(uses_newton=False, shrinkage=0.0)
    assert found is not None
    least_squares = search.least_squares
    # Separation shows in the last step, so its start is kept, unless a barrier is what moved it.
    may_diverge = found.may_diverge and not search.origin.family.has_edge
    previous = found.previous._replace(uses_newton=False) if may_diverge else point
    solution = least_squares.with_coefficients(least_squares.solve(previous), found.solution.centred_coefficients)
    return found._replace(
        solution=solution,
        previous=previous,
        point=point,
        deviance=search.deviance_at(point),
        iterations=iterations,
        may_diverge=may_diverge,
    )
