import os
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from olsformula import glm, ols
from olsformula.sources import dask as source
from tests.checks import close, same_fit, without_call


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as workers:
        yield workers


@pytest.fixture
def on_cluster(cluster):
    with Client(cluster):
        yield


def test_worker_processes_give_the_fit_in_memory(df, on_cluster):
    frame, formula = dd.from_pandas(df, 11), "y ~ poly(x, 2) + g"
    fit, expected = ols(formula, frame), ols(formula, df)
    assert without_call(fit.summary()) == without_call(expected.summary())
    same_fit(fit.robust(cluster="firm"), expected.robust(cluster="firm"))
    same_fit(glm("event ~ z", frame, "binomial"), glm("event ~ z", df, "binomial"))
    close(fit.predict(frame).compute(), expected.fitted())
    close(fit.residuals().compute(), expected.residuals())


def test_a_worker_that_ends_during_a_fit_costs_no_rows(df, cluster, on_cluster, tmp_path):
    marker, own_process = tmp_path / "ended", os.getpid()

    def ends_its_worker_once(partition):
        if partition.index[0] >= 100 and os.getpid() != own_process and not marker.exists():
            marker.touch()
            os._exit(1)
        return partition

    frame = dd.from_pandas(df, 10).map_partitions(ends_its_worker_once, meta=df.iloc[:0])
    same_fit(ols("y ~ x + g", frame), ols("y ~ x + g", df))
    assert marker.exists()
    cluster.wait_for_workers(2, timeout=120)  # for its replacement


def test_a_client_that_is_not_the_default_one_fits_many_times(df, cluster):
    with Client(cluster, set_as_default=False) as client, dask.config.set(scheduler=client):
        for _ in range(3):
            same_fit(ols("y ~ x", dd.from_pandas(df, 10)), ols("y ~ x", df))


def test_results_for_rows_stay_lazy(df):
    frame = dd.from_pandas(df, 4)
    fit = ols("y ~ x + g", frame)
    assert all(isinstance(each, dd.Series) for each in (fit.fitted(), fit.hatvalues(), fit.predict(frame)))
    assert isinstance(fit.predict(frame, interval="prediction"), dd.DataFrame)


def test_what_travels_does_not_grow_with_the_rows(monkeypatch):
    sizes, partial_result = [], source._partial_result

    def measured(step, partition):
        result = partial_result(step, partition)
        sizes.append(len(pickle.dumps(result)))
        return result

    monkeypatch.setattr(source, "_partial_result", measured)
    largest = []
    for rows in (100_000, 1_000_000):
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 2)), columns=["y", "x"])
        with dask.config.set(scheduler="synchronous"):
            str(ols("y ~ poly(x, 2)", dd.from_pandas(frame, 2)).robust().summary())
        largest.append(max(sizes))
        sizes.clear()
    assert largest[1] < 1.2 * largest[0]
