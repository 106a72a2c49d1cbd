"""A pass over rows that have changed since the fit is refused."""

import os

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs
import pytest

from olsformula import DataError, ols
from tests.checks import close, same_fit

OPENERS = {
    "path": lambda path: path,
    "filtered": lambda path: ds.dataset(path).filter(ds.field("z") < 100),
    "other file system": lambda path: ds.dataset(
        path.name, filesystem=pyarrow.fs.SubTreeFileSystem(str(path.parent), pyarrow.fs.LocalFileSystem())
    ),
    "Polars": pl.scan_parquet,
    "Dask": dd.read_parquet,
}


def swapped(frame, name):
    values = frame[name].to_numpy().copy()
    other = np.flatnonzero(values != values[3])[-1]
    values[[3, other]] = values[[other, 3]]
    return frame.assign(**{name: values})


EDITS = {
    "last bit": lambda frame: frame.assign(y=frame["y"].mask(frame.index == 7, np.nextafter(frame["y"], 0))),
    "two signs": lambda frame: frame.assign(x=frame["x"].mask(frame.index < 2, -frame["x"])),
    "numbers swapped": lambda frame: swapped(frame, "x"),
    "levels swapped": lambda frame: swapped(frame, "g"),
    "identifier": lambda frame: frame.assign(id=frame["id"] + (frame.index == 7)),
    "fewer rows": lambda frame: frame.iloc[:-1],
    "column dropped": lambda frame: frame.drop(columns="x"),
}


@pytest.fixture
def frame(df):
    with dask.config.set(scheduler="synchronous"):
        yield df.assign(id=2**62 + 2 * (df["firm"] % 3))


def rewrite(path, frame):
    """As a restore from a backup would, it keeps the time of writing."""
    before = path.stat()
    frame.to_parquet(path, compression=None)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def path(frame, tmp_path):
    frame.to_parquet(tmp_path / "data.parquet", compression=None)
    return tmp_path / "data.parquet"


@pytest.mark.parametrize("source", OPENERS)
def test_any_edit_is_refused(frame, path, source):
    fit = ols("y ~ x + g + factor(id)", OPENERS[source](path))
    for edit in EDITS.values():
        rewrite(path, edit(frame))
        with pytest.raises(DataError, match="changed"):
            fit.vcov(cluster="firm")
    rewrite(path, EDITS["numbers swapped"](frame))
    with pytest.raises(DataError, match="changed"):
        dask.compute(fit.residuals())


@pytest.mark.parametrize("source", OPENERS)
def test_rows_in_another_order_get_no_residuals(frame, path, source):
    fit = ols("y ~ x", OPENERS[source](path))
    rewrite(path, frame.iloc[::-1].reset_index(drop=True))
    with pytest.raises(DataError, match="changed"):
        dask.compute(fit.residuals())


@pytest.mark.parametrize("source", OPENERS)
def test_a_file_that_is_gone(path, source):
    fit = ols("y ~ x", OPENERS[source](path))
    path.unlink()
    for ask in (lambda: fit.vcov("HC1"), fit.residuals):
        with pytest.raises(DataError, match=r"gone|changed"):
            ask()


def test_a_lazy_result_notices_an_edit_before_it_is_computed(frame, path):
    residuals = ols("y ~ x", dd.read_parquet(path)).residuals()
    rewrite(path, swapped(frame, "x"))
    with pytest.raises(DataError, match="its values differ"):
        residuals.compute()


def test_a_lazy_result_joins_its_frame(frame, tmp_path):
    dd.from_pandas(frame, 6).to_parquet(tmp_path)
    stored = dd.read_parquet(tmp_path)
    joined = stored.assign(residual=ols("y ~ x", stored).residuals()).compute()
    close(joined["residual"], ols("y ~ x", frame).residuals())


def test_a_dataset_over_shared_memory(frame):
    columns = {name: frame[name].to_numpy().copy() for name in "xy"}
    fit = ols("y ~ x", ds.dataset([ds.dataset(pa.table(columns))]))
    columns["y"][5] += 1
    with pytest.raises(DataError, match="its values differ"):
        fit.residuals()


def test_a_shuffle_is_no_edit(frame):
    firms = frame.groupby("firm", as_index=False).agg(size=("w", "sum"))
    expected = ols("y ~ size + g", frame.merge(firms))
    with dask.config.set(scheduler="threads"):
        fit = ols("y ~ size + g", dd.from_pandas(frame, 4).merge(dd.from_pandas(firms, 3), broadcast=False))
        same_fit(fit.robust(), expected.robust())
        close(np.sort(fit.residuals().compute()), np.sort(expected.residuals()))
    query = pl.from_pandas(frame).lazy().filter(pl.len() > 0).sort(pl.col("y").shuffle())
    same_fit(ols("y ~ x + g", query).robust(), ols("y ~ x + g", frame).robust())
