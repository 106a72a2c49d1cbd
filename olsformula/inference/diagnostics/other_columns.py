"""A look at the columns of the user's frame, whether or not the model uses them."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.errors import DataError
from olsformula.language.values import Factor, Integers, Matrix, missing, numbers

Column = Array | Factor

_FIRST_ROWS = 200  # enough to tell measurements from labels
_ID_WORDS = frozenset(
    {"id", "subject", "subj", "patient", "person", "participant", "individual", "unit", "group", "grp", "g", "cluster"}
    | {"firm", "company", "school", "class", "site", "centre", "center", "clinic", "hospital", "store", "team"}
    | {"state", "country", "county", "region", "district", "city", "village", "household", "family"}
    | {"block", "plot", "batch", "lot", "litter", "animal", "lab", "machine", "operator"}
)


class Columns:
    """Rows are given by their positions among those that the fit kept."""

    def __init__(self, frame: ModelFrame) -> None:
        self.frame = frame
        # A name in brackets stands for a vector that was given as an argument.
        self.names = [name for name in frame.table.names if not (name.startswith("(") and name.endswith(")"))]

    def read(self, name: str, rows: Array | None = None) -> Column | None:
        """None for what is not a single column of values, or was left out of a pickle."""
        rows = np.arange(self.frame.size) if rows is None else rows
        try:
            value = self.frame.table.peek(name, rows if self.frame.kept is None else self.frame.kept[rows])
        except DataError:
            return None
        return None if isinstance(value, Matrix) else value

    def first(self, name: str, count: int = _FIRST_ROWS) -> Column | None:
        return self.read(name, np.arange(min(count, self.frame.size)))

    def labelling(self) -> list[str]:
        """The columns that may name groups: text, categories, booleans and whole numbers."""
        return [name for name in self.names if may_label(self.first(name))]


def may_label(column: Column | None) -> bool:
    if column is None:
        return False
    if isinstance(column, Factor):
        return True
    values = numbers(column)[~missing(column)]
    return bool(np.isfinite(values).all() and (values == np.round(values)).all())


def group_codes(column: Column) -> tuple[Array, int]:
    """Codes from 0 in order of appearance, with -1 for a missing value, and the number of groups."""
    if isinstance(column, Factor):
        keys = column.codes
    elif isinstance(column, Integers) and column.exact is not None:
        keys = column.exact
    else:
        keys = np.asarray(column)
    is_present = ~missing(column)
    codes = np.full(len(keys), -1)
    codes[is_present], distinct = pd.factorize(keys[is_present])
    return codes, len(distinct)


def lies_in_runs(codes: Array) -> bool:
    """Whether the rows of a group lie together: the group changes far less often than it would in shuffled rows."""
    shares = np.bincount(codes + 1) / len(codes)
    changes_if_shuffled = len(codes) * (1 - float(shares @ shares))
    return bool(0 < np.count_nonzero(np.diff(codes)) <= 0.6 * changes_if_shuffled)


def words_in(name: str) -> list[str]:
    """The words of schoolID, school_id or school.id, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def is_named_as_id(name: str) -> bool:
    """The last word decides, since family_size is no id."""
    words = [word for word in words_in(name) if word not in ("no", "nr", "number", "code")]
    return bool(words) and words[-1] in _ID_WORDS


def less_trend(values: Array, along: Array, degree: int) -> Array:
    """What is left after a line in a variable, and a polynomial in its ranks."""
    distinct, ranks = np.unique(along, return_inverse=True)
    curves = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(distinct)), degree)
    line = (distinct - distinct[0]) / (np.ptp(distinct) or 1.0)
    basis = np.column_stack([curves, line])[ranks]
    coefficients = np.linalg.lstsq(basis.T @ basis, basis.T @ values, rcond=1e-10)[0]
    return np.asarray(values - basis @ coefficients)
