"""Every type of column keeps its meaning, or is refused in our own words."""

import datetime
import pickle
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from olsformula import DataError, ols
from olsformula.language.convert import as_python, as_value
from olsformula.language.values import labelled, missing, numbers, words


def arrow(values, dtype=None):
    return pd.arrays.ArrowExtensionArray(pa.array(values, dtype))


HOLDERS_OF_IDS = {
    "masked": lambda ids: pd.array(ids, "Int64"),
    "unsigned": lambda ids: pd.array(ids, "UInt64"),
    "arrow": lambda ids: arrow(ids, pa.int64()),
    "arrow decimal": lambda ids: arrow([each and Decimal(each) for each in ids], pa.decimal128(38, 0)),
    "list": list,
    "list with nan": lambda ids: [np.nan if each is None else each for each in ids],
    "object": lambda ids: np.array(ids, dtype=object),
    "numpy masked": lambda ids: np.ma.array([each or 0 for each in ids], mask=[each is None for each in ids]),
}


@pytest.mark.parametrize("first", [10**15, 10**17, 2**63 - 10])
@pytest.mark.parametrize("holder", HOLDERS_OF_IDS)
def test_ids_keep_their_digits_beside_a_null(holder, first):
    ids = [first + 2, None, first + 1, first + 3, first + 2]
    value = as_value(HOLDERS_OF_IDS[holder](ids), "id")
    expected = ["NA" if each is None else str(each) for each in ids]
    assert labelled(value).levels == tuple(str(first + step) for step in (1, 2, 3))
    for same in (value, value.copy(), pickle.loads(pickle.dumps(value)), as_value(as_python(value), "id")):
        assert words(same) == expected
    assert words(value[np.array([3, 1])]) == [expected[3], "NA"]
    np.testing.assert_array_equal(numbers(value), np.array(ids, dtype=float))


@pytest.mark.parametrize("ids", [[2**63 + 1, 2**63 + 2, -1], [2**70, 2**70 + 1], [2**64 - 1, 2**64 - 2]])
def test_ids_past_the_signed_range(ids):
    assert words(as_value(ids, "id")) == list(map(str, ids))


@pytest.mark.parametrize("dtype", ["Int64", "UInt64", "int64[pyarrow]", object])
def test_large_ids_fit_predict_and_group_as_small_ones(df, dtype):
    small = df.assign(id=(df.index % 4).where(df.index != 5))
    large = df.assign(id=pd.array([None if np.isnan(each) else 10**17 + int(each) for each in small["id"]], dtype))
    fit, expected = ols("y ~ x + factor(id)", large), ols("y ~ x + factor(id)", small)
    np.testing.assert_allclose(fit.coef(), expected.coef())
    np.testing.assert_allclose(fit.predict(large[:8]), expected.predict(small[:8]))
    large, small = large.drop(5), small.drop(5)
    np.testing.assert_allclose(ols("y ~ x", large, by="id").coef(), ols("y ~ x", small, by="id").coef())


DAYS = [datetime.date(2020, 2, 29), None, datetime.date(1969, 12, 31)]
MIDNIGHTS = [day and datetime.datetime(day.year, day.month, day.day) for day in DAYS]


@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        MIDNIGHTS,
        [np.datetime64("2020-02-29"), None, np.datetime64("1969-12-31")],
        arrow(DAYS, pa.date32()),
        arrow(DAYS, pa.date64()),
        *(arrow(MIDNIGHTS, pa.timestamp(unit)) for unit in ("s", "ns")),
        *(np.array(DAYS, dtype=f"M8[{unit}]") for unit in ("D", "s", "ns")),
        pd.PeriodIndex(DAYS, freq="D"),
        pd.PeriodIndex(DAYS, freq="D").astype(object),
        pd.arrays.SparseArray(np.array(DAYS, dtype="M8[ns]")),
    ],
)
def test_dates_of_every_type(column):
    value = as_value(column, "day")
    np.testing.assert_array_equal(numbers(value), [18321, np.nan, -1])
    assert words(value) == ["2020-02-29", "NA", "1969-12-31"]


