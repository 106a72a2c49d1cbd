"""Every type of column, from every source, gives the fit that pandas gives in memory."""

import datetime
from decimal import Decimal

import dask
import dask.dataframe as dd
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from olsformula import DataError, ModelWarning, ols
from tests.checks import close, same_fit

ROWS = 60
IDS = [2**62 + 1, 2**62 + 2, 2**62 + 3]
TIMES = pd.to_datetime(["2020-01-01 23:30", "2020-06-05 01:00", "2021-03-01 12:00"])
COLUMNS = {
    "float32": pd.array([0.5, 1.5, 4], dtype="Float32"),
    "int8": pd.array([-1, 2, 10], dtype="Int8"),
    "logical": pd.array([True, False, True], dtype="boolean"),
    "text": pd.array(["010", "007", "a/b=é"], dtype="string"),
    "factor": pd.Categorical(["b", "c", "a"], ["c", "unused", "a", "b"]),
    "ordered": pd.Categorical(["b", "c", "a"], ["c", "a", "b"], ordered=True),
    "numeric factor": pd.Categorical([10, -2, 3]),
    "numeric ordered": pd.Categorical([10.5, -2.25, -30], ordered=True),
    "decimal": pd.array([Decimal("0.30"), Decimal("1.15"), Decimal("7.07")], dtype=object),
    "date": pd.array([datetime.date(2020, 1, day) for day in (1, 9, 12)], dtype=object),
    "time": TIMES.array,
    "zoned": TIMES.tz_localize("Asia/Tokyo").array,
    "duration": pd.to_timedelta([1, 30, 70], unit="h").array,
    "period": TIMES.to_period("M").array,
}


def frame_with(values):
    """The first third of the column is missing, and its values come one after another."""
    positions = np.r_[np.full(20, -1), np.repeat([0, 1, 2], 13), -1]
    random = np.random.default_rng(0)
    columns = {"y": random.normal(size=ROWS), "x": random.normal(size=ROWS)}
    return pd.DataFrame({**columns, "v": values.take(positions, allow_fill=True)})


def files(frame, folder):
    for start in range(0, len(frame), 20):
        frame.iloc[start : start + 20].to_parquet(folder / f"{start:03}.parquet")
    return folder


def one_file(frame, folder):
    frame.to_parquet(folder / "all.parquet", row_group_size=20)
    return folder / "all.parquet"


def partitioned(frame, folder):
    frame.to_parquet(folder, partition_cols=["v"])
    return folder


def polars_file(frame, folder):
    pl.from_pandas(frame).write_parquet(folder / "all.parquet", row_group_size=20)
    return folder


def polars_partitioned(frame, folder):
    pl.from_pandas(frame).write_parquet(folder, partition_by="v")
    return folder


def on_dask(frame, _):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_pandas(frame, 3, sort=False)


KEEP_ALL = ds.field("x") < 100
SOURCES = {
    "Arrow": lambda frame, _: pa.Table.from_pandas(frame),
    "file": one_file,
    "files": files,
    "dataset": lambda frame, folder: ds.dataset(files(frame, folder)),
    "filtered": lambda frame, folder: ds.dataset(one_file(frame, folder)).filter(KEEP_ALL),
    "Dask": on_dask,
    "keys": partitioned,
    "keys of a dataset": lambda *given: ds.dataset(partitioned(*given), partitioning="hive"),
    "keys, filtered": lambda *given: ds.dataset(partitioned(*given), partitioning="hive").filter(KEEP_ALL),
    "Polars": lambda frame, _: pl.from_pandas(frame),
    "Polars, lazy": lambda frame, _: pl.from_pandas(frame).lazy(),
    "Polars file": polars_file,
    "Polars keys": polars_partitioned,
}


def is_kept(source, column):
    """Whether the library that makes the source keeps the type. Names of folders have no order."""
    is_key = "keys" in source
    if source.startswith("Polars"):
        return "factor" not in column and "ordered" not in column and not (is_key and column in ("period", "duration"))
    return not (is_key and column in ("period", "factor", "ordered"))


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize(
    ("source", "column"), [(source, column) for source in SOURCES for column in COLUMNS if is_kept(source, column)]
)
def test_a_column_gives_the_fit_in_memory(source, column, tmp_path):
    if source.startswith("Polars") and column == "period" and pl.__version__.startswith("1."):
        pytest.skip("Polars 1 turns periods into whole numbers as it builds the frame")
    frame = frame_with(COLUMNS[column])
    data = SOURCES[source](frame, tmp_path)
    same_fit(ols("y ~ .", data), ols("y ~ .", frame))
    if column == "zoned":
        same_fit(ols("y ~ factor(as.Date(v))", data), ols("y ~ factor(as.Date(v))", frame))


