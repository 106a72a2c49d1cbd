import subprocess
import sys
import threading

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from olsformula import DataError, OlsFormulaError, ols
from olsformula.sources.opening import open_source
from olsformula.sources.parquet import ParquetStream
from tests.checks import close, same_fit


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


def test_a_list_of_files_and_a_pattern(df, folder):
    (folder / "_SUCCESS").touch()
    expected = ols("y ~ x + g", df)
    for data in (folder / "*.parquet", f"{folder}/**", [folder / "a.parquet", f"{folder}/b*"]):
        same_fit(ols("y ~ x + g", data), expected)
    backwards = ols("y ~ x + g", (folder / "b.parquet", folder / "a.parquet"))
    close(backwards.residuals().sort_index(), expected.residuals())
    with pytest.raises(DataError, match="no file or folder"):
        ols("y ~ x", folder / "*.pq")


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


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["c", "é;1", "a", "b"])], ids=["Categorical", "Enum"])
def test_a_polars_factor_is_the_same_in_arrow_and_in_files(df, tmp_path, dtype):
    frame = pl.from_pandas(df.sort_values("g", ascending=False)).cast({"g": dtype})
    frame.write_parquet(tmp_path / "whole.parquet", row_group_size=30)
    frame.write_parquet(tmp_path / "parts", partition_by="g")
    for data in (frame.to_arrow(), frame.lazy(), tmp_path / "whole.parquet", tmp_path / "parts"):
        same_fit(ols("y ~ g", data), ols("y ~ g", frame))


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


def test_files_may_differ_in_the_order_and_the_width_of_their_columns(df, tmp_path):
    df = df.assign(x=np.where(df.index < 120, df["firm"], df["x"]), day=pd.to_datetime(df["firm"], unit="D"))
    df.loc[120:122, "g"] = ["c", "b", "a"]
    df.loc[:119, "g"] = "a"
    first = df.iloc[:120].astype({"x": "int8", "g": "category"})
    first.assign(day=first["day"].dt.date).to_parquet(tmp_path / "a.parquet")
    df.iloc[120:, ::-1].to_parquet(tmp_path / "b.parquet")
    for data in (tmp_path, ds.dataset(tmp_path)):
        same_fit(ols("y ~ x + g + day", data), ols("y ~ x + g + day", df))


def test_keys_that_a_dataset_declares_as_dictionaries_are_factors(df, tmp_path):
    df[["y", "firm"]].to_parquet(tmp_path, partition_cols=["firm"])
    dataset = ds.dataset(tmp_path, partitioning=ds.HivePartitioning.discover(infer_dictionary=True))
    for data in (dataset, dataset.filter(ds.field("y") < 1e9)):
        same_fit(ols("y ~ firm", data), ols("y ~ firm", df.astype({"firm": "category"})))


def test_a_table_that_was_read_from_a_file_keeps_its_categories(df, tmp_path):
    df = df.astype({"firm": "category"})
    df.to_parquet(tmp_path / "a.parquet")
    same_fit(ols("y ~ firm", pq.read_table(tmp_path)), ols("y ~ firm", df))


def test_periods_in_a_process_that_has_not_yet_seen_one(df, tmp_path):
    df["month"] = pd.period_range("2010-01", periods=len(df), freq="M")
    df.to_parquet(tmp_path / "a.parquet")
    program = (
        "import sys, olsformula, pyarrow.parquet as pq\n"
        "for data in (pq.read_table(sys.argv[1]), sys.argv[1]):\n"
        "    print(*olsformula.ols('y ~ month', data).coef())"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True)
    close(printed.split(), [*ols("y ~ month", df).coef()] * 2)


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


def test_an_interrupt_at_any_moment_ends_the_pass(folder):
    """The interrupt is raised at each event in turn that the profiler sees, which includes taking a lock."""
    stream = open_source(folder)
    finished = []

    def interrupt_everywhere():
        for moment in range(1, 10_000):
            events = iter(range(moment, -1, -1))

            def interrupt(frame, event, argument, events=events):
                if event == "c_return" and "weakref" not in frame.f_code.co_filename and next(events) == 0:
                    raise KeyboardInterrupt

            sys.setprofile(interrupt)
            try:
                finished.append(stream.fold(["x"], lambda table: table.size, int.__add__))
                return
            except (KeyboardInterrupt, RuntimeError):  # threading turns an interrupt into the latter in one place
                continue
            finally:
                sys.setprofile(None)

    caller = threading.Thread(target=interrupt_everywhere, daemon=True)
    caller.start()
    caller.join(60)
    assert not caller.is_alive()
    assert set(finished) == {200}


@pytest.mark.parametrize("module", ["pyarrow.dataset", "distributed"])
def test_a_missing_extra_is_named(df, folder, monkeypatch, module):
    data = dd.from_pandas(df, 2) if module == "distributed" else folder
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(OlsFormulaError, match=r"pip install.*\[scale\]"):
        ols("y ~ x", data)
