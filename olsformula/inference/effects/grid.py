"""The reference grid: every level of each factor, and a typical value of each covariate."""

from __future__ import annotations

import copy
import math
import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy

from olsformula import limits
from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.design.variables import find_label
from olsformula.errors import ModelError
from olsformula.language.convert import as_value
from olsformula.language.functions.dates import read_times
from olsformula.language.functions.factors import LevelCount
from olsformula.language.functions.indicators import factor_arguments
from olsformula.language.times import dates
from olsformula.language.values import (
    Dates,
    Factor,
    Matrix,
    Value,
    exact_integers,
    integers,
    is_logical,
    labelled,
    missing,
    numbers,
    words,
)
from olsformula.models.model import Model
from olsformula.sources.memory import DictTable


class _Seen(NamedTuple):
    """What merges of one numeric column."""

    total: Array
    rows: int
    distinct: Array  # cut off one past the most that are wanted


class TypicalValues(NamedTuple):
    """All that the grid takes from the rows."""

    inputs: dict[str, list[str]]  # for each variable of the formula, the columns that it reads
    discrete: set[str]  # the columns from which factors are made
    values: dict[str, Value]  # for each column


def typical_values(model: Model) -> TypicalValues:
    recipe, sample = model.data.recipe, model.data.sample
    request = recipe.request
    in_terms = request.formula.used.union(request.offsets)
    nodes = {key: node for key, node in request.predictors.items() if key in in_terms}
    inputs = {key: [name for name in node.names() if name in sample.table.names] for key, node in nodes.items()}
    factors = [key for key in nodes if key in recipe.levels and key in sample.values]
    discrete = {name for key in factors if not is_logical(sample.values[key]) for name in inputs[key]}
    arguments = [argument for node in nodes.values() for argument in factor_arguments(node, recipe.learned)]
    discrete |= {name for node in arguments for name in node.names() if name in sample.table.names}
    most = {name: limits.COLUMNS if name in discrete else 2 for names in inputs.values() for name in names}
    seen = model.data.fold(partial(_survey, most), partial(_merge, most))
    values = {name: _typical(seen[name], most[name], sample.table.column(name)) for name in most}
    # A factor that is a bare column has lost its incomplete rows. One such as addNA(g) may make a level of them.
    bare = {node.head for node in nodes.values() if node.kind == "name"}
    if computed := sorted(discrete - bare):
        for name in model.data.fold(partial(_with_gaps, computed), operator.or_):
            values[name] = _with_missing(values[name])
    return TypicalValues(inputs, discrete, values)


def _with_gaps(names: Sequence[str], frame: ModelFrame) -> set[str]:
    return {name for name in names if missing(frame.column(name)).any()}


def _with_missing(values: Value) -> Value:
    if isinstance(values, Factor):
        return Factor(np.append(values.codes, [-1]), values.levels, values.kind)
    if isinstance(values, Matrix):
        return values
    if values.dtype.kind in "iu":
        return integers(np.append(values, values[:1]), np.arange(len(values) + 1) == len(values))
    extended = np.append(values, np.nan)
    return dates(extended, values.zone) if isinstance(values, Dates) else extended


class Averaging(NamedTuple):
    """Each mean as a weighted sum of points of the grid. A column's values are given by their positions."""

    means: dict[str, Array]  # for each target, its value in each mean
    size: int  # the number of means
    points: dict[str, Array]  # for the targets and some other columns, the value at each point
    mean_of_point: Array
    weights: Array  # of the points; those of a mean sum to 1
    shares: dict[str, Array]  # each other column is averaged on its own: with these weights, or equally


