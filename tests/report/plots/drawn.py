"""The numbers in a figure."""

import numpy as np


def points(ax):
    """The x and y of the scatter."""
    return np.asarray(ax.collections[0].get_offsets()).T


def segments(collection):
    """The x and y of the starts, and those of the ends."""
    return np.array(collection.get_segments()).transpose(1, 2, 0)


def bar_ends(errorbars):
    """The left and right ends of horizontal error bars."""
    (left, _), (right, _) = segments(errorbars.lines[2][0])
    return left, right


def design_of(df, *columns):
    return np.column_stack([np.ones(len(df)), *(df[column] for column in columns)])


def band(ax, grid, position=-1):
    x, y = ax.collections[position].get_paths()[0].vertices.T
    return np.array([[y[x == at].min(), y[x == at].max()] for at in grid]).T
