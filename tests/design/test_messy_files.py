"""Files as people save them give the clean result, or a message that names the cause."""

import io

import pandas as pd
import pytest

from olsformula import DataError, FormulaError, ModelWarning, ols
from tests.checks import close


def saved(frame, **options):
    return io.StringIO(frame.to_csv(index=False, **options))


@pytest.mark.parametrize("formula", ["y ~ x", "x ~ y", "y ~ log(x)"])
@pytest.mark.parametrize(
    ("spell", "words"),
    [
        (lambda x: x.map("{:.2f}".format).str.replace(".", ","), "decimal=','"),
        (lambda x: x.astype(object).mask(x.index == 4, "unknown"), "'unknown'.*to_numeric"),
        (lambda x: (x * 1e4).map("{:,.0f}".format), "thousands=','"),
        (lambda x: x.map("${:.2f}".format), "extra signs"),
        (lambda x: pd.to_datetime(x * 99, unit="D").dt.strftime("%d/%m/%Y"), "to_datetime"),
    ],
)
def test_numbers_that_were_read_as_text(df, formula, spell, words):
    with pytest.raises((DataError, FormulaError), match=words):
        ols(formula, pd.read_csv(saved(df.assign(x=spell(df["x"])))))


def test_numerals_can_be_asked_for_as_levels(df):
    close(ols("y ~ factor(firm)", df.astype({"firm": str})).fitted(), ols("y ~ factor(firm)", df).fitted())


def test_an_identifier_is_not_a_factor(df):
    with pytest.raises(DataError, match="'id' is text with a different value in every row"):
        ols("y ~ .", df.assign(id=[f"plot {row}" for row in df.index]))


@pytest.mark.parametrize(
    ("level", "words"), [*((slip, "differ only by") for slip in ("a ", "A", "a.", "\uff41")), ("", "empty level")]
)
def test_levels_with_a_slip_warn(df, level, words):
    df.loc[:3, "g"] = level
    with pytest.warns(ModelWarning, match=words):
        assert len(ols("y ~ g", df).coef()) == 4


def test_headers_that_were_misread(df):
    with pytest.raises(FormulaError, match="sep=';'"):
        ols("y ~ x", pd.read_csv(saved(df, sep=";")))
    with pytest.raises(FormulaError, match="skiprows"):
        ols("y ~ x", pd.read_csv(io.StringIO("Results,,,,,,,\n" + saved(df).read())))
    with pytest.raises(FormulaError, match="Did you mean ' x'"):
        ols("y ~ x", df.rename(columns={"x": " x"}))


def test_empty_rows_are_dropped(df):
    close(
        ols("y ~ x + g", pd.read_csv(io.StringIO(saved(df).read() + ",,,,,,,\n" * 3))).coef(),
        ols("y ~ x + g", df).coef(),
    )
