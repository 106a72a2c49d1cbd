"""The rows of a model. In memory they are evaluated once; from a stream, again in every pass."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from olsformula.arrays import Array, Merge, T
from olsformula.design.absent import AbsentRows, AbsentRowsError
from olsformula.design.census import Census
from olsformula.design.coding import CodedTerm, code_terms
from olsformula.design.design import Design
from olsformula.design.frame import ModelFrame
from olsformula.design.learning import learn_from_stream
from olsformula.design.recipe import Recipe
from olsformula.design.request import LISTED_ROWS, RESPONSE, Request
from olsformula.design.variables import Variable, describe_variables
from olsformula.errors import DataError, ModelError
from olsformula.language.formula import Term
from olsformula.language.quantiles import QuantileSearch, Scan, quantiles
from olsformula.language.sample import Extent
from olsformula.language.tree import Node
from olsformula.language.values import Factor, Value, has_words
from olsformula.sources.frozen import frozen
from olsformula.sources.memory import DictTable
from olsformula.sources.stored import StoredTable
from olsformula.sources.table import NO_ROWS, PILOT_ROWS, SelectedTable, Source, Stream, Table

# In resampled rows, the variable that numbers the draws, so that a cluster that was drawn twice can count as two.
COPY = Node("name", "(copy)", "(copy)")


@dataclass
class ModelData:
    """A source of rows, with the recipe that evaluates them.

    `sample` is the whole frame if the data are in memory, and otherwise that of the first rows.
    """

    source: Source
    recipe: Recipe
    sample: ModelFrame
    variables: dict[str, Variable]
    counted: Census | None  # a stream without factors is counted during its first pass
    also_stored: Sequence[str] = ()  # columns that a pickle keeps besides those of the request
    saved: Mapping[str, Any] = field(default_factory=dict)  # what a loaded fit knows in place of its rows

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds only the columns, and the entries of `env`, that the fit uses."""
        self._require_unchanged()
        request, source, table = self.request, self.source, self.sample.table
        columns = [*request.names, *self.also_stored]
        if isinstance(source, Table):
            stored_table = StoredTable(table, columns)
            source = stored_table if source is table else StoredTable(source, columns)
        else:
            stored_table = StoredTable(table, request.names)
        return vars(self) | {
            "source": source,
            "recipe": replace(self.recipe, request=replace(request, env=request.used_env(source))),
            "sample": replace(self.sample, table=stored_table),
        }

    def hand_over(self) -> None:
        """From now on the user may edit the data, so each pass first makes sure that they have not."""
        if isinstance(self.source, Table):
            self.source.hand_over()

    def _require_unchanged(self) -> None:
        if isinstance(self.source, Table):
            self.source.require_unchanged()

    def _require_not_loaded(self) -> None:
        if isinstance(self.source, AbsentRows):
            raise AbsentRowsError

    def unless_rows_are_gone(self, compute: Callable[[], T]) -> T | None:
        """None if it takes a pass over rows that were not saved, or over files that can no longer be read."""
        if self.in_memory:
            return compute()
        try:
            return compute()
        except (AbsentRowsError, DataError, OSError):
            return None

    @property
    def request(self) -> Request:
        return self.recipe.request

    @property
    def in_memory(self) -> bool:
        return isinstance(self.source, Table)

    @property
    def census(self) -> Census:
        if self.counted is None:
            self.fold(lambda frame: 0, max)  # any first pass counts the rows
        assert self.counted is not None
        return self.counted

    def whole(self, purpose: str) -> ModelFrame:
        """The frame of all the rows. `purpose` names what needs them, for the error if they are a stream."""
        self._require_not_loaded()
        if not self.in_memory:
            raise ModelError(
                f"{purpose} needs all the rows at once, but these data are read in blocks. Fit a sample in memory"
            )
        self._require_unchanged()
        return self.sample

    def resampled(self, positions: Array, replaced: Mapping[str, Value]) -> ModelData:
        """The rows at these positions of the table, which may repeat, with some variables `replaced`.

        Nothing is learned again, so the same design applies and each coefficient keeps its meaning.
        """
        table = SelectedTable(self.sample.table, positions)
        values = {key: value[positions] for key, value in self.sample.values.items()}
        frame = ModelFrame({**values, **replaced}, table, table.size)
        return ModelData(table, self.recipe, frame, self.variables, Census.of(frame, ()))

    def relearned(self, stays: Array) -> ModelData:
        """The data as if the table had only the rows that `stays` marks: knots, means and levels are theirs.

        As from `prepare`, they have no groupings yet.
        """
        request, sample = self.request, self.sample
        # Vectors with a value for each row are columns of the sample's table already.
        env = {name: given for name, given in request.env.items() if name in self.recipe.constants}
        subset = None
        if request.subset:  # the rows that it chose, since positions would now mean others
            chosen = np.arange(sample.table.size)[sample.kept_rows]
            new_positions = np.cumsum(stays) - 1
            env[LISTED_ROWS] = new_positions[chosen[stays[chosen]]]
            subset = Node("name", LISTED_ROWS, LISTED_ROWS)
        return prepare(replace(request, env=env, subset=subset), SelectedTable(sample.table, np.flatnonzero(stays)))

    def without_rows(self) -> ModelData:
        """The data without their stream, to be sent to the workers that hold its rows."""
        return self if self.in_memory else replace(self, source=Table(0), sample=ModelFrame({}, Table(0), 0))

    @property
    def has_rows(self) -> bool:
        """False after `without_rows`."""
        return not isinstance(self.source, Table) or self.source.size > 0 or self.sample.size > 0

    @property
    def extent(self) -> Extent:
        """How much of the sample each frame of a fold holds."""
        return Extent.ALL if self.in_memory else Extent.BLOCK

    def first_rows(self, count: int) -> ModelFrame:
        """Some rows with weight, at no cost of a pass."""
        self._require_not_loaded()
        frame = self.sample.without_zero_weights()
        if frame.size <= count:
            return frame
        kept = np.arange(count) if frame.kept is None else frame.kept[:count]
        return replace(frame, size=count, kept=kept)

    def quantiles(self, values_of: Callable[[ModelFrame], Array], probabilities: Array) -> Array:
        """The exact quantiles of a statistic of the rows."""
        if self.in_memory:
            return quantiles(values_of(self.whole("quantiles")), probabilities)
        search = QuantileSearch(probabilities)
        while search.result is None:
            search = search.advance(self.fold(partial(_scan, search, values_of), Scan.merge))
        return search.result

    def fold_with(self, other: ModelData, step: Callable[[ModelFrame, ModelFrame], T], merge: Merge[T]) -> T:
        """A fold over the frames that two models make of the same rows."""
        self._require_not_loaded()
        other._require_not_loaded()
        if self.in_memory and other.in_memory:
            return step(self.whole("anova"), other.whole("anova"))
        if isinstance(self.source, Table) or self.source != other.source:
            raise ModelError(
                "fits to data in blocks can be compared only if they read the same rows of the same source"
            )
        one, another = self.recipe, other.recipe
        columns = one.columns(self.source, other.request.names)
        return self.source.fold(columns, lambda table: step(one.frame(table), another.frame(table)), merge)

    def fold(self, step: Callable[[ModelFrame], T], merge: Merge[T], also: Iterable[str] = ()) -> T:
        """The merged results of `step` on every frame. `also` names columns that it reads beyond the model's."""
        if isinstance(self.source, Table):
            self.source.require_unchanged()
            return step(self.sample)
        recipe, columns = self.recipe, self.recipe.columns(self.source, also)
        if self.counted:
            return self.source.fold(columns, lambda table: step(recipe.frame(table)), merge)
        result: T
        census, result = self.source.fold(columns, partial(_with_census, recipe, step), partial(_merge_both, merge))
        self.counted = census.checked()
        return result

    def per_row(self, step: Callable[[ModelFrame], T], also: Iterable[str] = ()) -> T:
        """The pandas results of `step` on every frame, end to end, and lazy where the source is."""
        if isinstance(self.source, Table):
            self.source.require_unchanged()
            return step(self.sample)
        recipe = self.recipe
        lazy: T = self.source.per_row(recipe.columns(self.source, also), lambda table: step(recipe.frame(table)))
        return lazy

    def coded(self, terms: Iterable[Term]) -> list[CodedTerm]:
        return code_terms(terms, self.request.formula.intercept, self.recipe.levels.__contains__)

    def design(
        self, terms: Sequence[CodedTerm] | None = None, variables: Mapping[str, Variable] | None = None
    ) -> Design:
        self._require_not_loaded()
        formula = self.request.formula
        coded = self.coded(formula.terms) if terms is None else terms
        return Design(coded, formula.intercept, variables or self.variables, self.sample, self.known_rows)

    @property
    def known_rows(self) -> int | None:
        return self.counted.kept if self.counted else None


