"""The design matrix of a list of terms, which is only ever built a block at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from olsformula import limits
from olsformula.arrays import Array, T, spans
from olsformula.design.centres import SampledRows
from olsformula.design.coding import CodedTerm
from olsformula.design.frame import ModelFrame
from olsformula.design.request import RESPONSE, WEIGHTS
from olsformula.design.term_columns import RowIndex, TermColumns
from olsformula.design.variables import Variable
from olsformula.errors import DataError
from olsformula.language.formula import term_label
from olsformula.language.values import Value, numbers
from olsformula.solve import policy
from olsformula.solve.block import Block, Layout
from olsformula.solve.problem import Centring
from olsformula.threads import side_by_side

INTERCEPT = "(Intercept)"


class Arrangement(NamedTuple):
    """What a design takes from the rows. The first two have an entry for each term."""

    is_coded: list[bool]  # whether the term is held as codes, rather than as dense columns
    shifts: list[Array | None]  # what is subtracted from its numeric columns
    centring: Centring

    @staticmethod
    def plain(term_count: int) -> Arrangement:
        """Dense columns that are not centred."""
        return Arrangement(is_coded=[False] * term_count, shifts=[None] * term_count, centring=Centring())


class Design:
    """`sample` gives the values at which columns are centred, or else what a saved design took from them."""

    def __init__(
        self,
        terms: Sequence[CodedTerm],
        intercept: bool,
        variables: Mapping[str, Variable],
        sample: ModelFrame | Arrangement,
        rows: int | None,
    ) -> None:
        self.intercept = intercept
        self.variables = variables
        self.terms: list[TermColumns] = []
        self.width = int(intercept)
        for coded in terms:
            self.terms.append(TermColumns(coded, variables, self.width))
            self.width += self.terms[-1].width
            if self.width > limits.COLUMNS:
                widest = max(self.terms, key=lambda term: term.width)
                raise DataError(
                    f"the design has more than {limits.COLUMNS:,} columns, which is the limit; "
                    f"{term_label(widest.coded.term)} alone has {widest.width:,}. Use fewer terms or levels"
                )
        # Columns that add up to one in every row: the intercept, or a full set of dummies.
        self.constant = range(1) if intercept else self._first_full_factor()
        self._small_frame: ModelFrame | None = None
        self._small_block: Block | None = None
        if isinstance(sample, Arrangement):
            self._is_coded, self._shifts, self.centring = sample
        else:
            self._is_coded = [self._holds_as_codes(term, rows) for term in self.terms]
            self._shifts = [None] * len(self.terms)
            self.centring = self._centre(sample)
            if rows == sample.size and rows * self.width <= policy.current.kept_block_cells:
                self._small_frame = sample
        self.layout = self._layout() if any(self._is_coded) else Layout(self.width, self.width + 1)

    def _holds_as_codes(self, term: TermColumns, rows: int | None) -> bool:
        if not term.codings:
            return False
        return policy.current.holds_as_codes(rows, self.width, columns=term.factor_width, cells=term.cells)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds none of the rows."""
        return {**self.__dict__, "_small_frame": None, "_small_block": None}

    def without_rows(self) -> Design:
        """The same design, less the block that it keeps of small data."""
        if self._small_frame is None:
            return self
        design = Design.__new__(Design)
        design.__dict__ = self.__getstate__()
        return design

    @property
    def arrangement(self) -> Arrangement:
        return Arrangement(self._is_coded, self._shifts, self.centring)

    @cached_property
    def names(self) -> list[str]:
        names = [name for term in self.terms for name in term.names()]
        return [INTERCEPT, *names] if self.intercept else names

    @property
    def labels(self) -> list[str]:
        return [term_label(term.coded.term) for term in self.terms]

    @property
    def coded(self) -> list[CodedTerm]:
        return [term.coded for term in self.terms]

    @property
    def powers(self) -> list[int]:
        return [column for term in self.terms if term.has_power for column in range(term.span.start, term.span.stop)]

    def _first_full_factor(self) -> range:
        full = (term.span for term in self.terms if len(term.coded.in_full) == len(term.coded.term))
        return next((range(span.start, span.stop) for span in full), range(0))

    def _centre(self, sample: ModelFrame) -> Centring:
        """Shift the numeric part of each term whose factor part stands earlier as a term of its own."""
        entries: list[tuple[int, int, float]] = []
        spreads: list[float] = []
        bases: dict[Any, int] = {}
        sampled = SampledRows.of(sample)
        for position, term in enumerate(self.terms):
            start, factors = term.span.start, (tuple(term.codings), term.coded.in_full)
            if not term.numeric:
                bases[factors] = start
            elif factors in bases or (not term.codings and self.constant and self.constant.stop <= start):
                columns = term.numbers(sample.values, sampled.rows)
                bulks = [sampled.bulk(column) for column in (columns if columns.ndim > 1 else [columns])]
                centres = [bulk.centre for bulk in bulks]
                self._shifts[position] = np.array(centres if columns.ndim > 1 else centres[0])
                for index, (centre, spread) in enumerate(bulks):
                    for base, column in self._bases_and_columns(term, index, bases.get(factors, 0)):
                        entries.append((base, column, centre))
                        spreads.append(spread)
        return Centring(tuple(entries), tuple(spreads))

    def _bases_and_columns(self, term: TermColumns, index: int, first_base: int) -> list[tuple[int, int]]:
        """The columns that hold one numeric column of a term, each with a column that takes up its shift."""
        start = term.span.start
        if not term.codings:
            return [(base, start + index) for base in self.constant]
        within_term = range(term.width) if term.numeric_width == 1 else term.order[index].tolist()
        return [(first_base + cell, start + column) for cell, column in enumerate(within_term)]

    def _layout(self) -> Layout:
        coded_terms = [term for term, is_coded in zip(self.terms, self._is_coded) if is_coded]
        is_dense = np.ones(self.width + 1, dtype=bool)
        for term in coded_terms:
            is_dense[term.span] = False
        dense = np.flatnonzero(is_dense)
        entries = [(np.ones(len(dense)), np.arange(len(dense)), dense)]
        cells: list[int] = []
        groups: list[int] = []
        factor_lists = [tuple(term.codings) for term in coded_terms]
        for term, factors in zip(coded_terms, factor_lists):
            coding = term.cell_coding()
            for positions in term.order:
                entries.append(
                    (coding.data, len(dense) + sum(cells) + coding.row, term.span.start + positions[coding.col])
                )
                cells.append(term.cells)
                groups.append(factor_lists.index(factors))
        values, stored, columns = map(np.concatenate, zip(*entries))
        expansion = scipy.sparse.csr_array((values, (stored, columns)), shape=(len(dense) + sum(cells), self.width + 1))
        of_dummies = [
            term
            for term in coded_terms
            if not term.numeric and all(c.indicated is not None for c in term.codings.values())
        ]
        diagonal = max((range(term.span.start, term.span.stop) for term in of_dummies), key=len, default=range(0))
        return Layout(self.width, len(dense), tuple(cells), tuple(groups), expansion, diagonal)

    def block(self, values: Mapping[str, Value], rows: RowIndex, size: int, centred: bool = True) -> Block:
        dense = np.empty((self.layout.dense, size))
        at = int(self.intercept)
        dense[:at] = 1.0
        dense[-1] = 0.0
        coded_columns = []
        for term, shifts, is_coded in zip(self.terms, self._shifts, self._is_coded):
            if is_coded:
                coded_columns += term.coded_columns(values, rows, shifts if centred else None)
            else:
                term.fill(dense[at : at + term.width], values, rows, shifts if centred else None)
                at += term.width
        return Block(self.layout, dense, coded_columns)

    def centred_block(self, batch: Batch) -> Block:
        """Small data keep their one block, since building it costs more than most of what is done with it."""
        if batch.frame is not self._small_frame or batch.size != batch.frame.size:
            return self.block(batch.frame.values, batch.rows, batch.size)
        if self._small_block is None:
            self._small_block = self.block(batch.frame.values, batch.rows, batch.size)
        return Block(self.layout, self._small_block.numbers.copy(), self._small_block.coded_columns)

    def batches(self, frame: ModelFrame, offsets: Sequence[str]) -> Iterator[Batch]:
        """One after another. There is at least one."""
        return (Batch(self, frame, span, offsets) for span in spans(0, frame.size, self.layout.block_rows))

    def in_shares(
        self, job: Callable[[Iterator[Batch]], T], frame: ModelFrame, offsets: Sequence[str], *, sums: int = 0
    ) -> list[T]:
        """The job's result, of about `sums` numbers, for each share of the batches. Shares run side by side."""

        def of_share(share: list[slice]) -> T:
            return job(Batch(self, frame, span, offsets) for span in share)

        return side_by_side(of_share, self.layout.shares(frame.size, sums))


class Batch:
    """Some consecutive kept rows of a frame."""

    def __init__(self, design: Design, frame: ModelFrame, span: slice, offsets: Sequence[str]) -> None:
        self.design = design
        self.frame = frame
        self.span = span
        self.size: int = span.stop - span.start
        self.rows = frame.positions(span)
        self.weights = numbers(self.value(WEIGHTS)) if WEIGHTS in frame.values else None
        self.offset: Array | None = None
        for key in offsets:
            self.offset = self.plus_offset(numbers(self.value(key)))
        self._block: Block | None = None

    def value(self, key: str) -> Value:
        return self.frame.values[key][self.rows]

    @property
    def response(self) -> Array:
        return numbers(self.value(RESPONSE))

    @property
    def block(self) -> Block:
        if self._block is None:
            self._block = self.design.centred_block(self)
        return self._block

    def uncentred_block(self) -> Block:
        return self.design.block(self.frame.values, self.rows, self.size, centred=False)

    def plus_offset(self, values: Array) -> Array:
        return values if self.offset is None else values + self.offset

    def less_offset(self, values: Array) -> Array:
        return values if self.offset is None else values - self.offset
