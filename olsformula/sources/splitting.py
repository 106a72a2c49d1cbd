"""Split a table's rows by the values of some columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import DataError, did_you_mean, listed
from olsformula.sources.table import Table


def split_rows(table: Table, by: Sequence[str]) -> dict[Any, Array]:
    """The positions of each group, under the keys that pandas gives, in its order. Rows without a key are in none."""
    for name in by:
        if not isinstance(name, str) or name not in table.names:
            raise DataError(
                "by takes names of columns, "
                f"and there is no column {str(name)[:50]!r}.{did_you_mean(str(name), table.names)}"
            )
    if len(set(by)) < len(by):
        raise DataError(f"by names a column twice: {listed(by)}")
    keys = {name: _groupable(table.original(name)) for name in by}
    try:
        grouped = pd.DataFrame(keys).groupby(list(by), observed=True)
        sizes = grouped.size()
    except (TypeError, ValueError, NotImplementedError) as error:
        raise DataError(f"the rows cannot be grouped by {listed(by)}, which must hold single values") from error
    codes = grouped.ngroup().to_numpy(dtype=np.intp, na_value=len(sizes))
    # NumPy sorts narrow integers by radix, in linear time. Rows without a key come last.
    order = codes.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")
    ends = sizes.to_numpy().cumsum().tolist()
    return {key: order[start:stop] for key, start, stop in zip(sizes.index.tolist(), [0, *ends], ends)}


def _groupable(column: Any) -> Any:
    """pandas cannot group by floats of 16 bits."""
    if str(getattr(column, "dtype", "")) in ("float16", "halffloat[pyarrow]"):
        return column.astype(np.float64)
    return column
