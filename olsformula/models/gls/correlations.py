"""The correlation structures of `gls`, each with a whitening: a map of the rows that makes their errors
independent, in time linear in the rows. Arrays hold the rows of the data along their last axis.

Under both correlations, a whitened row is  a * row + b * companion,  where the companion is the row before
(AR(1)) or a contrast within its group (compound symmetry), and a and b depend only on the parameter and on
the row's class, such as its gap in time. So while only that parameter changes, a class of rows
can be replaced by the triangular factor of its rows and companions.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.errors import DataError
from olsformula.language.values import numbers
from olsformula.models.gls.groups import grouping
from olsformula.models.gls.structures import Structure
from olsformula.solve.triangle import skipping_cholesky

_ROWS_AT_ONCE = 8192
_LONGEST_STEP = 1e9  # beyond which the correlation over one step rounds to 1


class Correlation(ABC):
    """The correlation of the errors within groups, which has one parameter."""

    parameter_name: ClassVar[str]  # nlme's
    order: Array  # of the rows, in which the methods take them
    class_values: Array  # what the rows of each class share, such as their gap in time
    classes: Array  # the class of each row
    lowest = -1.0  # the parameter lies between this and 1
    extra_range = 0.0  # how much nearer to 1, in logits, the parameter may lie because time has small units

    @abstractmethod
    def __init__(self, structure: Structure, frame: ModelFrame) -> None: ...

    @abstractmethod
    def companions(self, rows: Array) -> Array:
        """What each row is mixed with to whiten it."""

    @abstractmethod
    def mixing_weights(self, parameter: float) -> tuple[Array, Array, Array]:
        """For each class: a, b, and each row's share of the log determinant."""

    @abstractmethod
    def precision_times(self, parameter: float, rows: Array) -> Array:
        """The rows times the inverse of the correlation matrix."""

    def compressed(self, rows: Array) -> tuple[Array, Array, Array]:
        """Fewer rows, with companions and classes, that give the same cross-products for every parameter."""
        companions, size = self.companions(rows), 2 * len(rows)
        if len(self.class_values) * size > len(self.classes):
            return rows, companions, self.classes
        products = np.zeros((len(self.class_values), size, size))
        for start in range(0, len(self.classes), _ROWS_AT_ONCE):
            span = slice(start, start + _ROWS_AT_ONCE)
            both, classes = np.vstack([rows[:, span], companions[:, span]]), self.classes[span]
            for each_class in np.flatnonzero(np.bincount(classes)):
                part = both.compress(classes == each_class, axis=1)
                products[each_class] += part @ part.T
        short = np.hstack([skipping_cholesky(each).T for each in products])
        return short[: len(rows)], short[len(rows) :], np.arange(len(self.class_values)).repeat(size)

    def whitened(self, parameter: float, rows: Array, companions: Array, classes: Array) -> Array:
        own, other, _ = self.mixing_weights(parameter)
        mixed: Array = rows * own[classes]
        mixed += companions * other[classes]
        return mixed


