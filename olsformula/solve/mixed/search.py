"""The search for the least criterion, with s profiled out.

Each step minimises a quadratic model within the bounds of a `Chart`, and is shortened until the criterion falls. Far
from the minimum the model has the expected curvature (Fisher scoring), and near it the observed (Newton's method).
Where those are dear it has the average information. The "decrement" is the fall that the gradient promises for a
step. Its root is about the distance left, in standard errors, so the test of convergence has no units.

With few levels the criterion can have several minima, often one of them on the edge, so further starts are tried.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.mixed.chart import Chart, Coordinates, Spectrum
from olsformula.solve.mixed.criterion import Criterion, Point

_SUFFICIENT_SHARE = 1e-4  # of the promised fall: Armijo's condition
_MOST_SHORTENINGS = 25
_SHORTENING = 0.4  # the share of a step that is tried next
# Variances to start from, in the standard columns, where 1 is as much as the noise in the mean of a typical level.
_LEAST_START = 0.1
_SECOND_STARTS = (1, 1e4)
_FURTHER_STARTS = (0, 100)
_START_IN_ONE_DIRECTION = 30


@dataclass(frozen=True)
class Descent:
    """Where one descent ended."""

    chart: Chart
    converged: bool

    @property
    def value(self) -> float:
        return self.chart.point.value


def search(criterion: Criterion, start: Array | None) -> Descent:
    """The best of the descents from `start`, a standard Psi, and from others where there may be several minima."""
    coordinates = Coordinates(criterion.blocks)
    if start is None:
        start = _moment_start(criterion)
    best = first = descend(criterion, coordinates, start, stays_near=False)
    for other_start in _other_starts(first):
        other = descend(criterion, coordinates, other_start, stays_near=True)
        gain = best.value - other.value
        margin = policy.current.stalled_decrement
        if gain > margin or (gain > -margin and other.converged and not best.converged):
            best = other
    return best


def descend(criterion: Criterion, coordinates: Coordinates, start: Array, *, stays_near: bool) -> Descent:
    """With `stays_near` all steps are Newton's, since scoring tends to leap to one minimum from any start."""
    thresholds = policy.current
    is_exact = criterion.form.has_cheap_trace_products
    tolerance = thresholds.newton_decrement if is_exact else thresholds.average_information_decrement
    spectrum = Spectrum.nearest(start, criterion.blocks)
    point = Point(criterion, spectrum.root)
    if math.isinf(point.value):
        spectrum = Spectrum.nearest(np.zeros(start.shape), criterion.blocks)
        point = Point(criterion, spectrum.root)
    chart = Chart(coordinates, spectrum, point)
    decrement = math.inf
    for _ in range(thresholds.most_variance_steps):
        if _has_no_residual(chart.point):
            return Descent(chart, converged=False)
        if chart.spectrum.inflation > thresholds.unturned_inflation:
            chart = _along_principal_axes(chart)
        previous_decrement = decrement
        step = chart.step(_curvature(chart, is_near=stays_near or decrement < thresholds.near_decrement))
        decrement = float(abs(chart.gradient @ step))
        is_stalled = previous_decrement <= decrement < thresholds.stalled_decrement
        if decrement < tolerance or is_stalled:
            return Descent(chart, converged=True)
        lower = _line_search(chart, step, decrement)
        if lower is None:
            break
        chart = lower
    return Descent(chart, converged=decrement < thresholds.stalled_decrement)


def _has_no_residual(point: Point) -> bool:
    """Whether the effects fit y to within rounding, so that the likelihood grows with Psi for ever."""
    total = point.criterion.products.gram[-1, -1]
    return bool(point.factor[-1, -1] ** 2 < policy.current.level_rank_tolerance * total)


def _along_principal_axes(chart: Chart) -> Chart:
    """The same point with the columns turned, so that a large variance cannot swamp a small one in any sum.

    The largest comes first, so that a Cholesky factorisation is rid of it in one step.
    """
    blocks = chart.coordinates.blocks
    reversal = np.zeros(chart.spectrum.axes.shape)
    for block in blocks:
        reversal[block, block] = np.eye(block.stop - block.start)[::-1]
    criterion = chart.point.criterion.turned(chart.spectrum.axes @ reversal)
    spectrum = Spectrum(chart.spectrum.variances, reversal)
    point = Point(criterion, spectrum.root)
    return chart if math.isinf(point.value) else Chart(chart.coordinates, spectrum, point)