def _with_census(recipe: Recipe, step: Callable[[ModelFrame], T], table: Table) -> tuple[Census, T]:
    frame = recipe.frame(table)
    return Census.of(frame, ()), step(frame)


def _merge_both(merge: Merge[T], first: tuple[Census, T], second: tuple[Census, T]) -> tuple[Census, T]:
    return first[0].merge(second[0]), merge(first[1], second[1])


def _scan(search: QuantileSearch, values_of: Callable[[ModelFrame], Array], frame: ModelFrame) -> Scan:
    return search.scan(values_of(frame))


def prepare(request: Request, source: Source) -> ModelData:
    """Evaluate the request on the data: learn what its functions need, count the rows, and find the factors' levels."""
    if isinstance(source, Table):
        source = frozen(source)
    bound, constants = request.bound(source)
    recipe = Recipe(request, constants, {}, {})
    if isinstance(bound, Table):
        if not bound.size:
            raise DataError(NO_ROWS)
        sample = recipe.frame(bound, Extent.ALL)
    else:
        pilot = bound.pilot(recipe.columns(bound))
        learn_from_stream(recipe, bound, pilot, request.expressions)
        sample = stream_sample(recipe, bound, pilot)
    used = request.column_variables
    factors = [key for key, value in sample.values.items() if isinstance(value, Factor) and key in used]
    if has_words(sample.values[RESPONSE]):
        factors.append(RESPONSE)
    census = None
    if isinstance(bound, Table):
        census = Census.of(sample, factors).checked()
    elif factors:
        census = _census_of_stream(recipe, bound, factors).checked()
    variables = describe_variables(request, sample, census)
    if census and factors:
        levels = {key: variables[key].levels if key in used else census.levels[key].occurring() for key in factors}
        recipe = Recipe(request, constants, recipe.learned, levels)
    return ModelData(source, recipe, recipe.with_levels(sample), variables, census)


def _census_of_stream(recipe: Recipe, stream: Stream, factors: Sequence[str]) -> Census:
    return stream.fold(recipe.columns(stream), lambda table: Census.of(recipe.frame(table), factors), Census.merge)


def stream_sample(recipe: Recipe, stream: Stream, pilot: Table) -> ModelFrame:
    """The frame of the pilot, or of later rows if none of its own has weight: columns are centred on the sample."""
    sample = recipe.frame(pilot)
    if sample.without_zero_weights().size:
        return sample
    columns = recipe.columns(stream)
    return recipe.frame(stream.fold(columns, partial(_first_weighted_rows, recipe, columns), _first_with_rows))


def _first_weighted_rows(recipe: Recipe, columns: Sequence[str], table: Table) -> Table:
    frame = recipe.frame(table).without_zero_weights()
    rows = np.arange(table.size)[frame.positions(slice(PILOT_ROWS))]
    return DictTable({name: table.column(name)[rows] for name in columns})


def _first_with_rows(first: Table, second: Table) -> Table:
    return first if first.size else second
