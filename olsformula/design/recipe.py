"""How the formula's variables are computed from any table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from olsformula.arrays import T
from olsformula.design.frame import ModelFrame, fitted_frame, new_frame
from olsformula.design.request import Request
from olsformula.language.evaluate import Scope
from olsformula.language.functions.factors import with_fitted_levels
from olsformula.language.sample import Extent, Learned
from olsformula.language.values import Factor, labelled, numbers
from olsformula.sources.table import Source, Table


@dataclass(frozen=True)
class Recipe:
    """From any table to its model frame. It is sent to the workers that hold the rows."""

    request: Request
    constants: Mapping[str, Any]
    learned: Learned
    levels: Mapping[str, tuple[str, ...]]

    def without_vectors(self) -> Recipe:
        """Enough for new rows, which never use the vectors that were given beside the fitted ones."""
        if not self.request.env:
            return self
        return replace(self, request=replace(self.request, env={}))

    def scope(self, table: Table, rows: Extent) -> Scope:
        return Scope(table, self.constants, self.learned, rows)

    def frame(self, table: Table, rows: Extent = Extent.BLOCK) -> ModelFrame:
        return self.with_levels(fitted_frame(self.request, self.scope(table, rows), table))

    def with_levels(self, frame: ModelFrame) -> ModelFrame:
        for key, levels in self.levels.items():
            frame.values[key] = labelled(frame.values[key]).recoded(levels)
        return frame

    def new_frame(self, table: Table, only: Iterable[str] | None = None) -> ModelFrame:
        nodes = self.request.predictors if only is None else {key: self.request.predictors[key] for key in only}
        frame = new_frame(nodes, self.scope(table, Extent.NEW), table)
        for key in nodes:
            if key in self.levels:
                frame.values[key] = with_fitted_levels(labelled(frame.values[key]), self.levels[key], nodes[key].text)
            elif isinstance(frame.values[key], Factor):
                frame.values[key] = numbers(frame.values[key])
        return frame

    def on_new_rows(self, source: Source, step: Callable[[ModelFrame], T], also: Iterable[str] = ()) -> T:
        """A result for each row of new data. From a stream it is lazy, and only the columns needed are read."""
        if isinstance(source, Table):
            return step(self.new_frame(source))
        needed = [name for node in self.request.predictors.values() for name in node.names()]
        columns = [name for name in dict.fromkeys([*needed, *also]) if name in source.names]
        lazy: T = source.per_row(columns, lambda table: step(self.new_frame(table)))
        return lazy

    def columns(self, source: Source, also: Iterable[str] = ()) -> list[str]:
        return [name for name in dict.fromkeys([*self.request.names, *also]) if name in source.names]
