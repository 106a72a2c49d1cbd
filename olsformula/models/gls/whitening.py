"""Transformations of the rows that make structured errors independent, in time linear in the rows.

Under both correlations, a whitened row is  a * row + b * companion,  where the companion is the row before
(AR(1)) or a contrast within its group (compound symmetry), and a and b depend only on the parameter and on
the row's class, such as its gap in time. So while only that parameter changes, a class of rows
can be replaced by the triangular factor of its rows and companions.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.errors import DataError
from olsformula.language.collation import collated
from olsformula.language.tree import Node
from olsformula.language.values import Factor, labelled, numbers
from olsformula.models.gls.structures import Structure
from olsformula.solve.triangle import skipping_cholesky

_ROWS_AT_ONCE = 8192
_LONGEST_STEP = 1e9  # beyond which the correlation over one step rounds to 1


def grouping(frame: ModelFrame, nodes: Sequence[Node]) -> Factor:
    """The combinations of the variables that occur, in the order of their levels."""
    codes, labels = np.zeros(frame.size, dtype=np.intp), [""]
    for node in nodes:
        factor = labelled(frame.value(node.text))
        factor = factor.recoded(collated(factor.levels)) if factor.kind == "text" else factor
        cells, codes = np.unique(codes * len(factor.levels) + factor.codes, return_inverse=True)
        labels = [
            f"{labels[cell // len(factor.levels)]}*{factor.levels[cell % len(factor.levels)]}"
            for cell in cells.tolist()
        ]
    return Factor(codes, [label[1:] for label in labels], "factor")


class Correlation(ABC):
    """Rows are taken in `order`. `kinds` describes each class, and `classes` gives that of each row."""

    order: Array
    kinds: Array
    classes: Array
    lowest = -1.0
    reach = 0.0  # how much nearer to 1, in logits, the parameter lies because time has small units

    @abstractmethod
    def companions(self, rows: Array) -> Array: ...

    @abstractmethod
    def mix(self, parameter: float) -> tuple[Array, Array, Array]:
        """For each class: a, b, and each row's share of the log determinant."""

    @abstractmethod
    def precision_times(self, parameter: float, rows: Array) -> Array:
        """The rows times the inverse of the correlation matrix."""

    def compressed(self, rows: Array) -> tuple[Array, Array, Array]:
        """Extent, companions and classes that give the same cross-products for every parameter."""
        companions, size = self.companions(rows), 2 * len(rows)
        if len(self.kinds) * size > len(self.classes):
            return rows, companions, self.classes
        products = np.zeros((len(self.kinds), size, size))
        for start in range(0, len(self.classes), _ROWS_AT_ONCE):
            span = slice(start, start + _ROWS_AT_ONCE)
            both, classes = np.vstack([rows[:, span], companions[:, span]]), self.classes[span]
            for kind in np.flatnonzero(np.bincount(classes)):
                part = both.compress(classes == kind, axis=1)
                products[kind] += part @ part.T
        short = np.hstack([skipping_cholesky(each).T for each in products])
        return short[: len(rows)], short[len(rows) :], np.arange(len(self.kinds)).repeat(size)

    def whitened(self, parameter: float, rows: Array, companions: Array, classes: Array) -> Array:
        own, other, _ = self.mix(parameter)
        mixed: Array = rows * own[classes]
        mixed += companions * other[classes]
        return mixed


class Autoregressive(Correlation):
    """Rows a gap of d apart in one group have correlation phi^d. A gap of 0 marks a group's first row."""

    def __init__(self, structure: Structure, frame: ModelFrame) -> None:
        groups = grouping(frame, structure.groups).codes if structure.groups else np.zeros(frame.size, dtype=np.intp)
        times = numbers(frame.value(structure.covariate.text)) if structure.covariate else None
        self.order = groups.argsort(kind="stable") if times is None else np.lexsort((times, groups))
        follows = np.diff(groups[self.order], prepend=-1) == 0
        gaps = np.where(follows, 1.0 if times is None else np.diff(times[self.order], prepend=0), 0.0)
        if structure.covariate and ((gaps[follows] < 0.5).any() or (np.abs(gaps - np.rint(gaps)) > 1e-6).any()):
            raise DataError(
                f"corAR1 needs {structure.covariate.text} to count whole steps, with no value twice in a group. "
                "Rescale it, or name the groups: form = ~ time | group"
            )
        if not follows.any():
            raise DataError("corAR1 needs a group with at least two rows")
        self.kinds, self.classes = np.unique(np.rint(gaps), return_inverse=True)
        if self.kinds[1] > _LONGEST_STEP:
            raise DataError(
                f"corAR1 needs time in larger units: no two rows are less than {self.kinds[1]:.3g} steps apart. "
                "Divide it by the usual gap"
            )
        self.reach = float(np.log(min(self.kinds[-1], _LONGEST_STEP)))
        if not (self.kinds % 2).any():
            self.lowest = 0.0  # even powers cannot tell the sign

    def companions(self, rows: Array) -> Array:
        return np.roll(rows, 1, axis=-1)

    def mix(self, parameter: float) -> tuple[Array, Array, Array]:
        carried = np.where(self.kinds, parameter**self.kinds, 0.0)
        fresh = (1 - carried) * (1 + carried)
        return fresh**-0.5, -carried * fresh**-0.5, np.log(fresh)

    def precision_times(self, parameter: float, rows: Array) -> Array:
        own, other, _ = self.mix(parameter)
        whitened = self.whitened(parameter, rows, self.companions(rows), self.classes)
        return np.asarray(whitened * own[self.classes] + np.roll(whitened * other[self.classes], -1, axis=-1))


