import io

import matplotlib
import numpy as np
import pytest

from olsformula import compare, ols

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


def test_large_data_draw_few_points_but_keep_the_outliers():
    x, y = np.random.default_rng(0).normal(size=(2, 200_000))
    y[123] = 40
    points = np.vstack([each.get_offsets() for each in ols("y ~ x", {"x": x, "y": y}).plot(1).axes[0].collections])
    assert len(points) < 10_000
    assert points[:, 1].max() > 39
