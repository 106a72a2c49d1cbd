"""Files that differ in their schemas."""

import numpy as np
import pandas as pd
import pyarrow.dataset as ds
import pytest

from olsformula import DataError, ols
from tests.checks import same_fit


def test_dictionaries_that_differ_between_files(df, tmp_path):
    for name, levels in (("first", ["b", "c"]), ("second", ["a"])):
        df[df["g"].isin(levels)].astype({"g": "category"}).to_parquet(tmp_path / f"{name}.parquet")
    same_fit(ols("y ~ g", tmp_path), ols("y ~ g", df))


@pytest.mark.parametrize("change", [lambda df: df.astype({"x": str}), lambda df: df.drop(columns="x")])
def test_a_file_with_another_schema_is_named(df, folder, change):
    change(df).to_parquet(folder / "c.parquet")
    with pytest.raises(DataError, match=r"c\.parquet"):
        ols("y ~ x", folder)


def test_files_may_differ_in_the_order_and_the_width_of_their_columns(df, tmp_path):
    df = df.assign(x=np.where(df.index < 120, df["firm"], df["x"]), day=pd.to_datetime(df["firm"], unit="D"))
    df.loc[120:122, "g"] = ["c", "b", "a"]
    df.loc[:119, "g"] = "a"
    first = df.iloc[:120].astype({"x": "int8", "g": "category"})
    first.assign(day=first["day"].dt.date).to_parquet(tmp_path / "a.parquet")
    df.iloc[120:, ::-1].to_parquet(tmp_path / "b.parquet")
    for data in (tmp_path, ds.dataset(tmp_path)):
        same_fit(ols("y ~ x + g + day", data), ols("y ~ x + g + day", df))
