"""Whole fits read times in their own zone, from every source and in new data."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from olsformula import ols

ZONE = "America/Denver"
FORMULA = "y ~ weekdays(t) + as.numeric(format(t, '%H')) + I(t >= '2025-03-10') + as.Date(t) + t"


@pytest.fixture
def timed(df):
    times = pd.date_range("2025-03-01 23:30", periods=len(df), freq="7h", tz=ZONE)
    return pd.DataFrame({"y": df["y"].to_numpy(), "t": pd.Series(times).mask(np.arange(len(df)) == 4)})


def by_pandas(timed):
    clock = timed["t"].dt.tz_localize(None)
    columns = {
        "weekday": clock.dt.day_name(),
        "hour": clock.dt.hour,
        "late": clock >= "2025-03-10",
        "day": (clock - pd.Timestamp(0)).dt.days,
    }
    return ols("y ~ weekday + hour + late + day + t", timed.assign(**columns))


def written(frame, path):
    frame.to_parquet(path, row_group_size=25)
    return path


@pytest.mark.parametrize(
    "source",
    [
        lambda frame, path: frame,
        lambda frame, path: frame.astype({"t": object}),
        lambda frame, path: frame.astype({"t": pd.ArrowDtype(pa.timestamp("us", ZONE))}),
        lambda frame, path: frame.set_index("t"),
        lambda frame, path: {name: frame[name].tolist() for name in frame},
        lambda frame, path: pl.from_pandas(frame),
        lambda frame, path: pa.Table.from_pandas(frame),
        written,
    ],
    ids=["pandas", "objects", "Arrow-backed", "index", "lists", "Polars", "Arrow", "Parquet"],
)
def test_every_source(timed, tmp_path, source):
    fit = ols(FORMULA, source(timed, tmp_path / "data.parquet"))
    np.testing.assert_allclose(fit.coef(), by_pandas(timed).coef(), rtol=1e-6)


@pytest.mark.parametrize(
    "spell",
    [
        lambda times: times.dt.tz_convert("Asia/Tokyo"),
        lambda times: times.dt.tz_localize(None),
        lambda times: times.dt.strftime("%Y-%m-%d %H:%M"),
        lambda times: times.dt.tz_convert("UTC").dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    ],
    ids=["another zone", "no zone", "text", "text with an offset"],
)
def test_new_times_are_read_in_the_zone_of_the_fit(timed, spell):
    np.testing.assert_allclose(
        ols(FORMULA, timed).predict({"t": spell(timed["t"])}), by_pandas(timed).fitted().reindex(timed.index), rtol=1e-6
    )


def test_means_are_labelled_by_the_clock(timed):
    written = ["2025-01-01", "2025-06-30 22:00:00"]
    timed["t"] = pd.to_datetime(np.resize(written, len(timed)), format="ISO8601").tz_localize(ZONE)
    means = ols("y ~ factor(t)", timed).emmeans("t").reset_index()
    assert means["t"].tolist() == written
    np.testing.assert_allclose(means["emmean"], timed.groupby("t")["y"].mean())