class CompoundSymmetry(Correlation):
    """Any two rows of one group have the same correlation, so Helmert's contrasts of a group are uncorrelated.

    A group's first row stands for its sum, and has the group's size as its kind. The others have kind 0.
    """

    def __init__(self, structure: Structure, frame: ModelFrame) -> None:
        groups = grouping(frame, structure.groups).codes
        self.order, self.sizes = groups.argsort(kind="stable"), np.bincount(groups)
        if len(self.sizes) < 2 or self.sizes.max() < 2:
            raise DataError("corCompSymm needs at least two groups, and one with at least two rows")
        self.starts = self.sizes.cumsum() - self.sizes
        self.earlier = np.arange(frame.size) - self.starts.repeat(self.sizes)
        self.kinds, self.classes = np.unique(
            np.where(self.earlier, 0, self.sizes.repeat(self.sizes)), return_inverse=True
        )
        self.lowest = -1 / (self.sizes.max() - 1)

    def companions(self, rows: Array) -> Array:
        before = rows.cumsum(axis=-1) - rows
        before -= before[:, self.starts].repeat(self.sizes, axis=-1)
        contrasts: Array = (self.earlier * rows - before) / np.sqrt(np.maximum(self.earlier * (self.earlier + 1), 1))
        contrasts[:, self.starts] = np.add.reduceat(rows, self.starts, axis=-1) / np.sqrt(self.sizes)
        return contrasts

    def mix(self, parameter: float) -> tuple[Array, Array, Array]:
        variances = 1 + (self.kinds - 1) * parameter
        return np.zeros(len(variances)), variances**-0.5, np.log(variances)

    def precision_times(self, parameter: float, rows: Array) -> Array:
        shared = np.add.reduceat(rows, self.starts, axis=-1) * parameter / (1 + (self.sizes - 1) * parameter)
        return np.asarray((rows - shared.repeat(self.sizes, axis=-1)) / (1 - parameter))


class Variance:
    """The log of each row's standard deviation is its stratum's parameter times `covariate`."""

    def __init__(self, structure: Structure, frame: ModelFrame, order: Array, fitted: Array) -> None:
        self.structure = structure
        strata = grouping(frame, structure.groups)
        appearing = np.unique(strata.codes[order], return_index=True)[1].argsort()  # nlme's reference is the first seen
        self.labels = [strata.levels[code] for code in appearing.tolist()]
        self.strata = appearing.argsort()[strata.codes]
        self.covariate = np.ones(frame.size)
        if structure.covariate:
            values = fitted if structure.uses_fitted else numbers(frame.value(structure.covariate.text))
            if structure.name != "varExp" and not values.all():
                raise DataError(
                    f"{structure.name} gives no variance where {structure.covariate.text} is 0. Shift it, or use varExp"
                )
            self.covariate = values if structure.name == "varExp" else np.log(np.abs(values))
        self.unit = 1.0 if structure.name == "varIdent" else float(self.covariate.std()) or 1.0
        is_held = structure.is_fixed or structure.name == "varFixed"
        self.count = 0 if is_held else len(self.labels) - (structure.name == "varIdent")

    def parameters(self, free: Array) -> Array:
        if self.structure.name == "varIdent":
            return np.append(0.0, free)
        held = 0.5 if self.structure.name == "varFixed" else self.structure.value or 0.0
        return free / self.unit if self.count else np.full(len(self.labels), held)

    def start(self) -> Array:
        return np.full(self.count, (self.structure.value or 0.0) * self.unit)

    def gradient(self, by_row: Array) -> Array:
        """From derivatives by each row's log deviation to those by the free parameters."""
        sums = np.bincount(self.strata, by_row * self.covariate, len(self.labels)) / self.unit
        return sums[len(sums) - self.count :]

    def information(self) -> Array:
        """The expected information on each free parameter, if the others but sigma were known."""
        scaled = self.covariate / self.unit
        sums = self.gradient(np.ones(len(scaled)))
        return np.asarray(2 * (self.gradient(scaled) - sums**2 / len(scaled)))

    def by_name(self, free: Array) -> dict[str, float]:
        """The parameters as nlme shows them."""
        name, values = self.structure.name, self.parameters(free)
        labels = self.labels if self.structure.groups else {"varPower": ["power"], "varExp": ["expon"]}.get(name, [])
        return dict(zip(labels, (np.exp(values) if name == "varIdent" else values).tolist()))

    def log_deviations(self, free: Array) -> Array:
        parameters = self.parameters(free)
        return np.asarray(self.covariate * (parameters[self.strata] if len(parameters) > 1 else parameters))