class ReferenceGrid:
    """The values that each column takes. A number with only two values, or inside `factor()`, keeps them all."""

    def __init__(
        self, model: Model, at: Mapping[str, Any] | None = None, *, typical: TypicalValues | None = None
    ) -> None:
        self.model = model
        typical = typical or model.data.saved.get("grid") or typical_values(model)
        self.inputs: dict[str, list[str]] = typical.inputs
        self.discrete: set[str] = typical.discrete
        self.typical: dict[str, Value] = typical.values
        self.values: dict[str, Value] = dict(typical.values)
        for name, given in (at or {}).items():
            self.values[self.column(name)] = self.read(self.column(name), given)

    def column(self, given: str) -> str:
        """The column that a name, or a variable such as factor(cyl), refers to."""
        meanings = {key: names[0] for key, names in self.inputs.items() if len(names) == 1} | {
            name: name for name in self.values
        }
        return meanings[find_label(given, meanings, "the model has no predictor")]

    def read(self, name: str, given: Any) -> Value:
        """The user's values for a column. Those of a column of dates may be written as text."""
        values, typical = as_value(given, name), self.typical[name]
        if not isinstance(values, Matrix) and not len(values):
            raise ModelError(f"the values of {name} must be a list of one or more, not {given!r}")
        if isinstance(typical, Dates) and isinstance(values, Factor):
            return read_times(values, typical.zone)
        return values

    def why_tied_to_absorbed(self, name: str) -> str:
        """Why a change in the column is more than one in the terms, if it is."""
        for factor in self.model.formula.absorbed:
            if any(name in node.names() for node in factor.variables.values()):
                return f"{name} also enters the absorbed {factor.written.text}, which holds part of its effect"
        return ""

    def labels(self, name: str) -> list[str]:
        return words(self.values[name])

    def table(self, varied: Sequence[str]) -> DictTable:
        """All combinations of these columns, the first varying fastest, with the others at their first value."""
        sizes = [len(self.values[name]) for name in varied]
        if math.prod(sizes) > limits.VECTOR_LENGTH:
            raise ModelError(
                f"the grid of {', '.join(varied)} has more than {limits.VECTOR_LENGTH:,} cells. Fix some with at="
            )
        cells = dict(zip(varied, np.unravel_index(np.arange(math.prod(sizes)), sizes, order="F") if varied else ()))
        first = np.zeros(math.prod(sizes), dtype=np.intp)
        return DictTable({name: value[cells.get(name, first)] for name, value in self.values.items()})

    def columns_of_terms(self) -> list[set[str]]:
        return [{name for key in term.coded.term for name in self.inputs[key]} for term in self.model.design.terms]

    def shifted(self, name: str, step: float) -> ReferenceGrid:
        """The same grid, with one covariate moved."""
        moved, old = copy.copy(self), self.values[name]
        new = np.asarray(numbers(old)) + step
        moved.values = {**self.values, name: dates(new, old.zone) if isinstance(old, Dates) else new}
        return moved

    def equal_averaging(self, targets: Sequence[str]) -> Averaging:
        """A mean for each combination of the targets, the first varying fastest."""
        sizes = [len(self.values[name]) for name in targets]
        size = math.prod(sizes)
        self._require_few(size)
        means = dict(zip(targets, np.unravel_index(np.arange(size), sizes, order="F") if targets else ()))
        return Averaging(means, size, points=means, mean_of_point=np.arange(size), weights=np.ones(size), shares={})

    def weighted_rows(self, averaging: Averaging) -> tuple[Array, Array]:
        """The design row and the offset of each mean. The offset is NaN for one that has no points.

        A term depends on few columns, so each is averaged over its own small grid.
        """
        design, request = self.model.design, self.model.data.request
        self._require_few(averaging.size)
        rows, offsets = np.ones((averaging.size, design.width)), np.full(averaging.size, np.nan)
        offsets[averaging.mean_of_point] = 0.0
        parts: dict[tuple[str, ...], list[Any]] = defaultdict(list)
        for part, keys in [
            *((term, term.coded.term) for term in design.terms),
            *((key, [key]) for key in request.offsets),
        ]:
            used = {name for key in keys for name in self.inputs[key] if len(self.values[name]) > 1}
            parts[tuple(sorted(used, key=lambda name: (name not in averaging.points, name)))].append(part)
        for varied, sharing in parts.items():
            needed = {key for part in sharing for key in ([part] if isinstance(part, str) else part.coded.term)}
            frame = self.model.data.recipe.new_frame(self.table(varied), needed)
            for part in sharing:
                if isinstance(part, str):
                    offsets += self._average(numbers(frame.values[part])[np.newaxis], varied, averaging)[:, 0]
                else:
                    columns = np.empty((part.width, frame.table.size))
                    part.fill(columns, frame.values, slice(None), None)
                    rows[:, part.span] = self._average(columns, varied, averaging)
        return rows, offsets

    def _average(self, columns: Array, varied: Sequence[str], averaging: Averaging) -> Array:
        """From a value for each cell of `table(varied)`, in each row of `columns`, to a row for each mean."""
        for name in reversed(varied):
            if name not in averaging.points:
                by_level = columns.reshape(len(columns), len(self.values[name]), -1)
                columns = np.average(by_level, axis=1, weights=averaging.shares.get(name))
        cell = np.zeros(len(averaging.weights), dtype=np.intp)
        for name in reversed(varied):
            if name in averaging.points:
                cell = cell * len(self.values[name]) + averaging.points[name]
        if averaging.points is averaging.means:
            return np.asarray(columns.T[cell])
        shape = (averaging.size, columns.shape[1])
        weights = scipy.sparse.csr_array((averaging.weights, (averaging.mean_of_point, cell)), shape)
        return np.asarray(weights @ columns.T)

    def _require_few(self, means: int) -> None:
        width = self.model.design.width
        if means * width > limits.BASIS_CELLS:
            raise ModelError(f"{means:,} means of {width:,} coefficients are too many")


def _survey(most: Mapping[str, int], frame: ModelFrame) -> dict[str, Any]:
    seen: dict[str, Any] = {}
    for name, count in most.items():
        value = frame.column(name)
        if isinstance(value, Factor):
            seen[name] = LevelCount.of(value)
        elif isinstance(value, Matrix):
            seen[name] = _Seen(value.columns.sum(axis=1), frame.size, np.arange(count + 1.0))
        else:
            present = np.asarray(value if math.isfinite(total := value.sum(dtype=float)) else value[np.isfinite(value)])
            digits = exact_integers(value)
            exact = present if digits is None else digits[~missing(value)]
            distinct = np.unique(exact[:100])
            distinct = distinct if len(distinct) > count else np.unique(exact)
            seen[name] = _Seen(
                total if len(present) == len(value) else present.sum(dtype=float), len(present), distinct[: count + 1]
            )
    return seen


def _merge(most: Mapping[str, int], first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    def merged(a: Any, b: Any, count: int) -> Any:
        if isinstance(a, LevelCount):
            return a.merge(b)
        return _Seen(a.total + b.total, a.rows + b.rows, np.union1d(a.distinct, b.distinct)[: count + 1])

    return {name: merged(first[name], second[name], count) for name, count in most.items()}


def _typical(seen: LevelCount | _Seen, most: int, like: Value) -> Value:
    if isinstance(seen, LevelCount):
        levels = seen.occurring()
        return Factor(np.arange(len(levels)), levels, seen.kind).recoded(
            labelled(like).levels if seen.kind == "logical" else levels
        )
    if isinstance(like, Matrix):
        return Matrix(seen.total[:, np.newaxis] / seen.rows, like.names)
    values = seen.distinct if len(seen.distinct) <= most else np.array([seen.total / seen.rows])
    return dates(values, like.zone) if isinstance(like, Dates) else values
