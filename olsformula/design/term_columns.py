"""The columns of one term: every product of its numeric columns with its factors' codings."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property, reduce
from typing import Any

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.coding import CodedTerm, Coding, contrast_coding
from olsformula.design.variables import Variable
from olsformula.language.values import Matrix
from olsformula.solve.block import CodedColumn

RowIndex = Array | slice


class TermColumns:
    """In x:g, with g a factor of 4 levels, the numeric width is 1, the factor width is 3, and there are 4 cells.

    A cell is one combination of the levels of the term's factors. `span` holds the term's columns in the design.
    """

    def __init__(self, coded: CodedTerm, variables: Mapping[str, Variable], start: int) -> None:
        self.coded = coded
        self.numeric: list[str] = []
        self.codings: dict[str, Coding] = {}
        self.suffixes = []  # for each variable, what follows its name in the labels of its columns
        self._stems = ["" if variables[key].has_own_labels else key for key in coded.term]
        self.numeric_width = self.factor_width = 1
        self.has_power = False
        for key in coded.term:
            variable = variables[key]
            if not variable.levels:
                self.numeric.append(key)
                self.has_power |= variable.is_power
                self.suffixes.append(variable.suffixes)
                self.numeric_width *= len(variable.suffixes)
                continue
            if key in coded.in_full:
                coding = Coding.dummies(variable.levels)
            else:
                coding = contrast_coding(key, variable.levels, variable.contrast)
            self.codings[key] = coding
            self.suffixes.append(coding.suffixes)
            self.factor_width *= len(coding.suffixes)
        self.width = self.numeric_width * self.factor_width
        self.span = slice(start, start + self.width)

    @property
    def cells(self) -> int:
        return math.prod(coding.levels for coding in self.codings.values())

    def names(self) -> list[str]:
        """The first variable varies fastest."""
        names = [self._stems[0] + suffix for suffix in self.suffixes[0]]
        for stem, suffixes in zip(self._stems[1:], self.suffixes[1:]):
            names = [f"{so_far}:{stem}{suffix}" for suffix in suffixes for so_far in names]
        return names

    @cached_property
    def order(self) -> Array:
        """The position within the term of each numeric column (rows) times each factor column (columns)."""
        # Number the columns on a grid with an axis for each variable, then move the factors' axes to the end.
        keys = self.coded.term[::-1]
        grid = np.arange(self.width).reshape([len(suffixes) for suffixes in self.suffixes[::-1]])
        axes = sorted(range(len(keys)), key=lambda axis: keys[axis] in self.codings)
        return grid.transpose(axes).reshape(self.numeric_width, self.factor_width)

    def numbers(self, values: Mapping[str, Any], rows: RowIndex) -> Array:
        """The products of the numeric variables: a vector, or one row for each column."""
        product: Any = None
        for key in self.numeric:
            value = values[key]
            part = value.columns[:, rows] if type(value) is Matrix else value[rows]
            product = part if product is None else _crossed(np.atleast_2d(product), np.atleast_2d(part))
        return product  # type: ignore[no-any-return]

    def fill(self, out: Array, values: Mapping[str, Any], rows: RowIndex, shifts: Array | None) -> None:
        """Write the term's columns into the rows of `out`, with `shifts` taken off the numeric part."""
        if not self.codings:
            self._shifted(values, rows, shifts, out=out)
            return
        if len(self.coded.term) == 1:
            (key,) = self.coded.term
            self.codings[key].columns(values[key].codes[rows], out)
            return
        coded = reduce(_crossed, [coding.columns(values[key].codes[rows]) for key, coding in self.codings.items()])
        if not self.numeric:
            out[:] = coded
        elif self.numeric_width == 1:
            np.multiply(coded, self._shifted(values, rows, shifts), out=out)
        else:
            out[self.order] = self._shifted(values, rows, shifts)[:, np.newaxis] * coded

    def coded_columns(self, values: Mapping[str, Any], rows: RowIndex, shifts: Array | None) -> list[CodedColumn]:
        """The term without its dummies built: each row's cell, with each of the numeric columns."""
        cells, stride = None, 1
        for key, coding in self.codings.items():
            codes = values[key].codes[rows].astype(np.intp)
            cells = codes if cells is None else cells + stride * codes
            stride *= coding.levels
        assert cells is not None
        if not self.numeric:
            return [CodedColumn(cells, None)]
        return [CodedColumn(cells, column) for column in np.atleast_2d(self._shifted(values, rows, shifts))]

    def _shifted(
        self, values: Mapping[str, Any], rows: RowIndex, shifts: Array | None, out: Array | None = None
    ) -> Array:
        columns = self.numbers(values, rows)
        if out is not None and columns.ndim == 1:
            out = out[0]  # NumPy's quickest loop needs equal shapes
        if shifts is None:
            return np.subtract(columns, 0.0, out=out, dtype=np.float64)
        if shifts.ndim:
            shifts = shifts[:, np.newaxis]
        return np.subtract(columns, shifts, out=out, dtype=np.float64)

    def cell_coding(self) -> Any:
        """Cells by factor columns, as a sparse matrix. The first factor varies fastest."""
        product, *others = (coding.sparse for coding in self.codings.values())
        for matrix in others:
            product = scipy.sparse.kron(matrix, product, format="coo")
        return product.tocoo()


def _crossed(fast: Array, slow: Array) -> Array:
    """Every row of one times every row of the other."""
    product = np.multiply(slow[:, np.newaxis], fast, dtype=np.float64)
    return product.reshape(len(slow) * len(fast), product.shape[-1])
