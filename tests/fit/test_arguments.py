import numpy as np
import pandas as pd
import pytest

from olsformula import DataError, ModelWarning, ols
from olsformula.errors import OlsFormulaError
from tests.checks import close

F = "y ~ x"


@pytest.mark.parametrize("rows", [range(20, 150), pd.Index(range(20, 150)), np.where(np.arange(200) // 10 > 1)])
def test_a_list_of_rows_refers_to_the_whole_frame_under_by(df, rows):
    close(ols(F, df, by="g", subset=rows).coef(), ols(F, df.iloc[np.ravel(rows)], by="g").coef())


def test_labels_in_a_subset_follow_their_rows_into_other_data(df):
    fit = ols(F, df, subset=df.index[df["x"] > df["x"].median()])
    close(fit.update(data=df.sort_values("z")).coef(), fit.coef())


def test_a_subset_may_list_the_labels_of_a_multiindex(df):
    indexed = df.set_index(["g", df.index])
    close(ols(F, indexed, subset=indexed.index[:50].tolist()).coef(), ols(F, df[:50]).coef())


def test_repeated_labels_do_not_multiply_rows(df):
    indexed = df.set_index("g")
    with pytest.raises(DataError, match="labels repeat"):
        ols(F, indexed, subset=indexed.index[:50])
    with pytest.raises(DataError, match="labels repeat"):
        ols(F, indexed, subset="g")
    close(ols(F, indexed, subset=["a", "b"]).coef(), ols(F, df[df["g"] != "c"]).coef())


@pytest.mark.parametrize("length", [120, 200, 300])
def test_the_values_after_in_belong_to_no_row(df, length):
    wanted = pd.Series([*[2] * (length - 1), 3])
    fit = ols("y ~ I(firm %in% wanted)", df, env={"wanted": wanted})
    expected = ols("y ~ chosen", df.assign(chosen=df["firm"].isin([2, 3])))
    close(fit.predict(df[:9]), expected.fitted()[:9])


def test_a_group_takes_new_weights_and_keeps_env(df):
    fit, rows = ols(F, df, by="g", weights=df["w"], env={"k": 2})["a"], df[df["g"] == "a"]
    close(fit.update(weights=1 / rows["w"]).coef(), ols(F, rows, weights="1 / w").coef())
    close(fit.update(". ~ I(x^k)").coef(), ols("y ~ I(x^2)", rows, weights="w").coef())


def test_weights_that_lack_labels_are_refused_under_by(df):
    with pytest.warns(ModelWarning, match="without the row labels"):
        fits = ols(F, df, by="g", weights=df["w"].drop(index=0))
    assert list(fits.failed) == [df["g"][0]]


@pytest.mark.parametrize(
    "options",
    [
        {"env": "x"},
        {"env": pd.DataFrame({"k": [1, 2]})},
        {"contrasts": pd.DataFrame(np.eye(3))},
        {"contrasts": ""},
        {"subset": {1, 2, 3}},
        {"subset": [[1, 2], [3, 4]]},
        {"subset": [[1, 2], [3]]},
        {"subset": [1, 2, None]},
        {"subset": [1, 2, 2, 3], "by": "g"},
        {"weights": {1, 2}},
        {"by": ["g", "g"]},
        {"by": "lists"},
    ],
    ids=str,
)
def test_slips_get_our_own_error(df, options):
    with pytest.raises(OlsFormulaError):
        ols(F, df.assign(lists=[[1]] * len(df)), **options)


@pytest.mark.parametrize("convert", [pd.Series.to_frame, lambda chosen: chosen.astype("category"), list])
def test_booleans_in_any_container_are_a_subset(df, convert):
    close(ols(F, df, subset=convert(df["z"] > 0)).coef(), ols(F, df[df["z"] > 0]).coef())


def test_errors_name_the_argument_that_is_not_numeric(df):
    with pytest.raises(DataError, match="in the offset g"):
        ols(F, df, offset="g")
    with pytest.raises(DataError, match="the weights are dates"):
        ols(F, df, weights=pd.to_datetime(df["firm"], unit="D"))
