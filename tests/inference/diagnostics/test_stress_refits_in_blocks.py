import numpy as np
import pandas as pd

from olsformula import ols
from olsformula.inference.diagnostics import stress_refits


def test_the_sizes_of_the_blocks_do_not_change_a_study(monkeypatch):
    random = np.random.default_rng(2)
    df = pd.DataFrame(random.standard_t(3, size=(21_000, 4)), columns=["y", "a", "b", "c"])
    fit = ols("y ~ a + b + c", df)
    whole = fit.stress(seed=1).table.select_dtypes("number")
    monkeypatch.setattr(stress_refits, "_COLUMNS_AT_ONCE", 3)
    monkeypatch.setattr(stress_refits, "_ROWS_AT_ONCE", 21_000)
    in_blocks = fit.stress(seed=1).table.select_dtypes("number")
    assert np.allclose(in_blocks, whole, atol=0.002)
