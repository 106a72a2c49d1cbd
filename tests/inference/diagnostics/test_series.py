import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from olsformula import ols
from olsformula.inference.diagnostics.series import find_order

ROWS = 120


def order_of(fit):
    return find_order(fit._model, fit._model.data.sample, np.asarray(fit.residuals()))


def series(correlation=0.7):
    random = np.random.default_rng(0)
    x = random.normal(size=ROWS)
    return pd.DataFrame({"x": x, "y": x + lfilter([1], [1, -correlation], random.normal(size=ROWS))})


def steps(order, values):
    values = np.asarray(values)
    return set((values[order.pairs.later] - values[order.pairs.earlier]).tolist())


@pytest.mark.parametrize(
    "times",
    [
        {"Year": np.arange(1900, 1900 + ROWS)},
        {"t": np.arange(ROWS) / 4},
        {"when": pd.date_range("2001", periods=ROWS, freq="MS")},
        {"month": np.arange(ROWS) % 12, "year": np.arange(ROWS) // 12},
    ],
)
def test_a_time_orders_shuffled_rows(times):
    frame = series().assign(**times).sample(frac=1, random_state=0)
    order = order_of(ols("y ~ x", frame))
    assert (order.is_certain, order.is_row_order, order.unit, order.pairs.size) == (True, False, None, ROWS - 1)
    assert steps(order, frame.index) == {1}


@pytest.mark.parametrize(
    "index",
    [pd.date_range("2001", periods=ROWS, tz="UTC"), pd.period_range("2001", periods=ROWS), pd.RangeIndex(1900, 2020)],
)
def test_an_index_of_times_makes_a_series(index):
    order = order_of(ols("y ~ x", series().set_axis(index)))
    assert (order.is_certain, order.is_row_order, order.pairs.size) == (True, True, ROWS - 1)


def test_a_row_that_was_dropped_is_a_gap():
    frame = series().assign(year=np.arange(ROWS))
    frame.loc[50, "x"] = np.nan
    order = order_of(ols("y ~ x + year", frame))
    assert (order.time, order.pairs.size) == ("year", ROWS - 3)


@pytest.mark.parametrize("panel", [None, ("maker", "year")])
def test_a_unit_and_a_time_make_a_panel(panel):
    frame = series().assign(maker=np.repeat(list("abcdef"), 20), year=np.arange(ROWS) % 20, row=np.arange(ROWS))
    frame = frame.sample(frac=1, random_state=0)
    order = order_of(ols("y ~ x", frame, panel=panel))
    assert (order.unit, order.time, order.pairs.size) == ("maker", "year", ROWS - 6)
    assert steps(order, frame["year"]) == steps(order, frame["row"]) == {1}


@pytest.mark.parametrize(("formula", "is_lagged"), [("y ~ lag(y)", True), ("y ~ before", True), ("y ~ lag(x)", False)])
def test_a_lag_makes_a_series(formula, is_lagged):
    frame = series()
    order = order_of(ols(formula, frame.assign(before=frame["y"].shift())))
    assert (order.is_certain, order.has_lagged_response) == (True, is_lagged)


def test_plain_rows_may_be_a_series():
    fit = ols("y ~ x", series().assign(row=np.arange(ROWS), lists=[[1]] * ROWS, empty=np.nan, date=None))
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        assert (order_of(each).is_certain, order_of(each).pairs.size) == (False, ROWS - 1)


@pytest.mark.parametrize("keys", [["y"], ["x"], ["herd"], ["herd", "y"], ["omitted"]])
def test_sorting_makes_no_series(keys):
    frame = series(0).assign(herd=np.resize(list("abcdef"), ROWS), omitted=np.random.default_rng(1).random(ROWS))
    frame["y"] += frame["x"] ** 2 + 2 * (frame["herd"] < "c") + 5 * frame["omitted"]
    assert order_of(ols("y ~ x", frame.sort_values(keys))) is None


def test_correlation_that_sorting_does_not_explain_is_a_doubt():
    frame = series().assign(dose=np.linspace(0, 1, ROWS))
    assert order_of(ols("y ~ x + dose", frame)).is_certain is False


def test_sorting_by_the_response_within_small_cells_makes_no_series():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.choice(list("pqr"), (2 * ROWS, 4)), columns=list("abcd"))
    frame["y"] = random.normal(size=2 * ROWS) + 3 * ((frame["a"] == frame["b"]) | (frame["a"] == frame["c"]))
    assert order_of(ols("y ~ a + b + c + d", frame.sort_values([*"abc", "y"]))) is None


def test_a_sorted_id_that_explains_little_does_not_hide_a_series():
    frame = series(0.4).assign(firm=np.arange(ROWS) // 10)
    assert order_of(ols("y ~ x", frame)).is_certain is False


@pytest.mark.parametrize("as_index", [False, True])
def test_rows_listed_by_name_are_no_series_but_numbered_samples_may_be(as_index):
    def labelled(labels):
        frame = series().assign(label=labels)
        return ols("y ~ x", frame.set_index("label") if as_index else frame)

    assert order_of(labelled([f"{chr(ord('A') + row // 5)} model {row}" for row in range(ROWS)])) is None
    assert order_of(labelled([f"S{row:03}" for row in range(ROWS)])).pairs.size == ROWS - 1