@pytest.mark.parametrize("source", SOURCES)
def test_large_identifiers_stay_distinct_beside_nulls(source, tmp_path):
    frame = frame_with(pd.array(IDS, dtype="Int64"))
    fit = ols("y ~ factor(v)", SOURCES[source](frame, tmp_path))
    close(fit.coef(), ols("y ~ factor(v)", frame_with(pd.array([1, 2, 3]))).coef())


@pytest.mark.parametrize("source", ["Arrow", "file", "files", "dataset", "filtered", "Dask"])
@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.arange(ROWS) ** 2, name="t"),
        pd.RangeIndex(5, 5 + 2 * ROWS, 2, name="t"),
        pd.Index([f"row {row}" for row in range(ROWS)]),
        pd.Index(np.arange(ROWS) ** 2, name="x"),
        pd.MultiIndex.from_product([list("abc"), range(20)], names=["unit", "t"]),
    ],
    ids=["named", "range", "unnamed", "hidden", "two levels"],
)
def test_a_stored_index_labels_the_rows_and_is_no_part_of_the_dot(source, index, tmp_path):
    if (source, type(index)) in (("Dask", pd.MultiIndex), ("filtered", pd.RangeIndex)):
        pytest.skip("the source has no such index")
    frame = frame_with(COLUMNS["int8"]).set_axis(index)
    data = SOURCES[source](frame, tmp_path)
    formula = "y ~ . + t" if "t" in index.names else "y ~ ."
    fit, expected = ols(formula, data), ols(formula, frame)
    same_fit(fit, expected)
    pd.testing.assert_series_equal(dask.compute(fit.residuals())[0], expected.residuals(), check_index_type=False)


def arrow_dictionary(entries, index_type):
    return pa.DictionaryArray.from_arrays(pa.array([0, 1, 2, 3, None], index_type), entries)


@pytest.mark.parametrize(
    ("array", "values"),
    [
        (pa.array(["b", "a", None, "c"], pa.string_view()), ["b", "a", None, "c"]),
        (pa.array(["b", "a", None, "c"], pa.string_view()).dictionary_encode()[1:], pd.Categorical(["a", None, "c"])),
        (arrow_dictionary(["a", None, "b", "a"], pa.uint8()), ["a", None, "b", "a", None]),
        (arrow_dictionary([1, None, 5, 1], pa.int8()), pd.Categorical([1, None, 5, 1, None])),
        (pa.array([b"a", b"b", None], pa.binary_view()), ["a", "b", None]),
        (pa.array(np.array([1, 2, 4], np.float16)), [1, 2, 4]),
        (pa.array([1, None, 4], pa.decimal256(50, 0)), [1, None, 4]),
        (pa.array([10**25, None, 4 * 10**25], pa.decimal128(30, 0)), [1e25, None, 4e25]),
        (pa.RunEndEncodedArray.from_arrays([2, 3], [1.5, 4.0]), [1.5, 1.5, 4]),
        (pa.array([0, None, 86_400_000 * 3], pa.date64()), [0, None, 3]),
        (pa.array(pd.cut([1, 2, 3], 3)), pd.cut([1, 2, 3], 3)),
    ],
    ids=lambda given: str(getattr(given, "type", "")),
)
def test_rarer_arrow_types(array, values):
    y = np.random.default_rng(0).normal(size=2 * len(array))
    expected = pd.concat([pd.DataFrame({"v": values})] * 2, ignore_index=True).assign(y=y)
    same_fit(ols("y ~ v", pa.table({"y": y, "v": pa.chunked_array([array, array])})), ols("y ~ v", expected))


