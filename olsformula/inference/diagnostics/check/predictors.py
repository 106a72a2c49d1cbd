"""The variables of a model along which its residuals may bend or fan out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.language.tree import name_text
from olsformula.language.values import Factor, Matrix, numbers
from olsformula.models.model import Model


class Predictor(NamedTuple):
    name: str
    values: Array
    ranks: Array  # from -1 to 1


def numeric_values(model: Model, frame: ModelFrame, keys: Iterable[str]) -> dict[str, Array]:
    """Those of these variables that are numeric. A basis or a power, such as poly(x, 2), gives its column x."""
    found = {}
    for key in keys:
        variable = model.design.variables[key]
        if variable.levels:
            continue
        if len(variable.suffixes) == 1 and not variable.is_power:
            found[key] = numbers(frame.value(key))
            continue
        for column in model.formula.variables[key].names():
            if column in frame.table.names and not isinstance(value := frame.column(column), Factor | Matrix):
                found[name_text(column)] = numbers(value)
    return found


def factor_codes(model: Model, frame: ModelFrame) -> dict[str, Array]:
    """The codes of each factor in the design."""
    values = {key: frame.value(key) for key in model.design.variables}
    return {key: value.codes for key, value in values.items() if isinstance(value, Factor)}


def varies(values: Array, rows: int, *, tolerance: float) -> bool:
    """Whether each row has a finite value, and their range is more than this share of their size."""
    if len(values) != rows or not np.isfinite(values).all():
        return False
    return bool(np.ptp(values) > tolerance * np.abs(values).max())
