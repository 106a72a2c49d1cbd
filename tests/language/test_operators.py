import pandas as pd
import pytest

from olsformula import ols


@pytest.mark.parametrize(("first", "second"), [("int64", "int64"), ("Int64", "int64"), ("uint64", "int64")])
def test_large_ids_are_compared_by_all_their_digits(df, first, second):
    ids = 2**60 + df.index
    df["a"], df["b"] = pd.array(ids, first), pd.array(2**60 + df.index // 2 * 2, second)
    assert ols("y ~ x", df, subset="a == b").nobs() == 100
    assert ols("y ~ x", df, subset="a > b").nobs() == 100
    assert ols("y ~ x", df, subset="a %in% b").nobs() == 100
    assert ols("y ~ x", df, subset="b == lag(b)").nobs() == 100
