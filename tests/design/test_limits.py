import tracemalloc
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

from olsformula import OlsFormulaError, ols
from tests.checks import close


def peak_bytes(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "right",
    [
        pytest.param("*".join(f"I(x + {j})" for j in range(40)), id="terms"),
        pytest.param("(" + "+".join(f"I(x + {j})" for j in range(200)) + ")^200", id="power"),
        pytest.param("(" * 5000 + "x" + ")" * 5000, id="brackets"),
        pytest.param("I(" + "-" * 5000 + "x)", id="signs"),
        pytest.param("log(" * 150 + "x" + ")" * 150, id="calls"),
        pytest.param("I(x %in% c(" + "1:999999, " * 400 + "0))", id="many vectors"),
        "factor(x):factor(z)",
        "interaction(x, z, w, y)",
        "I(x %in% 1:1e12)",
        "poly(x, 1e6)",
        "polym(x, z, w, firm, degree = 100)",
        "bs(x, df = 1e7)",
        "cut(x, 1e9)",
        "rep(x, 1e10)",
        "I(seq(0, 1, by = 1e-12))",
        "C(g, contr.sum(1e6))",
    ],
)
def test_input_past_a_limit_is_refused_before_the_memory_is_spent(df, right):
    def refused():
        with pytest.raises(OlsFormulaError, match="limit"):
            ols(f"y ~ {right}", df)

    assert peak_bytes(refused) < (200e6 if "999999" in right else 50e6)


def test_far_more_columns_than_rows_need_no_square_matrix():
    frame, fits = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3001))).add_prefix("x"), []
    assert peak_bytes(lambda: fits.append(ols("x0 ~ .", frame))) < 3000**2 * 8 / 4
    close(fits[0].coef().dropna(), ols("x0 ~ .", frame.iloc[:, :20]).coef())


@pytest.fixture
def copy_on_write():
    """Without it, a fit must copy the frame. From pandas 3 on it is always in force."""
    with pd.option_context("mode.copy_on_write", True) if pd.__version__ < "3" else nullcontext():
        yield


@pytest.mark.usefixtures("copy_on_write")
def test_a_fit_and_its_summary_need_little_memory_beside_the_frame():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200_000, 51))).add_prefix("x")
    assert peak_bytes(lambda: str(ols("x0 ~ .", frame).summary())) < frame.memory_usage().sum() / 4
