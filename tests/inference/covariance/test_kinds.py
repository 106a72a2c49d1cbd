import numpy as np
import pytest

from olsformula import DataError, ModelError, ols
from tests.checks import close

KINDS = [{"type": "HC1"}, {"type": "HC3"}, {"lag": 3}, {"cluster": "firm"}, {"type": "CR2", "cluster": "firm"}]


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_all_later_inference_follows(df, options):
    fit = ols("y ~ x + z", df).robust(**options)
    _, error, statistic, p_value = fit.summary().coefficients.loc["x"]
    close(error**2, ols("y ~ x + z", df).vcov(**options).loc["x", "x"])
    close(fit.linear_hypothesis("x = 0").iloc[1, -2:], [statistic**2, p_value])
    close(fit.anova(type=2).loc["x", "F"], statistic**2)
    origin = fit.predict({"x": 0, "z": 0}, interval="confidence")
    close(origin[["lwr", "upr"]], fit.confint("(Intercept)"))
    close(fit.emmeans("x", at={"x": 0, "z": 0}).iloc[:, -2:], fit.confint("(Intercept)"))
    close(fit.update(". ~ x").vcov(), ols("y ~ x", df).vcov(**options))
    assert "Standard errors: " in str(fit.summary())
    assert "Wald F" in str(fit.summary())


def test_what_cannot_follow_says_so(df):
    fit = ols("y ~ x + z", df).robust()
    for ask in (fit.anova, fit.drop1, fit.step):
        with pytest.raises(ModelError, match="cannot follow robust"):
            ask()


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_rows_of_weight_zero_are_absent(df, options):
    df.loc[df.index[:25], "w"] = 0
    close(*(ols("y ~ x", data, weights="w").vcov(**options) for data in (df, df.iloc[25:])))


def test_clusters_follow_dropped_rows(df):
    df.loc[[3, 44], "x"] = np.nan
    expected = ols("y ~ x", df.dropna()).vcov(cluster="firm")
    for cluster in ("firm", df["firm"].iloc[::-1], df["firm"].to_numpy(), df.dropna()["firm"].to_numpy()):
        close(ols("y ~ x", df).vcov(cluster=cluster), expected)


def test_models_that_leave_nothing_to_estimate(df):
    assert np.isnan(ols("y ~ x", df.head(2)).robust(cluster="z").summary().fstatistic.value)
    with pytest.raises(ModelError, match="no coefficient"):
        ols("y ~ 0", df).robust()


def test_bad_clusters(df):
    fit = ols("y ~ x", df.assign(gappy=df["g"].mask(df.index == 0), same=1))
    with pytest.raises(DataError, match="gappy is missing in 1 row"):
        fit.robust(cluster="gappy")
    with pytest.raises(ModelError, match="at least two clusters"):
        fit.robust(cluster="same")
