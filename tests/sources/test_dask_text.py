import datetime
from decimal import Decimal

import dask.dataframe as dd
import pytest

from olsformula import DataError, ols
from tests.checks import same_fit


@pytest.fixture
def objects(df):
    steps = [row % 4 for row in range(len(df))]
    return df[["y", "x"]].assign(
        price=[Decimal(step) / 2 for step in steps],
        day=[datetime.date(2020, 1, 1 + step) for step in steps],
        code=[str(step) for step in steps],
    )


@pytest.fixture(params=["pandas", "parquet"])
def frame(request, objects, tmp_path):
    if request.param == "pandas":
        return dd.from_pandas(objects, 3)
    objects.to_parquet(tmp_path / "objects.parquet")
    return dd.read_parquet(tmp_path / "objects.parquet")


@pytest.mark.parametrize("column", ["price", "day"])
def test_numbers_and_dates_never_fit_as_a_factor(frame, objects, column):
    kept = frame[frame.x > frame.x.min()]
    if frame[column].dtype == "string":
        with pytest.raises(DataError, match=f"'{column}' into text"):
            ols(f"y ~ {column}", kept)
    else:
        same_fit(ols(f"y ~ {column}", frame), ols(f"y ~ {column}", objects))


def test_the_advice_works_and_other_columns_are_not_refused(frame, objects):
    same_fit(ols("y ~ price", frame.astype({"price": float})), ols("y ~ price", objects))
    same_fit(ols("y ~ x + code", frame), ols("y ~ x + code", objects))
