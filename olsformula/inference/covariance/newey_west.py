"""Newey and West's covariance, for rows in the order of time.

The meat adds the products of scores up to `lag` rows apart, with Bartlett's weights 1 - gap / (lag + 1). In a panel
they are the products within each unit, up to `lag` periods apart.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import reduce
from itertools import chain

import numpy as np

from olsformula import limits
from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.design.panel_rows import panel_of_rows
from olsformula.errors import ModelError, whole_number
from olsformula.inference.covariance.meat import pivoted_root, score_unit, scored_block, scores_in_basis
from olsformula.inference.covariance.sandwich import Sandwich
from olsformula.language.panel_time import ticks
from olsformula.models.capabilities import WithScores
from olsformula.solve.triangle import merge_triangles, triangle_of


def usual_lag(rows: int) -> int:
    """Newey and West's rule of thumb."""
    return int(4 * (rows / 100) ** (2 / 9))


def andrews_lag(rows: int, correlation: float) -> int:
    """Andrews' (1991) best lag for AR(1) scores with this correlation."""
    alpha = 4 * correlation**2 / (1 - correlation**2) ** 2
    return int(1.1447 * (alpha * rows) ** (1 / 3))


def bartlett_weights(lag: int) -> list[float]:
    """The weight of a product of two scores that are 1, 2, ... `lag` rows apart."""
    return [1 - gap / (lag + 1) for gap in range(1, lag + 1)]


def _moving_sums(rows: Array, window: int) -> Array:
    """From the sums of half the window, which is faster than a running total and loses no digits."""
    if window == 1:
        return rows
    half = window // 2
    halves = _moving_sums(rows[:, : rows.shape[1] - window % 2], half)
    sums: Array = halves[:, :-half] + halves[:, half:]
    if window % 2:
        sums += rows[:, window - 1 :]
    return sums


def newey_west(lag: int | None, model: WithScores) -> Sandwich:
    """Bartlett's weights are what the squares of moving sums give, so the cost hardly grows with the lag."""
    frame = model.data.whole("Newey-West").without_zero_weights()
    request = model.data.request
    if request.panel:
        return _within_units(lag, model, frame)
    if request.formula.absorbed:
        raise ModelError(
            "Newey-West goes by the position of the rows, so beside absorbed factors it would cross from one unit to "
            "the next. Fit with the unit and the time, as in panel=('firm', 'year'), or cluster by the unit"
        )
    if lag is not None:
        lag = whole_number("lag", lag, 0, frame.size - 1)
    window = 1 + (usual_lag(frame.size) if lag is None else lag)
    if window * model.rank > limits.BASIS_CELLS:
        raise ModelError(f"a lag of {window - 1:,} is too long for {model.rank:,} coefficients")
    meat = np.zeros((model.rank, model.rank))
    for sums in _windowed_scores(model, frame, window):
        meat += sums @ sums.T
    root, clear_rank = pivoted_root(meat)
    if clear_rank < model.rank:
        root = reduce(merge_triangles, (triangle_of(sums.T) for sums in _windowed_scores(model, frame, window))).T
    return Sandwich(
        root=root * (score_unit(model) / math.sqrt(window)),
        df=model.test_df,
        label=f"NW({window - 1})",
        description=f"Newey-West, lag {window - 1}",
    )


def _within_units(lag: int | None, model: WithScores, frame: ModelFrame) -> Sandwich:
    """As in fixest, with T periods: the factor is (n - 1) / (n - k) T / (T - 1), and tests have T - 1 df."""
    if frame.size * model.rank > limits.BASIS_CELLS:
        raise ModelError("Newey-West on a panel holds every row's scores, and these are too many. Cluster by the unit")
    names = model.data.request.panel
    panel, step = panel_of_rows(frame, names, "Newey-West")
    periods = len(panel.times)
    if periods < 2:
        raise ModelError("Newey-West needs at least two periods. Use robust() without a type")
    span = int(np.ptp(ticks(panel.times, step, panel.time_name))) // step.length
    lag = int(periods**0.25) if lag is None else whole_number("lag", lag, 0, span)
    scores = np.hstack([*_scores(model, frame), np.zeros((model.rank, 1))])  # the position -1 finds the zeros
    meat = scores @ scores.T
    for gap, weight in enumerate(bartlett_weights(lag), start=1):
        products = scores[:, :-1] @ scores[:, panel.earlier(step, gap)].T
        meat += weight * (products + products.T)
    root, _ = pivoted_root(meat)
    factor = model.per_degree_of_freedom(model.nobs - 1) * periods / (periods - 1)
    return Sandwich(
        root=root * (score_unit(model) * math.sqrt(factor)),
        df=min(model.test_df, periods - 1) if math.isfinite(model.test_df) else math.inf,
        label=f"NW({lag})",
        description=f"Newey-West within {names[0]}, lag {lag}",
    )


def _scores(model: WithScores, frame: ModelFrame) -> Iterator[Array]:
    """Q'u of each row, as columns, a piece at a time."""
    for batch in model.design.batches(frame, list(model.data.request.offsets)):
        yield from scores_in_basis(model, scored_block(model, batch))


def _windowed_scores(model: WithScores, frame: ModelFrame, window: int) -> Iterator[Array]:
    """The sums of Q'u over every window that holds a row, as columns, a piece at a time."""
    padding = np.zeros((model.rank, window - 1))
    recent = padding
    for rows in chain(_scores(model, frame), [padding]):
        recent = np.hstack([recent[:, recent.shape[1] - window + 1 :], rows])
        yield _moving_sums(recent, window)
