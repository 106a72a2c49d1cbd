"""The parts of a one-way analysis of variance. `codes` numbers each row's group from 0, and a group may be empty."""

import numpy as np

from olsformula.arrays import Array


def group_count(codes: Array) -> int:
    """The number of groups that have rows."""
    return int(np.count_nonzero(np.bincount(codes)))


def group_means(values: Array, codes: Array) -> Array:
    """For each row, the mean of its group."""
    means = np.bincount(codes, values) / np.maximum(np.bincount(codes), 1)
    return np.asarray(means[codes])


def less_group_means(values: Array, codes: Array) -> Array:
    return np.asarray(values - group_means(values, codes))


def between_squares(centred: Array, codes: Array) -> float:
    """The sum of squares between the groups, of values whose mean is 0."""
    return float(np.sum(np.bincount(codes, centred) ** 2 / np.maximum(np.bincount(codes), 1)))


def f_statistic(centred: Array, codes: Array, df_between: int, df_within: int) -> float:
    """The mean square between the groups over that within them. It is finite even if nothing varies within."""
    between = between_squares(centred, codes)
    within = max(float(centred @ centred) - between, 1e-300)
    return (between / df_between) / (within / df_within)
