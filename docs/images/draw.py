"""Draw the pictures of the README: python docs/images/draw.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from olsformula import examples, ols


def fitted_curve() -> Figure:
    return ols("Y ~ X + I(X**2)", examples.quadratic()).plot_fit(interval="confidence")


def check_of_errors_that_fan_out() -> Figure:
    random = np.random.RandomState(1)  # whose stream is the same in every version of numpy
    x = random.uniform(1, 10, 200)
    return ols("y ~ x", {"x": x, "y": 2 + x + random.normal(0, x / 2)}).check().plot()


def save(figure: Figure, name: str, dpi: int) -> None:
    """The file's description holds the panels' titles, so that a test can tell when it is out of date."""
    titles = "; ".join(ax.get_title() for ax in figure.axes)
    figure.savefig(Path(__file__).parent / name, dpi=dpi, metadata={"Description": titles})


if __name__ == "__main__":
    save(fitted_curve(), "fit.png", dpi=90)
    save(check_of_errors_that_fan_out(), "check.png", dpi=80)
