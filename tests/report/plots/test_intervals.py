from itertools import pairwise

import numpy as np
import pytest
from matplotlib.figure import Figure

from olsformula import ols
from olsformula.errors import ModelError
from olsformula.report.plots.intervals import draw_intervals
from tests.checks import close
from tests.report.plots.drawn import bar_ends


def test_each_group_has_its_estimates_and_ends_in_the_rows_of_their_labels():
    ax = Figure().add_subplot()
    draw_intervals(list("abb"), [1, 2, 9], [0, 1, 3], [4, 5, 6], groups=list("uuv"), reference=0, x_label="", ax=ax)
    first, second = ax.containers
    close([first.lines[0].get_xdata(), *bar_ends(first)], [[1, 2], [0, 1], [4, 5]])
    close([second.lines[0].get_xdata(), *bar_ends(second)], [[9], [3], [6]])
    assert np.round(second.lines[0].get_ydata()[0]) == 1
    assert ax.get_xlim()[1] > 9
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["u", "v"]


def test_what_a_log_axis_cannot_show_is_marked():
    figure = draw_intervals(
        list("abc"), [2, np.nan, 3], [1, np.nan, 0], [4, np.nan, np.inf], log_scale=True, x_label=""
    )
    (ax,) = figure.axes
    assert [(text.get_text(), text.get_position()[1]) for text in ax.texts] == [("not estimable", 1)]
    close([line.get_xdata()[1] for line in ax.lines[-2:]], ax.get_xlim())


def test_panels_with_separate_scales_hold_only_their_own_estimates():
    figure = draw_intervals(
        list("aa"), [1, 900], [0, 800], [2, 999], panels=list("pq"), separate_scales=True, x_label=""
    )
    close([bar_ends(ax.containers[0]) for ax in figure.axes], [[[0], [2]], [[800], [999]]])
    assert [ax.texts[0].get_text() for ax in figure.axes] == ["p", "q"]


def test_many_long_labels_stay_text_inside_the_figure_and_apart():
    odd = r"$\nonsense$"
    labels = [f"{odd} a long name for the treatment with the number {at}" for at in range(100)]
    x = np.arange(100.0)
    texts = {"x_label": odd, "y_label": odd, "caption": odd, "group_title": odd}
    figure = draw_intervals(labels, x, x - 1, x + 1, panels=[odd] * 100, groups=[odd, "_b"] * 50, **texts)
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert min(box.x0 for box in boxes) >= 0
    assert all(above.y0 > below.y1 for above, below in pairwise(boxes))


def test_too_many_estimates_are_refused():
    with pytest.raises(ModelError, match="from 1 to 500 estimates, not 501"):
        draw_intervals(["a"] * 501, *np.zeros((3, 501)), x_label="")


def test_a_plot_of_means_names_the_response_on_the_scale_that_it_shows(plants):
    fit = ols("log(weight) ~ soil", plants)
    means, back = fit.emmeans("soil"), fit.emmeans("soil", type="response")
    tables = [means, means.pairs(), back, back.pairs(), means.regrid().pairs()]
    assert [table.plot().axes[0].get_xlabel() for table in tables] == [
        "log(weight): emmean",
        "log(weight): estimate",
        "weight: response",
        "weight: ratio",
        "weight: estimate",
    ]
