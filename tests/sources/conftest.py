import pytest


@pytest.fixture
def folder(df, tmp_path):
    df.iloc[:120].to_parquet(tmp_path / "a.parquet")
    df.iloc[120:].to_parquet(tmp_path / "b.parquet")
    return tmp_path
