import numpy as np
import polars as pl
import pytest

from olsformula.sources.polars import PolarsTable


@pytest.mark.parametrize("rows", [0, 1, 2, 30])
def test_a_copy_shares_no_memory_with_the_array_under_the_frame(rows):
    values = np.arange(float(rows))
    copy = PolarsTable(pl.DataFrame({"x": values})).copied()
    values += 1
    assert copy.column("x").tolist() == list(range(rows))
