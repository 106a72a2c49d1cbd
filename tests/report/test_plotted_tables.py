import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from olsformula import examples, ols

TABLES = {
    "means": lambda fit: fit.emmeans("soil"),
    "panels": lambda fit: fit.emmeans("soil", by="fertiliser").pairs(),
    "letters": lambda fit: fit.emmeans("soil").cld(),
    "tukey": lambda fit: fit.tukey_hsd("soil"),
    "predictions": lambda fit: fit.avg_predictions("soil"),
    "delta": lambda fit: fit.delta_method(["light", "light^2", "exp(light)"]),
}


@pytest.fixture(scope="module")
def fit():
    return ols("weight ~ light + soil * fertiliser", examples.plants())


def drawn(figure):
    """From top to bottom: each estimate, and the ends of its interval."""
    points, _, (bars,) = figure.axes[0].containers[0]
    return np.column_stack([points.get_xdata().astype(float), np.array(bars.get_segments())[:, :, 0]])


@pytest.mark.parametrize("name", TABLES)
def test_selected_rows_are_drawn_in_their_order_with_the_intervals_of_the_whole(fit, name):
    table = TABLES[name](fit)
    assert_allclose(drawn(table.head(3).iloc[[2, 0]].plot()), drawn(table.plot())[[2, 0]])


def test_sorted_means_are_drawn_sorted(fit):
    means = fit.emmeans("soil")
    descending = pickle.loads(pickle.dumps(means.sort_values("emmean", ascending=False)))
    assert_allclose(drawn(descending.plot()), descending[["emmean", "lower.CL", "upper.CL"]])


def test_changed_values_and_named_kinds_get_the_plots_of_pandas(fit):
    means = fit.emmeans("soil")
    doubled = (2 * means).plot(ax=Figure().subplots())
    assert_allclose(doubled.lines[0].get_ydata(), 2 * means["emmean"])
    bars = means.head(2).plot.bar(y="SE", ax=Figure().subplots())
    assert_allclose([bar.get_height() for bar in bars.patches], means["SE"][:2])
