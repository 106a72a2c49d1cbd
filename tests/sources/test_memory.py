from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from olsformula import ols
from tests.checks import close, same_fit


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float32", "Int64", "Float64", "int64[pyarrow]", object, Decimal])
def test_any_type_of_number_becomes_float64_first(df, dtype):
    plain = df.assign(x=(df["x"] * 12).round())
    typed = plain.assign(x=plain["x"].map(Decimal) if dtype is Decimal else plain["x"].astype(dtype))
    same_fit(ols("y ~ x + I(x * x)", typed), ols("y ~ x + I(x * x)", plain))


@pytest.mark.parametrize("dtype", [object, "string", "string[pyarrow]", pd.ArrowDtype(pa.string()), "category"])
def test_any_type_of_text_with_gaps(df, dtype):
    typed = df.assign(g=df["g"].mask(df.index < 3).astype(dtype))
    same_fit(ols("y ~ x + g", typed), ols("y ~ x + g", df.iloc[3:]))


@pytest.mark.parametrize("dtype", ["boolean", "bool[pyarrow]", object])
def test_booleans_with_gaps(df, dtype):
    typed = df.assign(event=df["event"].astype(dtype).mask(df.index < 3))
    same_fit(ols("y ~ event", typed), ols("y ~ event", df.iloc[3:]))


@pytest.mark.parametrize(
    "convert",
    [lambda t: t, lambda t: t.dt.date, lambda t: t.astype("datetime64[s]"), lambda t: t.dt.tz_localize("UTC")],
)
def test_dates_are_days_since_1970(df, convert):
    dated = df.assign(day=convert(pd.to_datetime(df["firm"] + 18_000, unit="D")))
    close(ols("y ~ day", dated).coef(), ols("y ~ I(firm + 18000)", df).coef())


def test_a_categorical_keeps_its_order_and_an_ordered_one_gets_polynomials(df):
    kept, ordered = (df.assign(g=pd.Categorical(df["g"], ["c", "unused", "a", "b"], flag)) for flag in (False, True))
    assert ols("y ~ g", kept).coef().index[1:].tolist() == ["ga", "gb"]
    assert ols("y ~ g", ordered).coef().index[1:].tolist() == ["g.L", "g.Q"]


def test_results_keep_an_index_with_repeats(df):
    df.index = pd.Index(df["g"])
    assert ols("y ~ x", df).residuals().index.equals(df.index)


def test_a_masked_value_is_missing():
    assert ols("y ~ x", {"y": [1, 3, 2, 5], "x": np.ma.masked_equal([1, 2, -9, 4], -9)}).nobs() == 3