class Autoregressive(Correlation):
    """Rows a gap of d apart in one group have correlation phi^d. A gap of 0 marks a group's first row."""

    parameter_name = "Phi"

    def __init__(self, structure: Structure, frame: ModelFrame) -> None:
        groups = grouping(frame, structure.groups).codes
        if structure.covariate:
            times = numbers(frame.value(structure.covariate.text))
            self.order = np.lexsort((times, groups))
            steps = np.diff(times[self.order], prepend=0)
        else:
            self.order = groups.argsort(kind="stable")
            steps = np.ones(frame.size)
        follows = np.diff(groups[self.order], prepend=-1) == 0  # whether the row before is in the same group
        gaps = np.where(follows, steps, 0.0)
        has_ties = (gaps[follows] < 0.5).any()
        has_fractions = (np.abs(gaps - np.rint(gaps)) > 1e-6).any()
        if structure.covariate and (has_ties or has_fractions):
            raise DataError(
                f"corAR1 needs {structure.covariate.text} to count whole steps, with no value twice in a group. "
                "Rescale it, or name the groups: form = ~ time | group"
            )
        if not follows.any():
            raise DataError("corAR1 needs a group with at least two rows")
        self.class_values, self.classes = np.unique(np.rint(gaps), return_inverse=True)
        shortest_gap = self.class_values[1]  # after the 0 of first rows
        if shortest_gap > _LONGEST_STEP:
            raise DataError(
                f"corAR1 needs time in larger units: no two rows are less than {shortest_gap:.3g} steps apart. "
                "Divide it by the usual gap"
            )
        self.extra_range = float(np.log(min(self.class_values[-1], _LONGEST_STEP)))
        if not (self.class_values % 2).any():
            self.lowest = 0.0  # even powers cannot tell the sign

    def companions(self, rows: Array) -> Array:
        return np.roll(rows, 1, axis=-1)

    def mixing_weights(self, parameter: float) -> tuple[Array, Array, Array]:
        correlation = np.where(self.class_values, parameter**self.class_values, 0.0)
        innovation_variance = (1 - correlation) * (1 + correlation)
        return innovation_variance**-0.5, -correlation * innovation_variance**-0.5, np.log(innovation_variance)

    def precision_times(self, parameter: float, rows: Array) -> Array:
        own, other, _ = self.mixing_weights(parameter)
        whitened = self.whitened(parameter, rows, self.companions(rows), self.classes)
        return np.asarray(whitened * own[self.classes] + np.roll(whitened * other[self.classes], -1, axis=-1))


class CompoundSymmetry(Correlation):
    """Any two rows of one group have the same correlation, so Helmert's contrasts of a group are uncorrelated.

    A group's first row stands for its sum, and has the group's size as its class value. The others have 0.
    """

    parameter_name = "Rho"

    def __init__(self, structure: Structure, frame: ModelFrame) -> None:
        groups = grouping(frame, structure.groups).codes
        self.order, self.sizes = groups.argsort(kind="stable"), np.bincount(groups)
        if len(self.sizes) < 2 or self.sizes.max() < 2:
            raise DataError("corCompSymm needs at least two groups, and one with at least two rows")
        self.starts = self.sizes.cumsum() - self.sizes
        self.place_in_group = np.arange(frame.size) - self.starts.repeat(self.sizes)
        values = np.where(self.place_in_group == 0, self.sizes.repeat(self.sizes), 0)
        self.class_values, self.classes = np.unique(values, return_inverse=True)
        self.lowest = -1 / (self.sizes.max() - 1)

    def companions(self, rows: Array) -> Array:
        before = rows.cumsum(axis=-1) - rows  # the sum of the earlier rows of the same group
        before -= before[:, self.starts].repeat(self.sizes, axis=-1)
        lengths = np.sqrt(np.maximum(self.place_in_group * (self.place_in_group + 1), 1))
        contrasts: Array = (self.place_in_group * rows - before) / lengths
        contrasts[:, self.starts] = np.add.reduceat(rows, self.starts, axis=-1) / np.sqrt(self.sizes)
        return contrasts

    def mixing_weights(self, parameter: float) -> tuple[Array, Array, Array]:
        variances = 1 + (self.class_values - 1) * parameter
        return np.zeros(len(variances)), variances**-0.5, np.log(variances)

    def precision_times(self, parameter: float, rows: Array) -> Array:
        shared = np.add.reduceat(rows, self.starts, axis=-1) * parameter / (1 + (self.sizes - 1) * parameter)
        return np.asarray((rows - shared.repeat(self.sizes, axis=-1)) / (1 - parameter))


CORRELATION_STRUCTURES: dict[str, type[Correlation]] = {"corAR1": Autoregressive, "corCompSymm": CompoundSymmetry}
