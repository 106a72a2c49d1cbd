"""The weights of the rows to predict, which set the width of a prediction interval."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.recipe import Recipe
from olsformula.design.request import WEIGHTS
from olsformula.errors import DataError, FormulaError, ModelError
from olsformula.language.convert import as_value
from olsformula.language.evaluate import Scope
from olsformula.language.sample import Extent
from olsformula.language.tree import Node
from olsformula.language.values import numbers
from olsformula.sources.table import Source, Table


class NewWeights(ABC):
    @property
    def columns(self) -> Sequence[str]:
        """The columns of the new data that the weights are computed from."""
        return ()

    @abstractmethod
    def _values(self, table: Table) -> Array: ...

    def of(self, table: Table) -> Array:
        """One weight for each row."""
        weights = self._values(table)
        if len(weights) not in (1, table.size):
            raise DataError(f"weights has {len(weights):,} values for {table.size:,} rows")
        if np.count_nonzero(weights < 0):
            raise DataError("the weights of the rows to predict must not be negative")
        return np.broadcast_to(weights, table.size)


def new_weights(given: Node | Any, recipe: Recipe, source: Source) -> NewWeights | None:
    """From an expression, a vector or a number. None stands for the fit's own expression, if it has one."""
    in_memory = isinstance(source, Table)
    if isinstance(given, Node):
        return _Expression(given, recipe, Extent.ALL if in_memory else Extent.BLOCK)
    if given is not None:
        if np.size(given) > 1 and not in_memory:
            raise DataError("with data in blocks, weights must be one number or name columns")
        return _Given(given)
    own = recipe.request.weights
    if own is not None and own.head == WEIGHTS:
        raise ModelError("the fit's weights were a vector, so those of new rows are unknown. Pass weights= to predict")
    return None if own is None else _Expression(own, recipe, Extent.NEW)


@dataclass(frozen=True)
class _Given(NewWeights):
    vector: Any

    def _values(self, table: Table) -> Array:
        if isinstance(self.vector, pd.Series):
            return numbers(table.aligned(self.vector, "weights")[0])
        return numbers(as_value(self.vector, "weights"))


@dataclass(frozen=True)
class _Expression(NewWeights):
    """The fit's own expression uses what the fit learned. Another learns from the rows that it is given."""

    node: Node
    recipe: Recipe
    extent: Extent

    @property
    def columns(self) -> Sequence[str]:
        return self.node.names()

    def _values(self, table: Table) -> Array:
        learned = self.recipe.learned if self.extent is Extent.NEW else {}
        try:
            with np.errstate(all="ignore"):
                return numbers(Scope(table, self.recipe.constants, learned, self.extent).value(self.node))
        except FormulaError as error:
            raise FormulaError(
                f"a prediction interval needs the new rows' weights, from weights= or the data, but {error}"
            ) from None
