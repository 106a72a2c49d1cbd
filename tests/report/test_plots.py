import io

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from olsformula import ModelError, compare, examples, glm, gls, ols
from tests.checks import close

BAD_MATH = r"$\nope{$"
FORMULA = f"y ~ `{BAD_MATH}` + g".replace("\\", "\\\\")


@pytest.mark.parametrize(
    "draw",
    [
        lambda fit: fit.plot(range(1, 7)),
        lambda fit: fit.plot_fit(BAD_MATH, interval="prediction"),
        lambda fit: fit.plot_fit("g", interval="confidence"),
        lambda fit: fit.plot_added_variable(),
        lambda fit: fit.plot_component_residual(),
        lambda fit: fit.check().plot(),
        lambda fit: fit.stress(20, seed=1).plot(),
        lambda fit: fit.boxcox().plot(),
        lambda fit: compare({BAD_MATH: fit, "_robust": fit.robust()}).plot(),
    ],
)
def test_plots_render_any_names_and_leave_global_state_alone(df, draw):
    df = df.rename(columns={"x": BAD_MATH}, index=lambda row: f"{BAD_MATH}{row}").replace({"g": {"b": BAD_MATH}})
    before = dict(matplotlib.rcParams)
    draw(ols(FORMULA, df)).savefig(image := io.BytesIO(), format="png", dpi=30)
    assert image.getvalue().startswith(b"\x89PNG")
    assert dict(matplotlib.rcParams) == before


def test_the_curve_is_the_prediction_over_the_observed_range():
    fit, ax = ols("Y ~ X + I(X^2)", examples.quadratic()), Figure().add_subplot()
    assert fit.plot_fit(ax=ax) is ax.figure
    x, y = ax.lines[0].get_data()
    assert (x[0], x[-1]) == (-3, 3)
    close(y, fit.predict({"X": x}))
    (x_of_rows, on_curve), (_, observed) = np.array(ax.collections[1].get_segments()).transpose(1, 2, 0)
    close(on_curve, np.interp(x_of_rows, x, y))
    close(observed, examples.quadratic()["Y"])


def test_the_extreme_rows_are_named(df):
    df.loc[42, "y"] += 9
    assert ols("y ~ x", df).plot(1).axes[0].texts[0].get_text() == "42"


def test_an_added_variable_plot_has_the_coefficient_as_its_slope(df):
    fit = ols("y ~ x + z + g", df)
    x, y = np.asarray(fit.plot_added_variable("z").axes[0].collections[0].get_offsets()).T
    close(x @ y / (x @ x), fit.coef()["z"])


def test_large_data_draw_few_points_but_keep_the_outliers():
    x, y = np.random.default_rng(0).normal(size=(2, 200_000))
    y[123] = 40
    points = np.vstack([each.get_offsets() for each in ols("y ~ x", {"x": x, "y": y}).plot(1).axes[0].collections])
    assert len(points) < 10_000
    assert points[:, 1].max() > 39


def test_the_other_kinds_of_model(df):
    assert len(glm("event ~ z", df, "binomial").plot().axes) == 4
    assert len(gls("y ~ x", df, "corAR1()").plot().axes) == 3
    with pytest.raises(ModelError, match="from 1 to 3"):
        gls("y ~ x", df).plot(5)
