import pickle

import numpy as np
import pandas as pd
import pytest

from olsformula import DataError, Fit, ModelWarning, ols
from tests.checks import close, same_fit


@pytest.mark.parametrize(
    "formula", ["y ~ x + z", "y ~ poly(x, 2)", "y ~ scale(z) + event", "y ~ x + g", "y ~ x + firm"]
)
def test_each_group_gets_the_fit_of_its_own_rows(df, formula):
    df.loc[[4, 90], "z"] = np.nan
    df["half"] = df["firm"] // 2
    fits = ols(formula, df, by="half", weights="w")
    for key, rows in df.groupby("half"):
        alone = ols(formula, rows, weights="w")
        same_fit(fits[key], alone)
        close(fits[key].cooks_distance(), alone.cooks_distance(), 1e-7)
        close(fits[key].update(". ~ . + w").anova(), alone.update(". ~ . + w").anova(), 1e-7)


def test_a_group_that_fails_does_not_stop_the_others(df):
    df.loc[df["g"] == "b", "x"] = np.nan
    with pytest.warns(ModelWarning, match="1 group could not be fitted"):
        fits = ols("y ~ x", df, by="g")
    assert list(fits) == ["a", "c"]
    assert "x is missing in every row" in fits.failed["b"]
    assert "Not fitted, g = b" in str(fits)


def test_results_across_groups(df):
    fits = ols("y ~ x", df, by=["g", "event"])
    assert fits.coef().shape == (6, 2)
    assert fits.tidy().columns[:3].tolist() == ["g", "event", "term"]
    assert fits.glance()["nobs"].sum() == 200
    close(fits.predict(df).loc[fits["a", True].fitted().index], fits["a", True].fitted())


def test_several_responses_share_their_rows(df):
    df.loc[0, "z"] = np.nan
    fits = ols("cbind(y, root = sqrt(w), z) ~ x", df)
    assert list(fits) == ["y", "root", "z"]
    assert isinstance(fits["y"], Fit)
    same_fit(fits["root"], ols("sqrt(w) ~ x", df.iloc[1:]))
    assert fits.predict({"x": [1, 2]}).columns.tolist() == list(fits)
    assert str(fits.summary()).count("Coefficients:") == 3


@pytest.mark.parametrize("copied", [lambda fits: fits, lambda fits: pickle.loads(pickle.dumps(fits))])
def test_a_level_only_in_rows_that_were_left_out_does_not_stop_prediction(copied):
    columns = {"g": list("ababababab"), "f": list("rppqqppqqp"), "y": [9.0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}
    frame = pd.DataFrame(columns, index=[0] * 10)
    fits = copied(ols("y ~ f", frame, subset="y < 9", by="g"))
    np.testing.assert_allclose(fits.predict(), [np.nan, 3, 4, 5, 6, 3, 4, 5, 6, 3])
    with pytest.raises(DataError, match="has not seen"):
        fits.predict(frame)
