import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from olsformula import DataError, glm, gls, ols
from tests.checks import close, same_fit

CONVERTERS = pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])


@CONVERTERS
def test_they_work_wherever_a_dataframe_does(df, convert):
    df = df.assign(
        day=pd.to_datetime(df["firm"], unit="D"), x=df["x"].mask(df.index == 3), g=df["g"].mask(df.index == 5)
    )
    frame, formula = convert(df), "y ~ poly(x, 2) + g * event + day"
    fit, expected = ols(formula, frame, weights="w"), ols(formula, df, weights="w")
    same_fit(fit.robust(cluster="firm"), expected.robust(cluster="firm"))
    close(expected.predict(frame), expected.predict(df))
    close(fit.augment(frame)[".fitted"], expected.predict(df))
    same_fit(pickle.loads(pickle.dumps(fit)).update(". ~ z", frame), expected.update(". ~ z"))
    same_fit(glm("event ~ z + g", frame, "binomial"), glm("event ~ z + g", df, "binomial"))
    same_fit(*(gls("y ~ z", data, "corAR1(form = ~ 1 | firm)") for data in (frame, df)))
    close(ols("y ~ z", frame, by="firm").coef(), ols("y ~ z", df, by="firm").coef())


@CONVERTERS
def test_unused_columns_are_not_read(df, convert):
    same_fit(ols("y ~ x", convert(df.assign(nested=[[1, 2]] * len(df)))), ols("y ~ x", df))


def test_an_enum_keeps_its_order_and_a_categorical_sorts_as_text(df):
    frame = pl.from_pandas(df)
    assert ols("y ~ g", frame.cast({"g": pl.Enum(["c", "a", "b"])})).coef().index[1:].tolist() == ["ga", "gb"]
    same_fit(ols("y ~ g", frame.cast({"g": pl.Categorical})), ols("y ~ g", df))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["a", "b", "c", "late"])])
@pytest.mark.parametrize("last", ["late", None])
def test_long_text_whose_last_rows_differ(df, dtype, last):
    long = pd.concat([df] * 10, ignore_index=True)
    long.loc[1990:, "g"] = last
    same_fit(ols("y ~ g", pl.from_pandas(long).cast({"g": dtype})), ols("y ~ g", long))


def test_an_enum_with_more_levels_than_a_signed_byte_holds(df):
    df = pd.concat([df, df.assign(y=df["z"])]).assign(g=lambda frame: frame.index.map("{:03}n".format))
    same_fit(ols("y ~ g", pl.from_pandas(df).cast({"g": pl.Enum(df["g"].unique().tolist())})), ols("y ~ g", df))


def test_chunks_with_their_own_dictionaries(df):
    parts = [pa.table({"y": part["y"], "g": pa.array(part["g"]).dictionary_encode()}) for _, part in df.groupby("g")]
    same_fit(ols("y ~ g", pa.concat_tables(parts)), ols("y ~ g", df))


@pytest.mark.parametrize(("formula", "by"), [("y ~ z", None), ("y ~ x", "z")])
def test_a_repeated_name_is_refused_where_it_is_used(df, formula, by):
    doubled = pa.Table.from_pandas(df).append_column("z", pa.array(df["w"]))
    with pytest.raises(DataError, match="more than one column is called 'z'"):
        ols(formula, doubled, by=by)


def test_nan_and_null_are_both_missing():
    assert ols("y ~ x", pl.DataFrame({"y": [1, 2, None, 4, 6], "x": [1, np.nan, 3.0, 5, 4]}, strict=False)).nobs() == 3


@pytest.mark.parametrize("wrap", [pl.DataFrame, pa.table], ids=["polars", "arrow"])
def test_a_small_frame_shares_no_memory_with_its_fit(df, wrap):
    columns = {name: df[name].to_numpy().copy() for name in "xyz"}
    fit = ols("y ~ x", wrap(columns))
    for column in columns.values():
        column[7] += 1
    close(fit.residuals(), ols("y ~ x", df).residuals())
    same_fit(fit.update(". ~ z"), ols("y ~ z", df))
