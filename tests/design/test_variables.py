import numpy as np
import pandas as pd
import pytest

from olsformula import DataError, ModelWarning, OlsFormulaError, ols
from olsformula.design.variables import find_label
from olsformula.language.labels import same_label_key


@pytest.mark.parametrize("stray", ["-", "--", ".", " . ", "n/a", "N.A.", "nan", "?", "", "#DIV/0!", "\u2013", "NULL"])
@pytest.mark.parametrize("values", [["1"], ["0", "1"], ["-1.5", "2", "1e3"], ["5%", "10%"]])
def test_few_numbers_with_a_stray_mark_are_refused(df, values, stray):
    df["rating"] = np.resize([*values, stray], len(df))
    with pytest.raises(DataError, match=r"'rating' is text.*factor\(rating\)"):
        ols("y ~ rating", df)


def test_a_stray_mark_counts_in_a_row_that_is_dropped(df, tmp_path):
    df["rating"] = (df.index % 5).astype(str)
    df.loc[len(df) - 1, ["rating", "y"]] = "-", np.nan
    df.to_parquet(tmp_path / "data.parquet", row_group_size=20)
    for data in (df, tmp_path / "data.parquet"):
        with pytest.raises(DataError, match="Among its numbers stand '-'"):
            ols("y ~ rating", data)


@pytest.mark.parametrize("slip", ["New  York", "New\tYork", "New York\u200b", "\ufeffNew York"])
def test_levels_that_look_the_same_warn(df, slip):
    with pytest.warns(ModelWarning, match="differ only by"):
        ols("y ~ city", df.assign(city=np.resize(["New York", slip, "Boston"], len(df))))


@pytest.mark.parametrize("values", [["0,5", "1", "1,5"], ["500", "1,000"], ["\u22121", "0", "1"]])
def test_few_numbers_in_another_notation_are_refused(df, values):
    df["dose"] = np.resize(values, len(df))
    with pytest.raises(DataError, match="'dose' is text"):
        ols("y ~ dose", df)
    assert len(ols("y ~ factor(dose)", df).coef()) == len(values)


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "010"],
        ["1", "2", "3+"],
        ["-", "0", "+"],
        ["none", "10", "20"],
        ["yes", "no", "n/a"],
        ["1-2", "3-5", "-"],
        ["<5", ">5", "?"],
        ["-", "?"],
        pd.Categorical(["1", "2", "-"]),
    ],
)
def test_honest_labels_are_levels(df, labels):
    df["grade"] = pd.Series(labels).iloc[df.index % len(labels)].array
    assert len(ols("y ~ grade", df).coef()) == len(labels)


@pytest.mark.parametrize(
    "parts",
    [
        ["x", "fq"],
        ["x", "fq", "gb"],
        ["I(x %in% 1:k)TRUE", "z"],
        ["cut(x, 2)[0,1)", "cut(z, 2)(0,1]"],
        ["at10:30", "x"],
        ["`a:b`", "x"],
        ["nameO'Neil", "x"],
        ['I(g == ":(")TRUE', "x"],
    ],
)
def test_an_interaction_is_found_in_either_order(parts):
    label, reverse = ":".join(parts), ":".join(parts[::-1])
    assert same_label_key(label) == same_label_key(reverse) == tuple(sorted(parts))
    assert find_label(reverse, [*parts, label], "no") == label


def test_a_reordered_label_may_be_spelt_as_in_python():
    assert find_label("fq : I(x**2)", ["fq", "I(x^2):fq"], "no") == "I(x^2):fq"


def test_colons_in_levels_do_not_join_different_labels():
    assert same_label_key("a1:2:b3:4") != same_label_key("a1:4:b3:2")
    assert same_label_key("gA:B:hC:D", ["g", "h"]) == same_label_key("hC:D:gA:B", ["g", "h"]) == ("gA:B", "hC:D")
    assert same_label_key("gA:D:hC:B", ["g", "h"]) == ("gA:D", "hC:B")
    with pytest.raises(DataError, match="no"):
        find_label("hC:D:gA:B", ["gA:B:hC:D", "gA:D:hC:B"], "no")


@pytest.mark.parametrize("coding", [len, [[1, 2], [3]], [["a"]], [1, np.nan, 0]])
def test_contrasts_that_are_no_matrix_are_refused(df, coding):
    with pytest.raises(OlsFormulaError, match="contrasts"):
        ols("y ~ g", df, contrasts={"g": coding})


def test_a_series_of_contrasts_is_matched_to_the_levels_by_label():
    data = {"y": [1.0, 2, 9, 1, 2, 9], "g": list("abcabc")}
    fit = ols("y ~ g", data, contrasts={"g": pd.Series({"c": 1, "a": 0, "b": -1})})
    assert fit.coef()["g1"] == pytest.approx((9 - 2) / 2)


@pytest.mark.parametrize("written", ["%d%b%Y", "%d%b%y", "%d/%b/%Y", "%d%b%Y:%H:%M:%S", "%d%b%Y %H:%M:%S"])
def test_dates_as_stata_and_sas_write_them_are_not_levels(written):
    days = pd.date_range("2020-01-25", periods=20).repeat(2)
    with pytest.raises(DataError, match=r"It holds dates.*to_datetime and its format="):
        ols("y ~ day", {"y": np.arange(40.0), "day": days.strftime(written)})


def test_names_among_which_some_are_numbers_are_not_to_be_coerced():
    with pytest.raises(DataError, match="like an identifier") as raised:
        ols("y ~ model", {"y": [1.0, 3, 2, 5, 4], "model": ["100", "Accord", "Civic", "Golf", "535i"]})
    assert "coerce" not in str(raised.value)
