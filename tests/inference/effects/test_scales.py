"""What the way back from a transformed response is said to arrive at."""

import numpy as np
import pandas as pd
import pytest

from olsformula import ols

# Each group is constant but for a little noise, so any true back-transformation gives about 0.2 and 0.6.
FRAME = pd.DataFrame({"y": [0.2, 0.2001, 0.6, 0.6001], "g": list("aabb")})


@pytest.mark.parametrize(
    "response", ["log(y + 1)", "log(sqrt(y))", "asin(sqrt(y))", "qlogis(y)", "scale(y)", "I(1/y)", "I(2 * log(y))"]
)
def test_a_plot_names_the_column_that_it_shows(response):
    means = ols(f"{response} ~ g", FRAME).emmeans("g", type="response")
    np.testing.assert_allclose(means["response"], [0.2, 0.6], rtol=1e-3)
    assert means.plot().axes[0].get_xlabel() == "y: response"


@pytest.mark.parametrize("response", ["log(10 - y)", "log(y/100)", "log(2 * y + 1)", "asin(sqrt(y/100))"])
def test_a_plot_does_not_name_a_column_that_was_not_reached(response):
    means = ols(f"{response} ~ g", FRAME).emmeans("g", type="response")
    assert means.plot().axes[0].get_xlabel() == f"{response}, back-transformed: response"


def test_a_large_centre_is_named_without_an_exponent():
    means = ols("scale(y) ~ g", FRAME.assign(y=FRAME.y + 1000)).emmeans("g")
    assert "on the scale(1000, 0.231) (not the response) scale" in str(means)
