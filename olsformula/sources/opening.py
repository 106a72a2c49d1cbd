"""From whatever the user passed as data to a source."""

import glob
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from olsformula.errors import DataError, import_extra
from olsformula.sources.memory import DictTable, PandasTable
from olsformula.sources.table import Source, Table


def open_source(data: Any) -> Source:
    """The table or stream over the user's data. Other libraries are imported only when their data are passed."""
    if isinstance(data, pd.DataFrame):
        return PandasTable(data)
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
    if isinstance(data, str) and _looks_like_a_formula(data):
        raise DataError(
            f"{data!r} was given as the data, but is no file or folder. "
            "The formula comes first and the data second, as in ols('y ~ x', df)"
        )
    return _open_other(data)


def _looks_like_a_formula(text: str) -> bool:
    """A tilde at the start is the home folder, and a file may have one in its name."""
    if "~" not in text[1:] or "://" in text:
        return False
    path = os.path.expanduser(text)
    return not os.path.exists(path) and not glob.glob(path, recursive=True)


def _open_other(data: Any) -> Source:
    library, kind = type(data).__module__.partition(".")[0], type(data).__name__
    paths = data if isinstance(data, list | tuple) else [data]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        import_extra("pyarrow.dataset", "scale")
        from olsformula.sources.parquet import open_paths

        return open_paths(paths)
    if (library, kind) == ("pyarrow", "InMemoryDataset"):  # it cannot be pickled, and its table shares its memory
        return _open_other(data.to_table())
    if library == "pyarrow" and kind.endswith("Dataset") and hasattr(data, "scanner"):
        from olsformula.sources.datasets import open_dataset

        return open_dataset(data)
    if library == "pyarrow" and kind in ("Table", "RecordBatch"):
        from olsformula.sources.arrow import ArrowTable

        return ArrowTable(data if kind == "Table" else import_extra("pyarrow", "scale").table(data))
    if (library, kind) == ("dask", "DataFrame"):
        import_extra("distributed", "scale")
        from olsformula.sources.dask import DaskStream

        return DaskStream(data)
    if (library, kind) == ("polars", "DataFrame"):
        from olsformula.sources.polars import PolarsTable

        return PolarsTable(data)
    if (library, kind) == ("polars", "LazyFrame"):
        from olsformula.sources.lazy import LazyStream

        return LazyStream(data)
    if library == "narwhals" and kind in ("DataFrame", "LazyFrame"):
        return open_source(_unwrapped(data))
    if isinstance(data, Iterator) and library == "builtins":
        raise DataError("data that can be read only once cannot be fitted. If these are paths or rows, pass list(data)")
    raise DataError(
        f"data must be a data frame, a dict of columns or the path of Parquet files, not a {kind}. "
        "Build a DataFrame with named columns from it"
    )


def _unwrapped(frame: Any) -> Any:
    library = frame.implementation.name.lower()
    if library not in ("pandas", "polars", "pyarrow", "dask"):
        raise DataError(f'a narwhals frame over {library} cannot be read. Pass frame.lazy().collect(backend="pyarrow")')
    return frame.to_native()
