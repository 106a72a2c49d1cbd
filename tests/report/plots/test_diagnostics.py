from itertools import combinations

import numpy as np
import pytest
from matplotlib.text import Text
from scipy import stats

from olsformula import ModelError, glm, gls, ols
from tests.checks import close
from tests.report.plots.drawn import design_of, points, segments


def test_the_extreme_rows_are_named(df):
    df.loc[42, "y"] += 9
    assert ols("y ~ x", df).plot(1).axes[0].texts[0].get_text() == "42"


def hat_diagonal(design, weights):
    return (np.linalg.qr(design * np.sqrt(weights)[:, np.newaxis])[0] ** 2).sum(axis=1)


def normal_scores(count):
    return stats.norm.ppf((np.arange(count) + 0.5) / count)


def test_the_six_plots_of_a_weighted_regression(df):
    design, y, w = design_of(df, "x", "z"), df["y"].to_numpy(), df["w"].to_numpy()
    fitted = design @ np.linalg.solve(design.T * w @ design, design.T @ (w * y))
    residuals, h = y - fitted, hat_diagonal(design, w)
    standardized = np.sqrt(w) * residuals / np.sqrt(w @ residuals**2 / 197 * (1 - h))
    cooks = standardized**2 * h / (3 * (1 - h))
    first, qq, scale, distances, leverage, last = ols("y ~ x + z", df, weights="w").plot(range(1, 7)).axes
    close(points(first), [fitted, residuals])
    close(points(qq), [normal_scores(200), np.sort(standardized)])
    close(points(scale), [fitted, np.sqrt(np.abs(standardized))])
    close(segments(distances.collections[0])[1], [np.arange(1, 201), cooks])
    close(points(leverage), [h, standardized])
    close(points(last), [h / (1 - h), cooks])

    quartiles = np.array([stats.norm.ppf([0.25, 0.75]), np.quantile(standardized, [0.25, 0.75])]).T
    close([qq.lines[0].get_xy1(), qq.lines[0].get_xy2()], quartiles)
    contours = [line.get_data() for line in leverage.lines if line.get_linestyle() == "--"]
    for (at, height), distance in zip(contours, [0.5, 0.5, 1, 1], strict=True):
        close(height**2 * at / (3 * (1 - at)), np.full(len(at), distance))
    assert [text.get_text() for text in distances.texts] == [str(row) for row in np.argsort(-cooks)[:3]]


def test_the_plots_of_a_logistic_regression(df):
    fit, design, y = glm("event ~ z", df, "binomial"), design_of(df, "z"), df["event"].to_numpy(float)
    eta = design @ fit.coef().to_numpy()
    mu = 1 / (1 + np.exp(-eta))
    pearson, h = (y - mu) / np.sqrt(mu * (1 - mu)), hat_diagonal(design, mu * (1 - mu))
    deviance = np.sqrt(-2 * stats.bernoulli.logpmf(y, mu) / (1 - h))
    first, qq, scale, leverage = fit.plot().axes
    close(points(first), [eta, pearson], 1e-6)
    close(points(qq), [stats.halfnorm.ppf((np.arange(200) + 0.5) / 200), np.sort(deviance)], 1e-4)
    close(points(scale), [eta, np.sqrt(np.abs(pearson) / np.sqrt(1 - h))], 1e-4)
    close(points(leverage), [h, pearson / np.sqrt(1 - h)], 1e-3)


def test_the_plots_of_a_regression_with_serial_errors(df):
    fit = gls("y ~ x", df, "corAR1(0.5, fixed = TRUE)")
    root = np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(np.arange(200), np.arange(200))))
    design, y = design_of(df, "x"), df["y"].to_numpy()
    fitted = design @ np.linalg.lstsq(np.linalg.solve(root, design), np.linalg.solve(root, y), rcond=None)[0]
    whitened = np.linalg.solve(root, y - fitted)
    sigma = np.sqrt(whitened @ whitened / 198)
    first, qq, scale = fit.plot().axes
    close(points(first), [fitted, (y - fitted) / sigma], 1e-7)
    close(points(qq), [normal_scores(200), np.sort(whitened / sigma)], 1e-7)
    close(points(scale), [fitted, np.sqrt(np.abs(whitened / sigma))], 1e-7)
    with pytest.raises(ModelError, match="from 1 to 3"):
        fit.plot(5)


def test_the_labels_of_rows_that_coincide_do_not_overprint(df):
    df.loc[[10, 11, 12, 13], ["x", "y"]] = 9.0, 40.0
    figure = ols("y ~ x", df).plot(range(1, 7), id_n=4)
    figure.draw_without_rendering()
    for ax in figure.axes:
        assert {"10", "11", "12", "13"} <= {text.get_text() for text in ax.texts}
        boxes = [Text.get_window_extent(text) for text in ax.texts]
        assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_a_row_of_leverage_one_is_named_wherever_it_has_no_value(df):
    df["alone"] = df.index == 17
    axes = ols("y ~ x + alone", df).plot(range(2, 7)).axes
    for ax in axes:
        assert " ".join(ax.texts[-1].get_text().split()).endswith("row 17.")
    assert [text.xy for text in axes[3].texts if text.get_text() == "17"] == [(1, 0)]


def test_a_balanced_design_has_residuals_against_its_levels(df):
    df = df.assign(a=["q", "p"] * 100, b=["u"] * 100 + ["v"] * 100)
    fit = ols("y ~ a + b", df)
    (ax,) = fit.plot(5).axes
    assert ax.get_title() == "Constant Leverage:\nResiduals vs Factor Levels"
    levels = np.array([label.get_text() for label in ax.get_xticklabels()])
    assert levels.tolist() == ["p:u", "p:v", "q:u", "q:v"]
    x, y = points(ax)
    assert levels[x.round().astype(int)].tolist() == (df["a"] + ":" + df["b"]).tolist()
    close(y, fit.rstandard())
