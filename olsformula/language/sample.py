"""What a function may know of the whole sample.

A mean, a set of levels or a knot is *learned* once from all rows and then kept, so that a block of a
file and a new row get the fit's own value. With the data in memory it is learned on the spot. With the
data in blocks, the function stops with `Pending`, the blocks' partial results are merged, and the
function runs again.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from olsformula import limits
from olsformula.arrays import Array, Merge, T
from olsformula.errors import DataError
from olsformula.language.quantiles import QuantileSearch, Scan, quantiles
from olsformula.language.tree import Node

if TYPE_CHECKING:
    from olsformula.language.evaluate import Scope
    from olsformula.language.panel import Panel
    from olsformula.language.terms import TermList

# What is learned is filed under the text of an expression and a slot. A call's first question about the sample
# has slot 1, its second slot 2, and so on. The slots below lie outside that range. Saved fits hold these numbers.
Key = tuple[str, int]
Learned = dict[Key, Any]
COLUMN_ZONE = -2  # the time zone of a column of dates
COLUMN_KIND = -1  # "numeric", or the kind of factor
SUMMARY = 0  # the value of a call such as mean(x)
_DEPENDS_ON_ORDER = 1000  # present if a row's value depends on the other rows
FITTED_ROWS = 1001  # a few rows, beside which a user's function is checked; no other slot is meant for rows
_STORE_IT = "Store it as a column first"


class Extent(Enum):
    """Which rows an expression is evaluated on."""

    ALL = auto()  # the whole sample, in memory
    BLOCK = auto()  # one block of a sample that is read in pieces
    NEW = auto()  # rows to predict for


class SampleStatistic(NamedTuple):
    """One block's `partial` result. `merge` joins two of them, and `finish` makes the statistic from the total."""

    partial: Any
    merge: Merge[Any]
    finish: Callable[[Any], Any]


class Pending(Exception):
    """Raised when `statistics` must be merged over all blocks before the expression can be evaluated."""

    def __init__(self, statistics: dict[Key, SampleStatistic]) -> None:
        self.statistics = statistics


def _unchanged(partial: T) -> T:
    return partial


class BasisBudget:
    """Counts the cells of one formula's bases (splines, polynomials), to refuse them before memory runs out."""

    def __init__(self) -> None:
        self._cells: dict[int, int] = {}  # by the identity of the call, since equal calls are each computed

    def reserve(self, call: Node, columns: int, rows: int) -> None:
        if columns > limits.COLUMNS or columns * rows > limits.BASIS_CELLS:
            raise DataError(
                f"{columns:,} columns of {rows:,} rows are too many: the limits are {limits.COLUMNS:,} columns "
                f"and {limits.BASIS_CELLS:,} cells"
            )
        for node in call.walk():  # a basis takes the place of those that it is made from
            self._cells.pop(id(node), None)
        self._cells[id(call)] = columns * rows
        total = sum(self._cells.values())
        if total > limits.BASIS_CELLS:
            raise DataError(
                f"with this one, the formula's bases have {total:,} cells, and the limit is {limits.BASIS_CELLS:,}. "
                "Use fewer columns, or fit from a Parquet file, which is read in blocks"
            )


