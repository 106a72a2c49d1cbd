import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from olsformula import examples, glm, gls, ols
from tests.checks import close
from tests.report.plots.drawn import band, design_of, points, segments


def test_the_curve_is_the_prediction_over_the_observed_range():
    fit, ax = ols("Y ~ X + I(X^2)", examples.quadratic()), Figure().add_subplot()
    assert fit.plot_fit(ax=ax) is ax.figure
    x, y = ax.lines[0].get_data()
    assert (x[0], x[-1]) == (-3, 3)
    close(y, fit.predict({"X": x}))
    (x_of_rows, on_curve), (_, observed) = np.array(ax.collections[1].get_segments()).transpose(1, 2, 0)
    close(on_curve, np.interp(x_of_rows, x, y))
    close(observed, examples.quadratic()["Y"])


FITS = {
    "ols": lambda df: ols("count ~ x + z", df),
    "glm": lambda df: glm("count ~ x + z", df, "poisson"),
    "gls": lambda df: gls("count ~ x + z", df, "corAR1(0.5, fixed = TRUE)"),
}


def working_residuals(kind, df, fit):
    eta = design_of(df, "x", "z") @ fit.coef().to_numpy()
    return df["count"] / np.exp(eta) - 1 if kind == "glm" else df["count"] - eta


@pytest.mark.parametrize("kind", FITS)
def test_the_curve_and_its_band_hold_other_covariates_at_their_means(df, kind):
    fit = FITS[kind](df)
    ax = fit.plot_fit("x", interval="confidence", level=0.9).axes[0]
    x, y = ax.lines[0].get_data()
    rows = design_of(pd.DataFrame({"x": x, "z": df["z"].mean()}), "x", "z")
    eta = rows @ fit.coef().to_numpy()
    errors = np.sqrt(np.diag(rows @ fit.vcov().to_numpy() @ rows.T))
    if kind == "glm":
        margin = stats.norm.ppf(0.95) * errors
        close([y, *band(ax, x)], np.exp([eta, eta - margin, eta + margin]))
        close(points(ax), [df["x"], df["count"]])
    else:
        margin = stats.t.ppf(0.95, 197) * errors
        close([y, *band(ax, x)], [eta, eta - margin, eta + margin])
        close(points(ax), [df["x"], df["count"] - fit.coef()["z"] * (df["z"] - df["z"].mean())])


def test_a_factor_gets_each_levels_mean_and_prediction_interval(df):
    groups = df.groupby("g")["y"]
    variance = ((df["y"] - groups.transform("mean")) ** 2).sum() / 197
    margin = stats.t.ppf(0.975, 197) * np.sqrt(variance * (1 + 1 / groups.size()))
    ax = ols("y ~ g", df).plot_fit(interval="prediction").axes[0]
    close(segments(ax.collections[-1])[0, 1], groups.mean())
    close([bar.get_y() for bar in ax.patches], groups.mean() - margin)
    close([bar.get_height() for bar in ax.patches], 2 * margin)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b", "c"]


@pytest.mark.parametrize("kind", ["ols", "glm"])
def test_an_added_variable_has_the_other_columns_regressed_out(df, kind):
    fit, others = FITS[kind](df), design_of(df, "x")
    weights = fit.fitted().to_numpy() if kind == "glm" else np.ones(200)
    z = df["z"] - others @ np.linalg.solve(others.T * weights @ others, others.T @ (weights * df["z"]))
    ax = fit.plot_added_variable("z").axes[0]
    np.testing.assert_allclose(points(ax), [z, fit.coef()["z"] * z + working_residuals(kind, df, fit)], atol=1e-4)
    close(ax.lines[0].get_slope(), fit.coef()["z"])


@pytest.mark.parametrize("kind", FITS)
def test_a_component_is_the_terms_centred_part_of_the_fit(df, kind):
    fit = FITS[kind](df)
    slope, centre = fit.coef()["x"], df["x"].mean()
    ax = fit.plot_component_residual("x").axes[0]
    close(points(ax), [df["x"], slope * (df["x"] - centre) + working_residuals(kind, df, fit)], 1e-6)
    x, y = ax.lines[0].get_data()
    close(y, slope * (x - centre))
