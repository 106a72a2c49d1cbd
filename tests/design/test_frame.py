import numpy as np
import pandas as pd
import pytest

from olsformula import DataError, FormulaError, ols
from tests.checks import close, same_fit


def test_variables_see_all_rows_before_the_subset(df):
    close(
        ols("y ~ scale(x)", df, subset="z > 0").model_matrix().iloc[:, 1], (df.x - df.x.mean())[df.z > 0] / df.x.std()
    )


def test_subsets_of_every_form(df):
    expected = ols("y ~ x", df.iloc[2:])
    for subset in ("-c(1, 2)", "3:200", df.index >= 2, range(2, 200), df.index[2:], (df["x"].index >= 2).tolist()):
        same_fit(ols("y ~ x", df, subset=subset), expected)


def test_a_series_aligns_by_label(df):
    same_fit(ols("y ~ x", df, weights=df["w"].iloc[::-1]), ols("y ~ x", df, weights="w"))
    with pytest.raises(DataError, match="without the row labels"):
        ols("y ~ x", df, weights=df["w"].iloc[5:])


def test_the_three_actions_on_missing_values(df):
    df.loc[7, "x"] = np.nan
    assert 7 not in ols("y ~ x", df).residuals().index
    assert ols("y ~ x", df, na_action="exclude").residuals().isna().tolist() == (df.index == 7).tolist()
    with pytest.raises(DataError, match="'x' has missing values"):
        ols("y ~ x", df, na_action="fail")


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ log(firm)", {}, r"log\(firm\) is infinite in 10 rows"),
        ("y ~ x", {"weights": "z"}, "weights are negative"),
        ("y ~ x", {"weights": [1, 2]}, "has 2 values"),
        ("y ~ x", {"subset": "x > 99"}, "subset chooses none"),
        ("y ~ x + g", {"subset": "g == 'a'"}, "g has only the level 'a'"),
        ("y ~ empty", {}, "empty is missing in every row"),
        ("g ~ x", {}, "response g must be numeric"),
        ("y ~ x", {"contrasts": {"x": "contr.sum"}}, "x is numeric"),
    ],
)
def test_errors_name_the_cause(df, formula, options, words):
    with pytest.raises((DataError, FormulaError), match=words):
        ols(formula, df.assign(empty=np.nan), **options)


def test_a_frame_without_rows():
    with pytest.raises(DataError, match="empty"):
        ols("y ~ x", pd.DataFrame({"y": [], "x": []}))


def test_a_variable_that_is_not_made_row_by_row_is_refused_in_blocks(df, tmp_path):
    df.to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(FormulaError, match="cannot be computed in blocks"):
        ols("y ~ rep(1:3, each = 24)", tmp_path / "rows.parquet")
