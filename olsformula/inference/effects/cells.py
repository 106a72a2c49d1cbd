"""The combinations of the grid's values that occur in the data, and how often."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.design.request import RESPONSE, WEIGHTS
from olsformula.language.values import Factor, Matrix, Value, exact_integers, labelled, missing, numbers
from olsformula.models.model import Model, prior_weights_or_ones


class Cells(NamedTuple):
    """Only those that occur, so there are never more than the data have rows."""

    names: list[str]
    codes: Array  # a row for each cell: for each name, a position among its values in the grid
    counts: Array  # of rows or trials, or the sum of their weights

    def margin(self, names: Sequence[str]) -> Cells:
        """The cells of some of the columns, summed over the rest."""
        return _tallied(names, self.codes[:, [self.names.index(name) for name in names]], self.counts)

    def merge(self, other: Cells) -> Cells:
        return _tallied(self.names, np.vstack([self.codes, other.codes]), np.append(self.counts, other.counts))


def occupied_cells(model: Model, values: Mapping[str, Value]) -> Cells:
    """`values` lists all that each of the columns takes."""
    saved: Cells | None = model.data.saved.get("occupied")
    if saved is not None and set(values) <= set(saved.names):
        return saved.margin(list(values))
    return model.data.fold(partial(_count, model.without_rows(), dict(values)), Cells.merge)


def _count(model: Model, values: Mapping[str, Value], frame: ModelFrame) -> Cells:
    codes = np.empty((frame.size, len(values)), dtype=np.intp, order="F")
    for column, (name, listed) in enumerate(values.items()):
        codes[:, column] = _positions(frame.column(name), listed)
    return _tallied(list(values), codes, _weights(model, frame))


def _weights(model: Model, frame: ModelFrame) -> Array:
    if isinstance(frame.value(RESPONSE), Matrix):  # a row of cbind(successes, failures) stands for its trials
        return model.of_frame(prior_weights_or_ones, frame)
    return numbers(frame.value(WEIGHTS)) if WEIGHTS in frame.values else np.ones(frame.size)


def _positions(column: Value, listed: Value) -> Array:
    """A missing value is the last that is listed."""
    last = len(listed) - 1
    if isinstance(listed, Factor):
        position_of_code = np.full(len(listed.levels) + 1, last)
        position_of_code[listed.codes] = np.arange(len(listed))
        return np.asarray(position_of_code[labelled(column).recoded(listed.levels).codes])
    present = _exactly(listed)[~missing(listed)]
    return np.where(missing(column), last, np.searchsorted(present, _exactly(column)).clip(max=last))


def _exactly(value: Value) -> Array:
    digits = exact_integers(value)
    return np.asarray(value) if digits is None else digits


def _tallied(names: Sequence[str], codes: Array, weights: Array) -> Cells:
    """The distinct rows of `codes`, in order, with the sums of their weights. Those with none are left out."""
    cell = np.zeros(len(codes), dtype=np.intp)
    for column in codes.T:  # renumbered at each step, so that no product of sizes can overflow
        cell = pd.factorize(cell * (column.max(initial=0) + 1) + column, sort=True)[0]
    counts = np.bincount(cell, weights)
    member = np.empty(len(counts), dtype=np.intp)
    member[cell] = np.arange(len(cell))
    return Cells(list(names), codes[member[counts > 0]], counts[counts > 0])
