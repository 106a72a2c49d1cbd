"""From whatever the user passed as data to a source."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from olsformula.errors import DataError
from olsformula.sources.memory import DictTable, PandasTable, snapshot
from olsformula.sources.table import Source, Table


def open_source(data: Any) -> Source:
    """The other kinds of data import their libraries here, so that pandas users never load them."""
    if isinstance(data, pd.DataFrame):
        return PandasTable(snapshot(data))
    if isinstance(data, Table):
        return data
    if isinstance(data, Mapping):
        return DictTable(data)
    if isinstance(data, pd.Series):
        return PandasTable(pd.DataFrame([data]))
    if isinstance(data, np.ndarray) and data.dtype.names:
        return DictTable({name: data[name] for name in data.dtype.names})
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        return PandasTable(pd.DataFrame(data))
    library, kind = type(data).__module__.partition(".")[0], type(data).__name__
    if isinstance(data, str | os.PathLike) or (library == "pyarrow" and kind.endswith("Dataset")):
        from olsformula.sources.parquet import ParquetStream

        return ParquetStream(data)
    if library == "dask" and kind == "DataFrame":
        from olsformula.sources.dask import DaskStream

        return DaskStream(data)
    if (library, kind) == ("polars", "DataFrame"):
        from olsformula.sources.polars import PolarsTable

        return PolarsTable(data)
    if (library, kind) == ("pyarrow", "Table"):
        from olsformula.sources.arrow import ArrowTable

        return ArrowTable(data)
    advice = "Call .collect() on it first" if kind == "LazyFrame" else "Build a DataFrame with named columns from it"
    raise DataError(
        f"data must be a data frame, a dict of columns or the path of Parquet files, not a {kind}. {advice}"
    )
