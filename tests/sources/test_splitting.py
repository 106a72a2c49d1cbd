import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from olsformula import ols
from olsformula.errors import DataError


@pytest.mark.parametrize("held", [pd.DataFrame, pa.Table.from_pandas])
def test_floats_of_16_bits_name_groups(df, held):
    df["half"] = (np.arange(len(df)) % 2 / 2).astype(np.float16)
    fits = ols("y ~ x", held(df), by="half")
    assert list(fits) == [0, 0.5]
    np.testing.assert_allclose(fits[0.5].coef(), ols("y ~ x", df[1::2]).coef())


@pytest.mark.parametrize("cell", [[1], {"a": 1}])
@pytest.mark.parametrize(
    "held", [lambda table: table, pl.DataFrame, pa.Table.to_pandas, lambda t: t.to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_containers_cannot_name_groups(df, held, cell):
    table = pa.table({"y": df["y"], "x": df["x"], "tags": [cell] * len(df)})
    with pytest.raises(DataError, match=r"'tags'.*single values"):
        ols("y ~ x", held(table), by="tags")
