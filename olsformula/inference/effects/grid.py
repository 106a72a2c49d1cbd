"""The reference grid: every level of each factor, and a typical value of each covariate."""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from olsformula import limits
from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.design.variables import find_label
from olsformula.errors import ModelError
from olsformula.language.convert import as_value
from olsformula.language.functions.factors import LevelCount
from olsformula.language.times import dates
from olsformula.language.values import (
    Dates,
    Factor,
    Matrix,
    Value,
    exact_integers,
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
    nodes = recipe.request.predictors
    inputs = {key: [name for name in node.names() if name in sample.table.names] for key, node in nodes.items()}
    factors = [key for key in nodes if key in recipe.levels and key in sample.values]
    discrete = {name for key in factors if not is_logical(sample.values[key]) for name in inputs[key]}
    most = {name: limits.COLUMNS if name in discrete else 2 for names in inputs.values() for name in names}
    seen = model.data.fold(partial(_survey, most), partial(_merge, most))
    values = {name: _typical(seen[name], most[name], sample.table.column(name)) for name in most}
    return TypicalValues(inputs, discrete, values)


def cell_counts(model: Model, factors: Sequence[str]) -> Array:
    """The number of fitted rows in each cell of some of the design's factors, with one axis for each."""
    shape = tuple(len(model.data.recipe.levels[key]) for key in factors)
    return model.data.fold(partial(_count_cells, factors, shape), operator.add)


def _count_cells(factors: Sequence[str], shape: tuple[int, ...], frame: ModelFrame) -> Array:
    cells = np.ravel_multi_index([labelled(frame.value(key)).codes for key in factors], shape)
    return np.bincount(cells, minlength=math.prod(shape)).reshape(shape)


class ReferenceGrid:
    """The values that each column takes. A number with only two values, or inside `factor()`, keeps them all."""

    def __init__(self, model: Model, at: Mapping[str, Any] | None = None) -> None:
        self.model = model
        typical: TypicalValues = model.data.saved.get("grid") or typical_values(model)
        self.inputs = typical.inputs
        self.discrete = typical.discrete
        self.values = dict(typical.values)
        for name, given in (at or {}).items():
            self.values[self.column(name)] = as_value(given, name)

    def column(self, given: str) -> str:
        """The column that a name, or a variable such as factor(cyl), refers to."""
        meanings = {key: names[0] for key, names in self.inputs.items() if len(names) == 1} | {
            name: name for name in self.values
        }
        return meanings[find_label(given, meanings, "the model has no predictor")]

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

    def averaged_rows(self, targets: Sequence[str]) -> tuple[Array, Array]:
        """The design row and the offset of each combination of the targets, averaged equally over all else.

        A term depends on few columns, so each is averaged over its own small grid.
        """
        design, request = self.model.design, self.model.data.request
        sizes = [len(self.values[name]) for name in targets]
        if math.prod(sizes) * design.width > limits.BASIS_CELLS:
            raise ModelError(f"{math.prod(sizes):,} means of {design.width:,} coefficients are too many")
        cells = dict(zip(targets, np.unravel_index(np.arange(math.prod(sizes)), sizes, order="F") if targets else ()))
        rows, offsets = np.ones((math.prod(sizes), design.width)), np.zeros(math.prod(sizes))
        parts: dict[tuple[str, ...], list[Any]] = defaultdict(list)
        for part, keys in [
            *((term, term.coded.term) for term in design.terms),
            *((key, [key]) for key in request.offsets),
        ]:
            used = {name for key in keys for name in self.inputs[key] if len(self.values[name]) > 1}
            parts[tuple(sorted(used, key=lambda name: (name not in targets, name)))].append(part)
        for varied, sharing in parts.items():
            needed = {key for part in sharing for key in ([part] if isinstance(part, str) else part.coded.term)}
            frame = self.model.data.recipe.new_frame(self.table(varied), needed)
            own = [name for name in varied if name in targets]
            own_sizes = [len(self.values[name]) for name in own]
            cell = (
                np.ravel_multi_index([cells[name] for name in own], own_sizes, order="F")
                if own
                else np.zeros(1, dtype=np.intp)
            )
            for part in sharing:
                if isinstance(part, str):
                    offsets += numbers(frame.values[part]).reshape(-1, math.prod(own_sizes)).mean(axis=0)[cell]
                else:
                    columns = np.empty((part.width, frame.table.size))
                    part.fill(columns, frame.values, slice(None), None)
                    rows[:, part.span] = columns.reshape(part.width, -1, math.prod(own_sizes)).mean(axis=1).T[cell]
        return rows, offsets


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
