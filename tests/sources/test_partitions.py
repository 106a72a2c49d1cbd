"""Keys in the names of folders."""

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from olsformula import ols
from tests.checks import same_fit


def test_hive_partitions(df, tmp_path):
    df.to_parquet(tmp_path, partition_cols=["g", "firm"], index=False)
    same_fit(ols("y ~ x + g + firm", tmp_path), ols("y ~ x + g + firm", df))


def test_only_the_folders_below_the_path_are_keys(df, tmp_path):
    root = tmp_path / "run=[1]"
    df[["y", "x", "g"]].to_parquet(root, partition_cols=["g"])
    for data in (root, sorted(root.glob("*/*")), f"{tmp_path}/*/*/*.parquet", root.as_uri()):
        same_fit(ols("y ~ .", data), ols("y ~ x + g", df))


@pytest.mark.parametrize(
    "values",
    [
        [1, 20, 2**40],
        [0.5, 1.0, 1e-7],
        [True, False, None],
        ["1", "0x1F", "nan"],
        pd.date_range("2020", periods=3).date,
    ],
    ids=str,
)
def test_keys_without_metadata_take_the_type_that_fits(df, tmp_path, values):
    frame = df[["y"]].assign(key=[values[row % 3] for row in range(len(df))])
    table = pa.Table.from_pandas(frame).replace_schema_metadata()
    ds.write_dataset(table, tmp_path, format="parquet", partitioning=["key"], partitioning_flavor="hive")
    same_fit(ols("y ~ key", tmp_path), ols("y ~ key", frame))
