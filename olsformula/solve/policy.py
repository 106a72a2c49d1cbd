"""Every threshold that chooses the solver's path. They trade speed for digits, and none changes what is computed.

The solver reads `policy.current` at each choice, so a test can replace it to force a path on small data.
"""

import math
from dataclasses import dataclass

from olsformula.arrays import spans

_ASSUMED_STREAM_ROWS = 1_000_000


@dataclass(frozen=True)
class Policy:
    """A cell is one value of the design. `rows` is None before the first pass over a stream."""

    # QR from the start
    small_cells: float = 40_000
    short_rows_per_column: float = 0.5
    # Cholesky, while the largest variance inflation stays below a limit
    cholesky_inflation: float = 1e5
    cholesky_inflation_if_qr_is_slow: float = 1e8
    slow_qr_operations: float = 2e10
    # Factors that are held as codes, by their number of columns
    large_cells: float = 200_000
    coded_columns_if_large: float = 8
    coded_columns_if_small: float = 201
    coded_cells_per_column: float = 8
    counted_inflation: float = 1e8  # up to which leverages and sandwiches are counted by cell too
    eliminated_levels: float = 300
    narrow_columns: float = 12  # beside an eliminated factor, up to which inference always goes round the triangle
    # Refinement, by the relative error that calls for it
    small_tolerance: float = 2e-12
    large_tolerance: float = 1e-8
    rss_tolerance: float = 1e-11
    unrefined_inflation: float = 100  # of a numeric column, after Cholesky
    # Sandwiches, by the ratio of variances in the meat that calls for QR of the scores
    meat_condition: float = 1e7
    swamped_share: float = 0.01  # of the rows, which must be affected too where coded factors make QR slow
    # Blocks
    cached_cells: int = 1 << 17
    least_block_rows: int = 2048
    least_coded_block_rows: int = 1 << 16
    most_coded_block_cells: int = 1 << 24
    kept_block_cells: float = 20_000  # up to which a fit keeps its one block
    responses_per_pass: int = 64  # of a cbind, whose products with one another grow as the square
    # Threads
    most_shares: int = 8
    threaded_cells: float = 3_000_000
    threaded_columns: float = 32  # beyond which BLAS's own threads do as well
    threaded_entries: float = 1 << 18  # of the sparse table of absorbed factors
    threaded_block_cells: int = 1 << 18  # so that each NumPy call is long beside the wait for Python's lock
    # The groups of by=, solved together
    stacked_columns: float = 40
    stacked_inflation: float = 1e6
    stacked_tolerance: float = 1e-9
    # Absorbed factors. The remainder is the unknowns of all but the largest.
    absorbed_batch_rows: int = 1 << 17
    dense_table_cells_per_row: float = 2
    unsorted_entries: int = 1 << 21
    subtracted_within_share: float = 0.05  # from which the within cross-products need no pass of their own
    dense_remainder: int = 200
    exact_rank_remainder: int = 1000
    linking_levels_per_level: int = 2  # of the largest factor, that are tried first for connecting the others
    plain_steps: int = 12
    quickly_formed_steps: float = 4  # up to this cost of forming the remainder, steps that crawl are cut short
    crawling_rate: float = 0.1  # the share of the squared residual that a step leaves
    most_steps: int = 5000
    sparse_slowdown: float = 20  # an entry's part in a step, in operations of a factorisation
    factor_entries: float = 2e7  # allowed for any data
    factor_entries_per_entry: float = 8  # allowed for each entry of the tables
    band_waste: float = 4  # the most that a band may hold for each entry of the envelope
    refined_within_share: float = 1e-6  # of a column's squares, below which its effects get a second pass
    distant_slope_share: float = 1e-10  # of the squares of t in g[[t]], that must be due to its spread
    # The variances of mixed models. A decrement is the fall in the criterion that a step promises.
    level_rank_tolerance: float = 1e-13  # the share of an effect's squares at a level that rounding can leave
    zero_variance_share: float = 1e-14  # of the largest variance in its block
    least_curvature: float = 1e-10  # where each coordinate alone has 1
    unturned_inflation: float = 1e4  # beyond which the effects' columns are turned to their principal axes
    invertible_variance_ratio: float = 1e4  # of the largest variance of a factor's effects to the smallest
    criterion_rounding: float = 1e-13
    cancelled_rounding: float = 4e-15  # of a sum of squares, that stays in what the effects leave of it
    most_cancelled_rounding: float = 1e-2  # a larger rise in the criterion is never put down to that
    near_decrement: float = 2
    newton_decrement: float = 1e-14
    average_information_decrement: float = 1e-10
    stalled_decrement: float = 1e-7  # below which a search that gains no more has converged
    most_variance_steps: int = 200
    few_levels_per_effect: float = 6  # up to which the search has many starts
    many_levels_per_effect: float = 100  # beyond which even a singular fit has only one

    def is_small(self, rows: int | None, width: int) -> bool:
        return rows is not None and rows * (width + 1) <= self.small_cells

    def is_short(self, rows: int | None, width: int) -> bool:
        """Whether the rows themselves take much less room than a square factor."""
        return rows is not None and rows < self.short_rows_per_column * width

    def most_inflation(self, rows: int | None, width: int, *, has_codes: bool) -> float:
        """Cross-products of coded factors are so much cheaper than QR that more lost digits are worth winning back."""
        if has_codes and (rows or _ASSUMED_STREAM_ROWS) * width**2 > self.slow_qr_operations:
            return self.cholesky_inflation_if_qr_is_slow
        return self.cholesky_inflation

    def holds_as_codes(self, rows: int | None, width: int, *, columns: int, cells: int) -> bool:
        """Whether a term, whose factors have these columns and cells, is left unexpanded."""
        is_large = rows is None or rows * width > self.large_cells
        fewest = self.coded_columns_if_large if is_large else self.coded_columns_if_small
        return columns >= fewest and cells <= self.coded_cells_per_column * columns

    def is_narrow(self, rows: int | None, *, levels: int, others: int) -> bool:
        """Whether a pass with the columns beside an eliminated factor costs less than the dense triangle."""
        return others <= self.narrow_columns or (rows or _ASSUMED_STREAM_ROWS) * others**2 <= levels**3

    def shares(self, rows: int, block_rows: int, *, columns: int, sums: int = 0) -> list[list[slice]]:
        """The spans of a pass's blocks, in shares for the threads. A lone thread would take `block_rows` at a time.

        Each share has `sums` totals of its own, so there are only two if those are many.
        """
        if rows * columns < self.threaded_cells or columns > self.threaded_columns or rows < 2:
            return [spans(0, rows, block_rows)]
        block_rows = max(block_rows, self.threaded_block_cells // columns)
        pairs_of_blocks = math.ceil(rows / block_rows / 2)
        blocks = spans(0, rows, math.ceil(rows / pairs_of_blocks / 2))
        count = 2 if sums > block_rows else self.most_shares
        return [blocks[share] for share in spans(0, len(blocks), math.ceil(len(blocks) / count))]

    def dense_rows(self, columns: int) -> int:
        """The rows of a dense block: few enough to stay in the cache."""
        return max(self.least_block_rows, self.cached_cells // columns)

    def coded_rows(self, dense_columns: int, largest_table: int) -> int:
        """The rows of a block with coded factors: enough to outweigh the table that they are counted into."""
        return max(self.least_coded_block_rows, min(largest_table, self.most_coded_block_cells // dense_columns))

    def absorbed_rows(self, columns: int) -> int:
        """The rows of a batch that is summed by level."""
        return max(1, min(self.absorbed_batch_rows, self.most_coded_block_cells // 4 // columns))

    def counts_densely(self, cells: int, rows: int) -> bool:
        """Whether the table of two absorbed factors is an array."""
        return cells <= min(self.dense_table_cells_per_row * rows, self.most_coded_block_cells)

    def most_factor_entries(self, table_entries: int) -> float:
        """The room for the remainder of absorbed factors, or for its factorisation."""
        return max(self.factor_entries, self.factor_entries_per_entry * table_entries)


current = Policy()
