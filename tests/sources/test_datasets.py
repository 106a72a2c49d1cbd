"""pyarrow datasets."""

import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from olsformula import ols
from tests.checks import same_fit


def test_a_file_a_dataset_and_a_filtered_dataset(df, folder):
    same_fit(ols("y ~ x + g", str(folder / "a.parquet")), ols("y ~ x + g", df.iloc[:120]))
    same_fit(ols("y ~ x + g", ds.dataset(folder)), ols("y ~ x + g", df))
    same_fit(ols("y ~ x + g", ds.dataset(folder).filter(ds.field("z") > 0)), ols("y ~ x + g", df[df["z"] > 0]))


def test_a_dataset_has_only_its_row_groups(df, tmp_path):
    df.to_parquet(tmp_path / "a.parquet", row_group_size=40)
    whole = ds.dataset(tmp_path)
    groups = next(whole.get_fragments()).split_by_row_group()[1::2]
    some = ds.FileSystemDataset(groups, whole.schema, whole.format, whole.filesystem)
    same_fit(ols("y ~ x", some), ols("y ~ x", df[df.index // 40 % 2 == 1]))


@pytest.mark.parametrize(
    ("column", "dtype"), [("firm", pa.string()), ("x", pa.float32()), ("event", pa.int8()), ("late", pa.float64())]
)
def test_a_dataset_has_the_columns_and_types_of_its_schema(df, folder, column, dtype):
    df.assign(late=df["z"]).to_parquet(folder / "c.parquet")
    dataset = ds.dataset(folder, pa.schema({"y": pa.float64(), column: dtype}))
    formula = "y ~ factor(firm)" if column == "firm" else "y ~ ."
    same_fit(ols(formula, dataset), ols(formula, dataset.to_table().to_pandas()), 1e-12)


def test_keys_that_a_dataset_declares_as_dictionaries_are_factors(df, tmp_path):
    df[["y", "firm"]].to_parquet(tmp_path, partition_cols=["firm"])
    dataset = ds.dataset(tmp_path, partitioning=ds.HivePartitioning.discover(infer_dictionary=True))
    for data in (dataset, dataset.filter(ds.field("y") < 1e9)):
        same_fit(ols("y ~ firm", data), ols("y ~ firm", df.astype({"firm": "category"})))
