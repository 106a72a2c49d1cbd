"""How the formula's variables are computed from any table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from olsformula.arrays import T
from olsformula.design.frame import ModelFrame, fitted_frame, new_frame
from olsformula.design.request import Request
from olsformula.language.evaluate import Scope
from olsformula.language.functions.factors import with_fitted_levels
from olsformula.language.sample import COLUMN_KIND, COLUMN_ZONE, Extent, Learned
from olsformula.language.tree import Node
from olsformula.language.values import Factor, labelled, numbers
from olsformula.sources.table import Source, Table

if TYPE_CHECKING:
    from olsformula.design.groupings import Grouping


@dataclass(frozen=True)
class Recipe:
    """From any table to its model frame. It is sent to the workers that hold the rows."""

    request: Request
    constants: Mapping[str, Any]
    learned: Learned
    levels: Mapping[str, tuple[str, ...]]
    groupings: Mapping[str, Grouping] = field(default_factory=dict)

    def without_vectors(self) -> Recipe:
        """Enough for new rows, which never use the vectors that were given beside the fitted ones."""
        if not self.request.env:
            return self
        return replace(self, request=replace(self.request, env={}))

    def scope(self, table: Table, extent: Extent, *, is_whole: bool = False) -> Scope:
        return Scope(table, self.constants, self.learned, extent, self.request, is_whole=is_whole)

    def frame(self, table: Table, extent: Extent = Extent.BLOCK) -> ModelFrame:
        """The frame of fitted rows."""
        scope = self.scope(table, extent)
        if self.request.panel and extent is Extent.ALL:
            scope.panel.require_unique()
        frame = fitted_frame(self.request, scope, table)
        if self.groupings:
            self._add_codes(frame)
            frame = self.rows_with_levels(frame)
        return self.with_levels(frame)

    def _add_codes(self, frame: ModelFrame) -> None:
        for grouping in self.groupings.values():
            if all(key in frame.values for key in grouping.variables):
                frame.values[grouping.key] = grouping.find(frame.values)

    def rows_with_levels(self, frame: ModelFrame) -> ModelFrame:
        """The frame without the rows whose level of some grouping was dropped."""
        codes = [grouping.all_codes(frame) for grouping in self.groupings.values()]
        lacking = [own < 0 for own in codes if own.min(initial=0) < 0]
        if not lacking:
            return frame
        is_dropped = np.logical_or.reduce(lacking)[frame.kept_rows]
        return frame.only(~is_dropped) if is_dropped.any() else frame

    def with_levels(self, frame: ModelFrame) -> ModelFrame:
        """Give the frame's factors the fitted levels, in place."""
        for key, levels in self.levels.items():
            frame.values[key] = labelled(frame.values[key]).recoded(levels)
        return frame

    def new_frame(self, table: Table, only: Iterable[str] | None = None, *, is_whole: bool = False) -> ModelFrame:
        """The frame of rows to predict, with all the predictors or `only` some.

        Lags need `is_whole`, which says that the table holds all the new rows.
        """
        nodes = self._predictors(only)
        only_groups = self._only_groups()
        as_given = [key for key in only_groups if key in nodes and self._is_plain_column(nodes[key], table)]
        frame = new_frame(nodes, self.scope(table, Extent.NEW, is_whole=is_whole), table, as_given)
        self._add_codes(frame)
        for key in nodes:
            if key in self.levels:
                factor = self._where_absorbed_levels_are_known(labelled(frame.values[key]), key, frame)
                frame.values[key] = with_fitted_levels(factor, self.levels[key], nodes[key].text)
            elif isinstance(frame.values[key], Factor) and key not in only_groups:
                frame.values[key] = numbers(frame.values[key])
        return frame

    def _predictors(self, only: Iterable[str] | None) -> Mapping[str, Node]:
        """The variables that new rows must give. Those of random effects count only if `only` names them."""
        if only is None:
            return self.request.predictors
        known = self.request.predictors | self.request.random_predictors
        return {key: known[key] for key in only}

    def _where_absorbed_levels_are_known(self, factor: Factor, key: str, frame: ModelFrame) -> Factor:
        """The factor, with its new levels made missing in rows whose absorbed level is new too.

        Such a row has no prediction anyway, so the factor's new level is no error.
        """
        for absorbed in self.request.formula.absorbed:
            grouping = self.groupings.get(absorbed.written.text)
            if grouping is None or grouping.key not in frame.values:
                continue
            is_new = (grouping.all_codes(frame) < 0) & (factor.recoded(self.levels[key]).codes < 0)
            factor = replace(factor, codes=np.where(is_new, -1, factor.codes))
        return factor

    def _only_groups(self) -> list[str]:
        """The variables that name levels of groupings, and are never needed as numbers or columns."""
        request = self.request
        others = (request.formula.used, request.offsets, request.absorbed_slopes, request.random_slopes)
        groups = request.grouping_variables | request.random_groups
        return [key for key in groups if not any(key in keys for keys in others)]

    def _is_plain_column(self, node: Node, table: Table) -> bool:
        """Dates are not plain, since new ones are moved to the fitted zone."""
        was_column = node.kind == "name" and (node.head, COLUMN_KIND) in self.learned
        return was_column and node.head in table.names and (node.head, COLUMN_ZONE) not in self.learned

    def on_new_rows(
        self,
        source: Source,
        step: Callable[[ModelFrame], T],
        also: Iterable[str] = (),
        only: Sequence[str] | None = None,
    ) -> T:
        """A result for each row of new data. From a stream it is lazy, and only the columns needed are read."""
        if isinstance(source, Table):
            return step(self.new_frame(source, only, is_whole=True))
        needed = [name for node in self._predictors(only).values() for name in node.names()]
        columns = [name for name in dict.fromkeys([*needed, *also]) if name in source.names]
        lazy: T = source.per_row(columns, lambda table: step(self.new_frame(table, only)))
        return lazy

    def columns(self, source: Source, also: Iterable[str] = ()) -> list[str]:
        """The columns of the source that a pass must read."""
        return [name for name in dict.fromkeys([*self.request.names, *also]) if name in source.names]
