"""Functions that tell in which interval a number lies."""

from itertools import pairwise

import numpy as np

from olsformula import limits
from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.arguments import one_flag, one_integer
from olsformula.language.functions.dates import read_times
from olsformula.language.functions.moments import moments
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.times import Dates, dates, time_labels
from olsformula.language.values import Factor, Value, has_words, is_logical, numbers, with_distinct_levels, words


@function("cut")
def cut(
    sample: Sample,
    x: Value,
    breaks: Value,
    labels: Value | None = None,
    include_lowest: Value | bool = False,
    right: Value | None = None,
    dig_lab: Value | int = 3,
    ordered_result: Value | bool = False,
) -> Value:
    """Intervals of numbers are closed on the right by default, and those of dates on the left."""
    edges = _edges(sample, x, breaks)
    right_by_default = not isinstance(x, Dates)
    closed_right = right_by_default if right is None else one_flag(right, "right")
    closed_end = one_flag(include_lowest, "include.lowest")
    codes = _edges_below(numbers(x), edges, closed_right=closed_right, closed_end=closed_end) - 1
    codes[codes == len(edges) - 1] = -1  # beyond the last edge, or missing
    if is_logical(labels):
        if words(labels) != ["FALSE"]:
            raise DataError("labels must be one for each interval, or FALSE for the intervals' numbers")
        return np.where(codes < 0, np.nan, codes + 1.0)
    if labels is not None:
        levels = tuple(words(labels))
    elif isinstance(x, Dates) and len(breaks) > 1:
        levels = tuple(time_labels(dates(edges[:-1], x.zone)))
    else:
        digits = one_integer(dig_lab, "dig.lab", 1, 22)
        levels = _interval_labels(edges, digits, closed_right=closed_right, closed_end=closed_end)
    if len(levels) != len(edges) - 1:
        raise DataError(f"there are {len(levels)} labels for {len(edges) - 1} intervals")
    is_ordered = one_flag(ordered_result, "ordered_result")
    return with_distinct_levels(Factor(codes, levels, "ordered" if is_ordered else "factor"))


def _edges_below(values: Array, edges: Array, *, closed_right: bool, closed_end: bool) -> Array:
    """The number of each value's interval: 0 before the first edge, and the number of edges after the last.

    With `closed_end`, the one outer edge that no interval would hold belongs to the interval beside it.
    """
    found = edges.searchsorted(values, side="left" if closed_right else "right")
    if closed_end and closed_right:
        found[values == edges[0]] = 1
    elif closed_end:
        found[values == edges[-1]] = len(edges) - 1
    return found


def _edges(sample: Sample, x: Value, breaks: Value) -> Array:
    if isinstance(x, Dates) and len(breaks) == 1 and has_words(breaks):
        raise DataError("breaks must be dates. For calendar periods write format(day, '%Y-%m') or the like")
    if len(breaks) == 1:
        edges = _even_breaks(sample, numbers(x), breaks)
    else:
        given = _on_scale_of(x, breaks)
        edges = np.sort(given[~np.isnan(given)])
    if not 2 <= len(edges) <= limits.COLUMNS + 1 or not (edges[1:] > edges[:-1]).all():
        raise DataError(f"breaks must be from 2 to {limits.COLUMNS + 1:,} distinct numbers")
    return edges


def _on_scale_of(x: Value, breaks: Value) -> Array:
    return numbers(read_times(breaks, x.zone) if isinstance(x, Dates) else breaks)


def _even_breaks(sample: Sample, values: Array, count: Value) -> Array:
    """Equal intervals over the range, with the ends moved out by a thousandth of it."""
    intervals = one_integer(count, "the number of intervals", 2, limits.COLUMNS)
    learned = moments(sample, values)
    least, most = learned.least, learned.most
    if least == most:
        margin = (abs(least) or 1) / 1000
        return np.linspace(least - margin, most + margin, intervals + 1)
    edges = np.linspace(least, most, intervals + 1)
    margin = (most - least) / 1000
    edges[[0, -1]] = least - margin, most + margin
    return edges


def _interval_labels(edges: Array, digits: int, *, closed_right: bool, closed_end: bool) -> tuple[str, ...]:
    """Labels such as (0,5], with more than `digits` digits if the edges need them to differ."""
    infinities = {-np.inf: "-Inf", np.inf: "Inf"}
    if edges[0] == -np.inf:
        infinities[np.inf] = " Inf"  # R pads the two to one width
    for enough in range(digits, max(digits, 17) + 1):
        ends = [infinities.get(edge, f"{edge + 0.0:.{enough}g}") for edge in edges.tolist()]
        if len(set(ends)) == len(ends):
            break
    labels = [f"({low},{high}]" if closed_right else f"[{low},{high})" for low, high in pairwise(ends)]
    if closed_end:
        end = 0 if closed_right else -1
        labels[end] = f"[{labels[end][1:-1]}]"
    return tuple(labels)


@function("findInterval")
def find_interval(
    sample: Sample,
    x: Value,
    vec: Value,
    rightmost_closed: Value | bool = False,
    all_inside: Value | bool = False,
    left_open: Value | bool = False,
) -> Value:
    values, edges = numbers(x), _on_scale_of(x, vec)
    if not len(edges) or np.isnan(edges).any() or (edges[1:] < edges[:-1]).any():
        raise DataError("vec must be numbers in increasing order, with none missing")
    is_left_open = one_flag(left_open, "left.open")
    closed_end = one_flag(rightmost_closed, "rightmost.closed")
    found = _edges_below(values, edges, closed_right=is_left_open, closed_end=closed_end)
    if one_flag(all_inside, "all.inside"):
        found = found.clip(1, len(edges) - 1)
    return np.where(np.isnan(values), np.nan, found)
