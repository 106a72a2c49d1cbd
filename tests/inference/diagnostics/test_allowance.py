import pickle

import numpy as np
import pandas as pd
import pytest

from olsformula import glm, ivreg, ols

FITS = {
    "ols": lambda df: ols("y ~ x", df, weights="w"),
    "panel": lambda df: ols("y ~ x", df, panel=("firm", "year")),
    "absorbed": lambda df: ols("y ~ x | firm", df, weights="w"),
    "glm": lambda df: glm("y ~ x", df, "gaussian"),
    "ivreg": lambda df: ivreg("y ~ x | z", df),
}


@pytest.fixture(scope="module")
def df():
    """Errors that wander within each firm. Firms lie within states."""
    random = np.random.default_rng(2)
    firm, year = np.divmod(np.arange(600), 10)
    z = random.normal(size=600)
    x = z + random.normal(size=600)
    y = x + random.normal(size=(60, 10)).cumsum(axis=1).ravel()
    y[[3, 77]] = np.nan
    weights = np.where(np.arange(600) % 97 == 5, 0.0, 1.0)
    return pd.DataFrame({"firm": firm, "state": firm // 3, "year": 2000 + year, "x": x, "z": z, "y": y, "w": weights})


def verdict(fit):
    return fit.check().table.loc["independence", "verdict"]


@pytest.mark.parametrize("kind", FITS)
def test_clusters_allow_for_dependence_only_in_the_groups_that_they_hold_whole(df, kind):
    fit = FITS[kind](df)
    for cluster in ("firm", "state", "year + firm", "I(firm %/% 2)", df["firm"].to_numpy()):
        assert verdict(fit.robust(cluster=cluster)) == "handled"
    for cluster in ("firm:year", "firm^I(year > 2004)", "year", df["year"].to_numpy()):
        assert verdict(fit.robust(cluster=cluster)) == "warning"


def test_a_pickled_fit_knows_what_its_clusters_allow_for(df):
    fit = FITS["panel"](df).robust(cluster="state")
    assert verdict(pickle.loads(pickle.dumps(fit))) == "handled"
