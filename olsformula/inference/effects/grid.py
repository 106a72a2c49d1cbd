"""The reference grid: every level of each factor, and a typical value of each covariate."""

from __future__ import annotations

import copy
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from olsformula import limits
from olsformula.arrays import Array
from olsformula.design.variables import find_label
from olsformula.errors import ModelError
from olsformula.inference.effects.survey import columns_with_gaps, levels_or_means, with_missing_value
from olsformula.language.convert import as_value
from olsformula.language.functions.dates import read_times
from olsformula.language.functions.indicators import factor_arguments
from olsformula.language.times import dates
from olsformula.language.values import (
    Dates,
    Factor,
    Matrix,
    Value,
    is_logical,
    numbers,
    words,
)
from olsformula.models.model import Model
from olsformula.sources.memory import DictTable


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
    most_distinct = {name: limits.COLUMNS if name in discrete else 2 for names in inputs.values() for name in names}
    values = levels_or_means(model, most_distinct)
    # A factor that is a bare column has lost its incomplete rows. One such as addNA(g) may make a level of them.
    bare = {node.head for node in nodes.values() if node.kind == "name"}
    if computed := sorted(discrete - bare):
        for name in columns_with_gaps(model, computed):
            values[name] = with_missing_value(values[name])
    return TypicalValues(inputs, discrete, values)


class GridWeights(NamedTuple):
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
        meanings = {key: names[0] for key, names in self.inputs.items() if len(names) == 1}
        meanings |= {name: name for name in self.values}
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
        cells = _all_combinations(varied, sizes)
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

    def equal_weights(self, targets: Sequence[str]) -> GridWeights:
        """A mean for each combination of the targets, the first varying fastest."""
        sizes = [len(self.values[name]) for name in targets]
        size = math.prod(sizes)
        self._require_few(size)
        means = _all_combinations(targets, sizes)
        return GridWeights(means, size, points=means, mean_of_point=np.arange(size), weights=np.ones(size), shares={})

    def weighted_rows(self, weighting: GridWeights) -> tuple[Array, Array]:
        """The design row and the offset of each mean. The offset is NaN for one that has no points.

        A term depends on few columns, so each is averaged over its own small grid.
        """
        design, request = self.model.design, self.model.data.request
        self._require_few(weighting.size)
        rows, offsets = np.ones((weighting.size, design.width)), np.full(weighting.size, np.nan)
        offsets[weighting.mean_of_point] = 0.0
        recipe = self.model.data.recipe
        terms_by_grid = defaultdict(list)
        for term in design.terms:
            terms_by_grid[self._varied_columns(term.coded.term, weighting)].append(term)
        for varied, terms in terms_by_grid.items():
            frame = recipe.new_frame(self.table(varied), {key for term in terms for key in term.coded.term})
            for term in terms:
                columns = np.empty((term.width, frame.table.size))
                term.fill(columns, frame.values, slice(None), None)
                rows[:, term.span] = self._average(columns, varied, weighting)
        for key in request.offsets:
            varied = self._varied_columns([key], weighting)
            offset = numbers(recipe.new_frame(self.table(varied), {key}).values[key])
            offsets += self._average(offset[np.newaxis], varied, weighting)[:, 0]
        return rows, offsets

    def _varied_columns(self, variables: Sequence[str], weighting: GridWeights) -> tuple[str, ...]:
        """Those that the variables read and that have several values. The columns of the points come first."""
        used = {name for key in variables for name in self.inputs[key] if len(self.values[name]) > 1}
        return tuple(sorted(used, key=lambda name: (name not in weighting.points, name)))

    def _average(self, columns: Array, varied: Sequence[str], weighting: GridWeights) -> Array:
        """From a value for each cell of `table(varied)`, in each row of `columns`, to a row for each mean."""
        for name in reversed(varied):
            if name not in weighting.points:
                by_level = columns.reshape(len(columns), len(self.values[name]), -1)
                columns = np.average(by_level, axis=1, weights=weighting.shares.get(name))
        cell = np.zeros(len(weighting.weights), dtype=np.intp)
        for name in reversed(varied):
            if name in weighting.points:
                cell = cell * len(self.values[name]) + weighting.points[name]
        if weighting.points is weighting.means:  # each mean is one point
            return np.asarray(columns.T[cell])
        shape = (weighting.size, columns.shape[1])
        weights = scipy.sparse.csr_array((weighting.weights, (weighting.mean_of_point, cell)), shape)
        return np.asarray(weights @ columns.T)

    def _require_few(self, means: int) -> None:
        width = self.model.design.width
        if means * width > limits.BASIS_CELLS:
            raise ModelError(f"{means:,} means of {width:,} coefficients are too many")


def _all_combinations(names: Sequence[str], sizes: Sequence[int]) -> dict[str, Array]:
    """For each name, the position of its value in each combination. The first varies fastest."""
    if not names:
        return {}
    return dict(zip(names, np.unravel_index(np.arange(math.prod(sizes)), sizes, order="F")))
