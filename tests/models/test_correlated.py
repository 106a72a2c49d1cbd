import numpy as np
import pandas as pd
import pytest
import scipy

from olsformula import DataError, ModelError, anova, gls, ols
from tests.checks import close, same_fit


def test_without_a_structure_it_is_least_squares(df):
    same_fit(gls("y ~ x + g", df), ols("y ~ x + g", df))
    same_fit(gls("y ~ x + g", df, weights="varFixed(~ w)"), ols("y ~ x + g", df, weights="1/w"))


def test_a_known_covariance_follows_the_dropped_rows(df):
    df.loc[9, "x"] = np.nan
    df["time"] = df.index
    known = gls("y ~ x", df, scipy.linalg.toeplitz(0.6 ** np.arange(200)))
    structured = gls("y ~ x", df, "corAR1(0.6, form = ~ time, fixed = TRUE)")
    same_fit(known, structured)
    close(known.loglik(), structured.loglik())
    close(known.residuals("normalized"), structured.residuals("normalized"))


def test_the_order_of_rows_does_not_matter_when_time_is_named(df):
    df["time"] = df.index % 10
    same_fit(
        *(gls("y ~ x", data, "corAR1(form = ~ time | firm)") for data in (df, df.sample(frac=1, random_state=0))), 1e-6
    )


def test_many_rows_need_no_matrix_of_their_square():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=200_000)})
    frame["y"] = frame["x"] + scipy.signal.lfilter([1], [1, -0.7], random.normal(size=200_000))
    assert gls("y ~ x", frame, "corAR1()").summary().structure.item() == pytest.approx(0.7, abs=0.005)


def test_likelihood_ratios(df):
    plain, grouped = gls("y ~ x", df), gls("y ~ x", df, "corCompSymm(form = ~ 1 | firm)")
    close(anova(plain, grouped)["L.Ratio"].iloc[1], 2 * (grouped.loglik() - plain.loglik()))
    with pytest.raises(ModelError, match="fixed effects differ"):
        anova(grouped, grouped.update(". ~ . + z"))
    small = grouped.update(method="ML")
    assert anova(small, small.update(". ~ . + z"))["p-value"].iloc[1] < 1e-6


def test_bad_structures(df):
    with pytest.raises(DataError, match="no value twice in a group"):
        gls("y ~ x", df, "corAR1(form = ~ firm)")
    with pytest.raises(DataError, match="positive definite"):
        gls("y ~ x", df, np.ones((200, 200)))
    with pytest.raises(ModelError, match="varFixed"):
        gls("y ~ x", df, weights=df["w"])


@pytest.mark.parametrize("method", ["hatvalues", "cooks_distance", "robust", "drop1", "step", "simulate", "check"])
def test_methods_that_assume_independence_refuse(df, method):
    with pytest.raises(ModelError):
        getattr(gls("y ~ x", df, "corAR1()"), method)()


def test_one_residual_cannot_estimate_sigma_and_a_correlation():
    with pytest.raises(ModelError, match="1 degree of freedom, too few to estimate sigma and 1 parameter"):
        gls("y ~ x + I(x^2)", {"x": [1, 2, 3, 4], "y": [2.0, 1.0, 5.0, 3.0]}, "corAR1()")


@pytest.mark.parametrize("unit", [1e160, 1e-170])
def test_the_likelihood_holds_where_squares_of_the_response_do_not(df, unit):
    usual = gls("y ~ x", df, "corAR1()", method="ML")
    extreme = gls("y ~ x", df.assign(y=df.y * unit), "corAR1()", method="ML")
    close(extreme.loglik(), usual.loglik() - len(df) * np.log(unit))
