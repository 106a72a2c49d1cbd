"""Find the columns of numbers or dates that Dask has turned into text.

By default Dask converts every column of Python objects to strings, Decimals and dates included. The partitions no
longer tell, but the pandas frame or the Parquet schema at the start of the query still does.
"""

from typing import Any

import pandas as pd
import pyarrow as pa
from dask.dataframe.dask_expr.io import FromPandas
from dask.dataframe.dask_expr.io.parquet import ReadParquet

_NOT_TEXT = {  # by the names that pandas infers
    "decimal": "Decimals",
    "integer": "numbers",
    "floating": "numbers",
    "mixed-integer-float": "numbers",
    "date": "dates",
    "datetime": "dates",
}


def columns_turned_to_text(frame: Any) -> dict[str, str]:
    """What each such column held at first, by its name."""
    texts = _text_columns(frame.dtypes)
    found = {}
    for step in frame.expr.walk():
        if isinstance(step, FromPandas | ReadParquet) and isinstance(step._meta, pd.DataFrame):
            for label in texts & _text_columns(step._meta.dtypes):
                if held := _held_at_first(step, label):
                    found[str(label)] = held
    return found


def _text_columns(dtypes: "pd.Series[Any]") -> set[Any]:
    return {label for label, dtype in dtypes.items() if isinstance(dtype, pd.StringDtype)}


def _held_at_first(step: Any, label: Any) -> str | None:
    if isinstance(step, FromPandas):
        return _NOT_TEXT.get(pd.api.types.infer_dtype(step.operand("frame")._data[label]))
    schema = step._dataset_info["schema"]
    if label not in schema.names:
        return None
    dtype = schema.field(label).type
    if pa.types.is_decimal(dtype):
        return "Decimals"
    return "dates" if pa.types.is_date(dtype) else None
