import pickle

import nbformat
import pytest
from matplotlib import pyplot
from nbclient import NotebookClient

from olsformula import ols

SETUP = """
from olsformula import examples, ols
fit = ols("weight ~ light + soil", examples.plants())
"""
# Each cell, with the number of pictures that it shows. The first plot comes before any import of pyplot.
CELLS = {
    SETUP + "fit.plot(1)": 1,
    "fit.plot(1)\nprint('after')": 1,
    "for which in (1, 2):\n    fit.plot(which)": 2,
    "fit.plot(1);": 1,
    "figure = fit.plot(1)": 1,
    "figure": 1,
    "import io\nfigure.savefig(io.BytesIO())": 0,
    "figure = fit.plot(1)\nfigure.suptitle('mine')\nfigure": 1,
    "import matplotlib.pyplot as plt\nfit.plot(1)\nplt.show()": 1,
    "_, ax = plt.subplots()\nfit.plot(1, ax=ax)": 1,
    "_, ax = plt.subplots()\nfit.plot(1, ax=ax);": 1,
    "_, (left, right) = plt.subplots(1, 2)\nfit.plot(1, ax=left)\nfit.plot(2, ax=right)": 1,
    "plt.plot([1, 2])\nfit.emmeans('soil').plot()": 2,
    "assert not plt.get_fignums()": 0,
}
IN_ORDER = "fit.plot(1).set_size_inches(3, 3)\nfit.plot(2).set_size_inches(4, 3)\nfit.plot(3)"


def pictures(cell):
    return [output.data["text/plain"] for output in cell.outputs if "image/png" in output.get("data", {})]


def test_each_call_in_a_notebook_shows_its_figure_once(monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in [*CELLS, IN_ORDER]])
    *cells, last = NotebookClient(notebook, timeout=120).execute().cells
    assert {cell.source: len(pictures(cell)) for cell in cells} == CELLS
    assert pictures(last) == [f"<Figure size {size} with 1 Axes>" for size in ("300x300", "400x300", "640x440")]


@pytest.mark.parametrize(
    "draw",
    [
        lambda fit: fit.plot(),
        lambda fit: fit.plot_fit("x"),
        lambda fit: fit.check().plot(),
        lambda fit: fit.emmeans("g").plot(),
    ],
)
def test_pyplot_has_the_figure_to_show(df, draw):
    figure = draw(ols("y ~ x + g", df))
    assert [pyplot.figure(number) for number in pyplot.get_fignums()] == [figure]


def test_a_figure_can_be_pickled(df):
    assert pickle.loads(pickle.dumps(ols("y ~ x", df).plot(1))).axes[0].get_title() == "Residuals vs Fitted"
