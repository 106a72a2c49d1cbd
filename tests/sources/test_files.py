"""Finding files, and noticing that they are damaged or changed."""

import polars as pl
import pytest

from olsformula import DataError, ols
from tests.checks import close, same_fit


def test_a_truncated_file_is_named(folder):
    path = folder / "b.parquet"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(DataError, match=r"b\.parquet"):
        ols("y ~ x", folder)


def test_a_file_that_changes_between_passes_is_named(df, folder):
    fit = ols("y ~ x", folder)
    df.iloc[:80].to_parquet(folder / "b.parquet")
    with pytest.raises(DataError, match=r"b\.parquet has changed"):
        fit.residuals()


def test_paths_that_are_not_parquet(df, tmp_path):
    with pytest.raises(DataError, match="no file or folder"):
        ols("y ~ x", tmp_path / "absent")
    df.to_csv(tmp_path / "data.csv")
    with pytest.raises(DataError, match="read_csv"):
        ols("y ~ x", tmp_path / "data.csv")


def test_a_list_of_files_and_a_pattern(df, folder):
    (folder / "_SUCCESS").touch()
    expected = ols("y ~ x + g", df)
    for data in (folder / "*.parquet", f"{folder}/**", [folder / "a.parquet", f"{folder}/b*"]):
        same_fit(ols("y ~ x + g", data), expected)
    backwards = ols("y ~ x + g", (folder / "b.parquet", folder / "a.parquet"))
    close(backwards.residuals().sort_index(), expected.residuals())
    with pytest.raises(DataError, match="no file or folder"):
        ols("y ~ x", folder / "*.pq")


def test_a_file_that_pyarrow_cannot_open_is_sent_to_polars(df, tmp_path):
    pl.from_pandas(df).cast({"firm": pl.Int128}).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(DataError, match="scan_parquet"):
        ols("y ~ firm", tmp_path)
    same_fit(ols("y ~ firm", pl.scan_parquet(tmp_path / "a.parquet")), ols("y ~ firm", df))


def test_a_relative_path_outlives_a_change_of_folder(df, folder, monkeypatch):
    monkeypatch.chdir(folder)
    fit = ols("y ~ x", ".")
    monkeypatch.chdir(folder.parent)
    close(fit.residuals(), ols("y ~ x", df).residuals())