@pytest.mark.parametrize("levels", [20, 1500])
def test_text_views_are_absorbed_and_are_searched_for_groups(levels):
    random = np.random.default_rng(0)
    group = np.arange(3000) % levels
    frame = pd.DataFrame({"x": random.normal(size=3000), "y": random.normal(size=levels)[group]})
    frame = frame.assign(y=frame["y"] + random.normal(size=3000), v=[f"the group numbered {each}" for each in group])
    table = pa.table({"y": frame["y"], "x": frame["x"], "v": pa.array(frame["v"].tolist(), pa.string_view())})
    same_fit(ols("y ~ x | v", table), ols("y ~ x | v", frame))
    report = ols("y ~ x", table).check()
    expected = ols("y ~ x", frame).check()
    pd.testing.assert_frame_equal(report.table.drop(columns="alternative"), expected.table.drop(columns="alternative"))
    assert 'cluster="v"' in str(report)


@pytest.mark.parametrize("dtype", [pl.Int128, pl.Decimal(38, 0)])
@pytest.mark.parametrize("base", [0, 2**62, 2**63, 2**100])
def test_wide_integers(dtype, base):
    y = [1.0, 2, 4, 3, 9, 5]
    frame = pl.DataFrame({"y": y, "v": pl.Series([base, base + 1, None] * 2, dtype=pl.Int128).cast(dtype)})
    close(ols("y ~ factor(v)", frame).coef(), [2, 3.5])


@pytest.mark.parametrize("source", ["Arrow", "file", "Polars", "Polars, lazy"])
@pytest.mark.parametrize("cell", [[1.0], {"a": 1}])
def test_containers_are_refused_where_they_are_used(source, cell, tmp_path):
    frame = frame_with(COLUMNS["int8"]).assign(nested=[cell] * ROWS)
    data = SOURCES[source](frame, tmp_path)
    with pytest.raises(DataError, match="cells of 'nested'"):
        ols("y ~ nested", data)
    fit = ols("y ~ x", frame)
    close(fit.augment(data)[".fitted"], fit.fitted())


@pytest.mark.parametrize(
    "array",
    [pa.array([1, 2], pa.timestamp("s", "No/Zone")), pa.array([b"\xff", b"a"]).view(pa.string())],
    ids=["zone", "text"],
)
def test_what_pyarrow_cannot_decode_is_named(array):
    table = pa.table({"y": [1, 2], "v": array})
    for by, formula in ((None, "y ~ v"), ("v", "y ~ 1")):
        with pytest.raises(DataError, match="column 'v' cannot be read"):
            ols(formula, table, by=by)


@pytest.mark.parametrize("source", ["file", "filtered", "Dask", "Polars, lazy"])
def test_a_prediction_that_needs_no_column(df, source, tmp_path):
    predicted = ols("y ~ 1", df).predict(SOURCES[source](df, tmp_path))
    close(dask.compute(predicted)[0], [df["y"].mean()] * len(df))


@pytest.mark.parametrize("source", ["Arrow", "Polars"])
@pytest.mark.parametrize("column", ["int8", "text", "zoned"])
def test_groups_keep_their_keys(source, column):
    frame = frame_with(COLUMNS[column])
    with pytest.warns(ModelWarning, match="belong to no group"):
        fits, expected = (ols("y ~ x", data, by="v") for data in (SOURCES[source](frame, None), frame))
    assert fits.coef().index.tolist() == expected.coef().index.tolist()
    close(fits.coef(), expected.coef())


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("source", ["pandas", "Arrow", "Polars"])
def test_a_narwhals_frame_is_the_frame_inside(df, source, lazy):
    wrapped = nw.from_native(df if source == "pandas" else SOURCES[source](df, None))
    same_fit(ols("y ~ x + g", wrapped.lazy() if lazy else wrapped), ols("y ~ x + g", df))


@pytest.mark.parametrize("values", [["a", "b", "c"], [True, False, True], list(TIMES)], ids=["text", "logical", "time"])
@pytest.mark.parametrize("blank", [None, np.nan])
@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize("source", ["Dask", "files", "dataset"])
def test_a_part_with_only_missing_values_has_no_say_in_the_type(df, values, blank, position, source, tmp_path):
    filled = df.iloc[:99].assign(v=values * 33)
    parts = [filled]
    parts.insert(position, df.iloc[99:].assign(v=blank))
    data = tmp_path
    if source == "Dask":
        with dask.config.set({"dataframe.convert-string": False}):
            data = dd.from_delayed([dask.delayed(part) for part in parts], parts[0].iloc[:0], verify_meta=False)
    else:
        for number, part in enumerate(parts):
            part.to_parquet(tmp_path / f"{number}.parquet")
    if source == "dataset":
        data = ds.dataset(tmp_path)
    same_fit(ols("y ~ x + v", data), ols("y ~ x + v", filled))
