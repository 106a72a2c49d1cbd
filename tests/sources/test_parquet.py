import pandas as pd
import pyarrow.dataset as ds
import pytest

from olsformula import DataError, ols
from olsformula.sources.parquet import ParquetStream
from tests.checks import same_fit


@pytest.fixture
def folder(df, tmp_path):
    df.iloc[:120].to_parquet(tmp_path / "a.parquet")
    df.iloc[120:].to_parquet(tmp_path / "b.parquet")
    return tmp_path


def test_a_file_a_dataset_and_a_filtered_dataset(df, folder):
    same_fit(ols("y ~ x + g", str(folder / "a.parquet")), ols("y ~ x + g", df.iloc[:120]))
    same_fit(ols("y ~ x + g", ds.dataset(folder)), ols("y ~ x + g", df))
    same_fit(ols("y ~ x + g", ds.dataset(folder).filter(ds.field("z") > 0)), ols("y ~ x + g", df[df["z"] > 0]))


def test_hive_partitions(df, tmp_path):
    df.to_parquet(tmp_path, partition_cols=["g", "firm"], index=False)
    same_fit(ols("y ~ x + g + firm", tmp_path), ols("y ~ x + g + firm", df))


def test_dictionaries_that_differ_between_files(df, tmp_path):
    for name, levels in (("first", ["b", "c"]), ("second", ["a"])):
        df[df["g"].isin(levels)].astype({"g": "category"}).to_parquet(tmp_path / f"{name}.parquet")
    same_fit(ols("y ~ g", tmp_path), ols("y ~ g", df))


@pytest.mark.parametrize("ordered", [False, True])
def test_a_categorical_keeps_its_order_and_its_contrasts(df, tmp_path, ordered):
    df["g"] = pd.Categorical(df["g"], ["c", "a", "b"], ordered)
    df.to_parquet(tmp_path / "a.parquet")
    same_fit(ols("y ~ g", tmp_path), ols("y ~ g", df))


@pytest.mark.parametrize(
    ("formula", "passes"), [("y ~ x + log(w)", 1), ("y ~ x + g", 2), ("y ~ poly(x, 2) + scale(z)", 2)]
)
def test_passes_and_columns(folder, monkeypatch, formula, passes):
    reads, fold = [], ParquetStream.fold
    monkeypatch.setattr(ParquetStream, "fold", lambda self, *given: reads.append(given[0]) or fold(self, *given))
    ols(formula, folder).summary().coefficients.to_numpy()
    assert len(reads) == passes
    assert all(name in formula for columns in reads for name in columns)


def test_a_truncated_file_is_named(folder):
    path = folder / "b.parquet"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(DataError, match=r"b\.parquet"):
        ols("y ~ x", folder)


@pytest.mark.parametrize("change", [lambda df: df.astype({"x": str}), lambda df: df.drop(columns="x")])
def test_a_file_with_another_schema_is_named(df, folder, change):
    change(df).to_parquet(folder / "c.parquet")
    with pytest.raises(DataError, match=r"c\.parquet"):
        ols("y ~ x", folder)


def test_a_file_that_changes_between_passes_is_named(df, folder):
    fit = ols("y ~ x", folder)
    df.iloc[:80].to_parquet(folder / "b.parquet")
    with pytest.raises(DataError, match=r"b\.parquet has changed"):
        fit.residuals()


def test_an_interrupt_stops_the_pass_and_leaves_the_files_usable(df, folder):
    def interrupted(values):
        if len(values) == 80:
            raise KeyboardInterrupt
        return values

    with pytest.raises(KeyboardInterrupt):
        ols("y ~ f(x)", folder, env={"f": interrupted})
    same_fit(ols("y ~ x", folder), ols("y ~ x", df))


def test_paths_that_are_not_parquet(df, tmp_path):
    with pytest.raises(DataError, match="no file or folder"):
        ols("y ~ x", tmp_path / "absent")
    df.to_csv(tmp_path / "data.csv")
    with pytest.raises(DataError, match="read_csv"):
        ols("y ~ x", tmp_path / "data.csv")