def _curvature(chart: Chart, *, is_near: bool) -> Array:
    """The average, observed or expected curvature, less the part that profiling out s removes."""
    point = chart.point
    with_sigma = chart.score_forms[:, -1, -1]
    through_sigma = with_sigma[:, np.newaxis] * (with_sigma / point.criterion.df)
    if not point.criterion.form.has_cheap_trace_products:
        return np.asarray(point.average_curvature(chart.changes, chart.score_forms) - through_sigma)
    expected = point.expected_curvature(chart.changes, chart.score_forms)
    if is_near:
        return np.asarray(2 * point.average_curvature(chart.changes, chart.score_forms) - expected - through_sigma)
    traces = chart.gradient + with_sigma  # which are the means of `with_sigma`
    return np.asarray(expected - traces[:, np.newaxis] * (traces / point.criterion.df))


def _line_search(chart: Chart, step: Array, decrement: float) -> Chart | None:
    highest = chart.point.value + _rounding(chart.point)
    length = 1.0
    for _ in range(_MOST_SHORTENINGS):
        spectrum = chart.moved(length * step)
        point = Point(chart.point.criterion, spectrum.root)
        if point.value <= highest - _SUFFICIENT_SHARE * length * decrement:
            return Chart(chart.coordinates, spectrum, point)
        length *= _SHORTENING
    return None


def _rounding(point: Point) -> float:
    """A change in the criterion that rounding could explain.

    R'R is what is left of [X y]'[X y] after a subtraction, so where the effects explain nearly all of a column, the
    criterion has few digits. The gradient keeps more, and a step must not be refused for a rise that is only noise.
    """
    thresholds, criterion = policy.current, point.criterion
    *of_fixed, of_response = (criterion.products.gram.diagonal() / point.factor.diagonal() ** 2).tolist()
    cancellation = criterion.df * of_response
    if criterion.restricted:
        cancellation += sum(of_fixed)
    from_cancellation = min(thresholds.cancelled_rounding * cancellation, thresholds.most_cancelled_rounding)
    return float(thresholds.criterion_rounding * (abs(point.value) + criterion.df) + from_cancellation)


def _moment_start(criterion: Criterion) -> Array:
    """A diagonal Psi, from the mean square of y that each effect explains when it is taken as fixed and alone."""
    products = criterion.products
    explained, counts = [], []
    for squares, sums in zip(products.squares, products.sums, strict=True):
        sizes = squares.diagonal().T
        explained.append((sums[:, -1] ** 2 / np.where(sizes > 0, sizes, np.inf)).sum(axis=1))
        counts.append(np.maximum((sizes > 0).sum(axis=1), 1))
    explained_squares, df = np.concatenate(explained), np.concatenate(counts)
    total = products.gram[-1, -1]
    # Effects that overlap explain the same squares twice, and may seem to leave none.
    residual_squares = max(total - explained_squares.sum(), 0.1 * (total - explained_squares.max()), 1e-12 * total)
    residual_variance = residual_squares / max(criterion.df - df.sum(), 0.25 * criterion.df)
    return np.diag(np.maximum(explained_squares / df / residual_variance - 1, _LEAST_START))


def _other_starts(first: Descent) -> Iterator[Array]:
    """Standard Psi of several sizes and directions. The fewer the levels, the more are tried."""
    criterion = first.chart.point.criterion
    levels_per_effect = min(shape.levels / shape.width for shape in criterion.products.shapes)
    has_few_levels = levels_per_effect <= policy.current.few_levels_per_effect
    is_singular = first.chart.spectrum.is_singular
    if criterion.form.has_cheap_trace_products:
        is_doubtful = has_few_levels or (is_singular and levels_per_effect <= policy.current.many_levels_per_effect)
    else:  # a descent is dear
        is_doubtful = has_few_levels and is_singular
    if first.converged and not is_doubtful:
        return
    identity = np.eye(criterion.width)
    yield from (variance * identity for variance in _SECOND_STARTS)
    if not has_few_levels:
        return
    yield from (variance * identity for variance in _FURTHER_STARTS)
    if criterion.width > 1:
        alternating = (-1.0) ** np.arange(criterion.width)
        for direction in (*identity, np.ones(criterion.width), alternating):
            yield _START_IN_ONE_DIRECTION * np.outer(direction, direction)
