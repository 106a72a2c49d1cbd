"""What pandas and Polars note in a schema."""

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

from olsformula import ols
from tests.checks import same_fit


@pytest.mark.parametrize("ordered", [False, True])
def test_a_categorical_keeps_its_order_and_its_contrasts(df, tmp_path, ordered):
    df["g"] = pd.Categorical(df["g"], ["c", "a", "b"], ordered)
    df.to_parquet(tmp_path / "a.parquet")
    same_fit(ols("y ~ g", tmp_path), ols("y ~ g", df))


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["c", "é;1", "a", "b"])], ids=["Categorical", "Enum"])
def test_a_polars_factor_is_the_same_in_arrow_and_in_files(df, tmp_path, dtype):
    frame = pl.from_pandas(df.sort_values("g", ascending=False)).cast({"g": dtype})
    frame.write_parquet(tmp_path / "whole.parquet", row_group_size=30)
    frame.write_parquet(tmp_path / "parts", partition_by="g")
    for data in (frame.to_arrow(), frame.lazy(), tmp_path / "whole.parquet", tmp_path / "parts"):
        same_fit(ols("y ~ g", data), ols("y ~ g", frame))


def test_a_table_that_was_read_from_a_file_keeps_its_categories(df, tmp_path):
    df = df.astype({"firm": "category"})
    df.to_parquet(tmp_path / "a.parquet")
    same_fit(ols("y ~ firm", pq.read_table(tmp_path)), ols("y ~ firm", df))
