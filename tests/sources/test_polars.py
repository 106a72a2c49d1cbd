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


def test_copying_leaves_the_frame_as_it_was():
    columns = {
        "x": [1.0, None, 3.0],
        "text": ["a", None, "b"],
        "level": pl.Series(["u", "v", "u"], dtype=pl.Enum(["v", "u"])),
        "category": pl.Series(["u", "v", "u"], dtype=pl.Categorical),
        "lists": [[1], [], [2, 3]],
        "records": [{"a": 1}, {"a": 2}, None],
        "objects": pl.Series([1j, 2j, 3j], dtype=pl.Object),
        "": [None, None, None],
    }
    frame = pl.concat([pl.DataFrame(columns)] * 2, rechunk=False)
    before = frame.to_dict(as_series=False)
    assert PolarsTable(frame).copied().native.to_dict(as_series=False) == before
    assert frame.to_dict(as_series=False) == before