@pytest.mark.parametrize(
    "convert",
    [
        lambda times: times,
        lambda times: times.astype(object),
        lambda times: times.astype("category"),
        lambda times: times.astype(pd.ArrowDtype(pa.timestamp("us", "America/Denver"))),
        lambda times: [None if pd.isna(each) else each.to_pydatetime() for each in times],
    ],
)
def test_times_are_labelled_in_their_own_zone(convert):
    written = ["2025-03-08 23:30:00", "NA", "2025-03-10", "2025-07-01 01:02:03.25"]
    times = pd.to_datetime(pd.Series(written), format="ISO8601", errors="coerce").dt.tz_localize("America/Denver")
    value = as_value(convert(times), "t")
    assert words(value) == written
    assert words(pickle.loads(pickle.dumps(value[2:]))) == written[2:]


def test_times_in_several_zones_are_instants_without_a_clock():
    noon = datetime.datetime(1970, 1, 2, 12)
    times = [noon.replace(tzinfo=datetime.UTC), noon.replace(tzinfo=ZoneInfo("Asia/Tokyo"))]
    assert numbers(as_value(times, "t")).tolist() == [1.5, 1.125]
    with pytest.raises(DataError, match="several zones"):
        labelled(as_value(times, "t"))
    with pytest.raises(DataError, match="some have none"):
        as_value([*times, noon], "t")


def test_far_dates_have_labels():
    assert words(as_value([datetime.date(9999, 12, 31), datetime.date(1066, 1, 1)], "day")) == [
        "9999-12-31",
        "1066-01-01",
    ]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        *((arrow(["b", None, "a"], each), ["b", "NA", "a"]) for each in (pa.string(), pa.string_view())),
        *((arrow([b"b", None], each), ["b", "NA"]) for each in (pa.binary(), pa.binary_view(), pa.binary(1))),
        (arrow([Decimal("1.50"), None]), ["1.5", "NA"]),
        (arrow(np.array([1.5], dtype=np.float16)), ["1.5"]),
        (arrow([None, None]), ["NA", "NA"]),
        (arrow([True, None]), ["TRUE", "NA"]),
        (arrow([datetime.time(9, 30), None]), ["09:30:00", "NA"]),
        (arrow([datetime.timedelta(hours=36), None]), ["1.5", "NA"]),
        ([datetime.timedelta(hours=36), None], ["1.5", "NA"]),
        (arrow(pa.DictionaryArray.from_arrays([2, 1, None, 0], ["a", None, "a"])), ["a", "NA", "NA", "a"]),
        (pd.arrays.IntervalArray.from_tuples([(0.5, 1.5), None]), ["(0.5, 1.5]", "NA"]),
        (pd.arrays.SparseArray([0, 2, 0]), ["0", "2", "0"]),
        (pd.arrays.SparseArray([True, False]), ["TRUE", "FALSE"]),
        (pd.array([1.5, None], "Float32"), ["1.5", "NA"]),
        (pd.array(["a", None], "string"), ["a", "NA"]),
    ],
)
def test_rare_types(column, expected):
    value = as_value(pd.Series(column), "v")
    assert words(value) == expected
    assert missing(value).tolist() == [each == "NA" for each in expected]


def test_each_chunk_may_have_a_dictionary_of_its_own():
    chunks = [
        pa.DictionaryArray.from_arrays(pa.array(range(99), pa.int8()), [f"{part}{i}" for i in range(99)])
        for part in "ba"
    ]
    value = as_value(pd.arrays.ArrowExtensionArray(pa.chunked_array(chunks)), "g")
    assert words(value) == list(value.levels) == [f"{part}{i}" for part in "ba" for i in range(99)]


@pytest.mark.parametrize(
    "column",
    [
        arrow([[1], None]),
        arrow([{"a": 1}, None]),
        pd.Series([[1], [2, 3]]),
        pd.Series([np.ones(2), np.ones(3)]),
        pd.Series([1j, None], dtype=object),
        pd.Series([10**400, 1], dtype=object),
        np.zeros(2, dtype=[("a", float), ("b", float)]),
    ],
)
def test_cells_that_are_no_single_real_value_are_refused(column):
    with pytest.raises(DataError, match="'v'"):
        as_value(column, "v")
