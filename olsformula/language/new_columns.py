"""Read a column of new data as the kind of column that was fitted: times, numbers, logical values or labels."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from olsformula.errors import DataError, did_you_mean, listed
from olsformula.language.functions.dates import read_times
from olsformula.language.sample import COLUMN_KIND, COLUMN_ZONE, Learned
from olsformula.language.tree import Node
from olsformula.language.values import Factor, Value, has_words, is_logical, labelled, logical, missing, numbers

if TYPE_CHECKING:
    from olsformula.language.evaluate import Columns


def new_column(node: Node, columns: Columns, learned: Learned) -> Value:
    """The column that `node` names."""
    name = node.head
    if name not in columns.names:
        offer = did_you_mean(name, columns.names)
        raise node.error(f"the new data have no column {name!r}, which the model needs.{offer}")
    column, fitted_kind = columns.column(name), learned[name, COLUMN_KIND]
    if (name, COLUMN_ZONE) in learned:
        try:
            return read_times(column, learned[name, COLUMN_ZONE])
        except DataError as error:
            raise node.error(f"{name!r} held dates in the fit, but in the new data {error}.") from None
    if fitted_kind == "numeric":
        return _as_numeric(node, column)
    if fitted_kind == "logical":
        return _as_logical(column)
    return replace(labelled(column), kind=fitted_kind)


def _as_logical(column: Value) -> Factor:
    """Words stay labels, which are later matched to FALSE and TRUE."""
    if has_words(column):
        return replace(column, kind="factor")
    values = numbers(column)
    return logical(values != 0, missing=np.isnan(values))


def _as_numeric(node: Node, column: Value) -> Value:
    """Text is read if it is unambiguous, as digits and ISO dates are."""
    if not isinstance(column, Factor):
        return column
    if is_logical(column):
        return numbers(column)
    if missing(column).all():
        return np.full(len(column), np.nan)
    with suppress(ValueError):
        return column.per_row([float(level) for level in column.levels], np.nan)
    with suppress(DataError):
        return read_times(column)
    shown = listed(column.levels, 3)
    raise node.error(f"{node.head!r} was numeric in the fit, but is text in the new data: {shown}.")