class Sample:
    """The whole sample, as one call in a formula sees it."""

    def __init__(
        self,
        node: Node,
        learned: Learned,
        rows: Extent,
        size: int,
        bases: BasisBudget | None = None,
        scope: Scope | None = None,
    ) -> None:
        self._scope = scope
        self._request = scope.request if scope else None
        self.node = node
        self.rows = rows
        self.size = size
        self._learned = learned
        self._bases = bases
        self._questions = 0

    @property
    def function_name(self) -> str:
        """The name under which the table of functions lists this call."""
        return self.node.bare_head.replace("numpy.", "np.")

    def _take_key(self) -> Key:
        """The key of this call's next question. A function must ask its questions in the same order each time."""
        self._questions += 1
        return self.node.text, self._questions

    def learn(self, summarise: Callable[[], T], merge: Merge[T], finish: Callable[[T], Any] = _unchanged) -> Any:
        """A statistic of all rows, computed at the fit and looked up afterwards.

        `summarise` gives the partial result of the rows in hand, and only it may refer to the data. For a mean it gives
        a sum and a count, `merge` adds two such pairs, and `finish` divides.
        """
        key = self._take_key()
        if key not in self._learned:
            if self.rows is Extent.BLOCK:
                raise Pending({key: SampleStatistic(summarise(), merge, finish)})
            self._learned[key] = finish(summarise())
        return self._learned[key]

    def decide(self, judge: Callable[[], T]) -> T:
        """What `judge` says of the first rows seen. The fit keeps it for all later blocks and new rows."""
        return self._once(self._take_key(), judge)

    def learn_at_once(self, compute: Callable[[], T]) -> T:
        """Like `learn`, for a statistic that cannot be merged from blocks. Data in blocks are refused."""
        self.refuse_blocks("it needs all the rows at once")
        return self.decide(compute)

    def keep_rows(self, choose: Callable[[], T]) -> T:
        """The rows that `choose` picks from the first rows seen, which the fit keeps."""
        return self._once((self.node.text, FITTED_ROWS), choose)

    def _once(self, key: Key, compute: Callable[[], T]) -> T:
        if key not in self._learned:
            self._learned[key] = compute()
        kept: T = self._learned[key]
        return kept

    def keep_as_summary(self, summary: T) -> T:
        """Keep this call's value with the fit, as one value for the whole sample."""
        self._learned[self.node.text, SUMMARY] = summary
        self._learned.pop((self.node.text, FITTED_ROWS), None)
        return summary

    def varies_by_row(self, node: Node) -> bool:
        """Whether an evaluated expression reads a column other than through a summary."""
        if node.kind == "name":
            return (node.head, COLUMN_KIND) in self._learned
        return (node.text, SUMMARY) not in self._learned and any(map(self.varies_by_row, node.parts))

    def quantiles(self, values: Array, probabilities: Array) -> Array:
        """The whole sample's quantiles of the values that are not missing."""
        key = self._take_key()
        search: QuantileSearch = self._learned.get(key) or QuantileSearch(probabilities)
        if search.result is not None:
            return search.result
        present = values[~np.isnan(values)]
        if self.rows is Extent.BLOCK:
            raise Pending({key: SampleStatistic(search.scan(present), Scan.merge, search.advance)})
        result = quantiles(present, probabilities)
        self._learned[key] = QuantileSearch(probabilities, result=result)
        return result

    def refuse_blocks(self, reason: str, remedy: str = _STORE_IT) -> None:
        """Raise if the data are read in blocks."""
        if self.rows is Extent.BLOCK:
            raise DataError(f"this cannot be computed in blocks, because {reason}. {remedy}")

    def needs_other_rows(self, remedy: str = _STORE_IT) -> None:
        """Record that a row's value depends on the other rows, as a lag does, and refuse blocks and new rows."""
        reason = "its value in one row depends on the other rows or on their order"
        self._refuse_across_units(remedy)
        self.refuse_blocks(reason)
        if self.rows is Extent.NEW:
            raise DataError(f"this cannot be computed for new rows, because {reason}. {remedy}")
        self._learned[self.node.text, _DEPENDS_ON_ORDER] = True

    def _refuse_across_units(self, remedy: str) -> None:
        if self.is_panel:
            raise DataError(
                f"it goes by the position of the rows, so it would cross the units of the panel. {remedy}, "
                "or use l, f, d, lag or diff, which go by unit and time"
            )
        if self._request and self._request.formula.absorbed:
            raise DataError(
                "it goes by the position of the rows, so beside absorbed factors it would cross from one unit to "
                "the next. For lag and diff, name the unit and the time, as in panel=('firm', 'year'). "
                f"For anything else: {remedy[0].lower()}{remedy[1:]}"
            )

    @property
    def is_panel(self) -> bool:
        return bool(self._request and self._request.panel)

    def panel(self) -> Panel:
        """The rows by unit and time. Refused unless they are a whole panel."""
        if self._scope is None or not self.is_panel:
            raise DataError(
                f"{self.function_name}() goes by unit and time. Name their columns in ols or glm, as in "
                f"panel=('firm', 'year'). If {self.function_name} is your own function, pass it in env="
            )
        self.refuse_blocks("a unit's other periods may lie in another block", f"{_STORE_IT}, or fit in memory")
        if self.rows is Extent.NEW and not self._scope.is_whole:
            raise DataError(
                "this cannot be computed for rows on their own or in blocks, because it needs the unit's other "
                f"periods. {_STORE_IT}"
            )
        return self._scope.panel

    def chosen_rows(self) -> Array | slice:
        """An index of the rows in hand that the subset chooses."""
        return self._scope.chosen_rows() if self._scope else slice(None)

    @property
    def stands_beside_constant(self) -> bool:
        """Whether this call is a term of its own, in a model whose other terms already give a constant."""
        if self._request is None:
            return False
        formula = self._request.formula
        side: TermList = formula
        if formula.instruments and self.node.text not in formula.variables:
            side = formula.instruments.first_stage
        if (self.node.text,) not in side.terms:
            return False
        earlier = side.terms[: side.terms.index((self.node.text,))]
        follows_another_such_call = any(side.variables[term[0]].head == self.node.head for term in earlier)
        return side.intercept or bool(formula.absorbed) or follows_another_such_call

    @property
    def depends_on_other_rows(self) -> bool:
        """Whether `needs_other_rows` was called for this expression during the fit."""
        return (self.node.text, _DEPENDS_ON_ORDER) in self._learned

    def check_length(self, length: float) -> int:
        """The length of a vector that is about to be made, if it is within the limit."""
        most = max(limits.VECTOR_LENGTH, self.size)
        if not 0 <= length <= most:
            raise DataError(f"a vector of length {length:g} is out of proportion to the data: the limit is {most:,}")
        return int(length)

    def check_basis(self, columns: int) -> None:
        """Count a basis of this many columns against the limit. Call it before the basis is computed."""
        (self._bases or BasisBudget()).reserve(self.node, columns, self.size)


class BasisPlanned(Exception):
    """A basis has told its size, and is not computed yet."""


class PlanningSample(Sample):
    """Stops a function as soon as it has told the size of its basis."""

    def check_basis(self, columns: int) -> None:
        super().check_basis(columns)
        raise BasisPlanned
