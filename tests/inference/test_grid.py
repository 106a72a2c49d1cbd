import numpy as np
import pandas as pd

from olsformula import ols
from tests.checks import close


def test_means_keep_long_ids_apart_beside_a_missing_one(df):
    ids = pd.Series(df["firm"] % 3 + 2**60, dtype="Int64").mask(df.index == 0)
    means = ols("y ~ factor(id)", df.assign(id=ids)).emmeans("id")
    close(means["emmean"].to_numpy(), df["y"].groupby(ids).mean().to_numpy())


def test_means_read_times_in_their_own_zone(df):
    times = pd.to_datetime(df["firm"] % 3, unit="h").dt.tz_localize("Asia/Tokyo")
    means = ols("y ~ factor(t)", df.assign(t=times)).emmeans("t")
    close(np.asarray(means["emmean"]), df["y"].groupby(times).mean().to_numpy())
