import pickle

import numpy as np
import pandas as pd
import pytest

from olsformula import ols

START = 2**62


@pytest.fixture(params=["int64", "uint64", "Int64"])
def ids(request):
    rng = np.random.default_rng(3)
    small = rng.integers(0, 9, 60)
    frame = pd.DataFrame({"y": rng.normal(size=60), "small": small, "id": pd.array(START + small, request.param)})
    if request.param == "Int64":
        frame["small"] = frame["small"].astype("Int64")
        frame.loc[[0, 7], ["small", "id"]] = pd.NA
    return frame


@pytest.mark.filterwarnings("ignore:.*is undefined in")
@pytest.mark.parametrize("source", ["memory", "files"])
@pytest.mark.parametrize(
    ("long", "short"),
    [
        ("I(id %% 2)", "I(small %% 2)"),
        ("I(id %% small)", None),
        ("factor(id %/% 4)", "factor(small %/% 4)"),
        (f"I(id - {START})", "small"),
        ("I(id - min(id, na.rm = TRUE))", "small"),
        ("I(id == max(id, na.rm = TRUE))", "I(small == 8)"),
        ("factor(-id + 1)", "factor(-small)"),
        ("factor(ifelse(y > 0, id, 0))", "factor(ifelse(y > 0, small, -1))"),
        (f"factor(pmin(id, {START + 5}, na.rm = TRUE))", "factor(pmin(small, 5, na.rm = TRUE))"),
        (f"factor(pmax({START + 5}, id))", "factor(pmax(small, 5))"),
        (f"factor(id, levels = c({START + 2}, {START + 1}, NA))", "factor(small, levels = c(2, 1))"),
        (f"I(id %in% c({START + 1}, {START + 2}))", "I(small %in% c(1, 2))"),
    ],
)
def test_large_whole_numbers_give_the_fit_of_small_ones(ids, tmp_path, source, long, short):
    if short is None:
        short = "remainder"
        ids[short] = [np.nan if pd.isna(each) or each == 0 else START % int(each) for each in ids["small"]]
    for start in (0, 30):
        ids.iloc[start : start + 30].to_parquet(tmp_path / f"{start}.parquet")
    fit = ols(f"y ~ {long}", ids if source == "memory" else tmp_path)
    expected = ols(f"y ~ {short}", ids)
    np.testing.assert_allclose(fit.coef(), expected.coef())
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fit)).predict(ids[1:4]), expected.predict(ids[1:4]))
