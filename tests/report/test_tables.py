import pickle

import numpy as np
import pytest

from olsformula import anova, glm, gls, ols
from olsformula.inference.results import Column, Role, Tabulated
from olsformula.report.tables import AnovaTable


@pytest.fixture(
    params=[
        lambda df: ols("y ~ x + g", df).anova(),
        lambda df: anova(ols("y ~ x", df), ols("y ~ z + w", df)),
        lambda df: glm("count ~ x + g", df, "poisson").drop1(test="Chisq"),
        lambda df: gls("y ~ x + g", df).anova(),
        lambda df: ols("y ~ x + g", df).emmeans("g"),
        lambda df: ols("y ~ x + g + event", df).emmeans("pairwise ~ g | event"),
        lambda df: ols("y ~ x + g", df).tukey_hsd("g"),
    ]
)
def table(request, df):
    return request.param(df)


def test_renaming_columns_changes_only_their_names(table):
    before = str(table)
    table.columns = table.columns.str.swapcase()
    assert str(table) != before
    assert str(table).lower() == before.lower()


def test_a_pickled_table_prints_the_same(table):
    assert str(pickle.loads(pickle.dumps(table))) == str(table)


def test_added_columns_leave_the_others_as_they_were(table):
    before = str(table).split()
    table.insert(0, "first", 7.0)
    table["Pr(CL)"] = 7.0
    assert [word for word in str(table).split() if word not in ("first", "Pr(CL)", "7")] == [
        word for word in before if word != "7"
    ]


def test_a_renamed_residual_row_still_has_no_test(df):
    table = ols("y ~ x", df).anova()
    before = str(table)
    table.index = ["x", "Remainder"]
    assert str(table) == before.replace("Residuals", "Remainder")


def test_the_role_and_not_the_name_decides_the_format():
    columns = {
        "a": Column(Role.DF, [1, 2, 9]),
        "b": Column(Role.STATISTIC, [1.234567, np.nan, np.nan]),
        "c": Column(Role.P_VALUE, [1e-30, np.nan, np.nan]),
    }
    table = AnovaTable.of(Tabulated(rows=["x", "z", "error"], columns=columns, residual_row="error"))
    rows = [line.split() for line in str(table).splitlines()[1:4]]
    assert rows == [["x", "1", "1.2346", "<", "2.2e-16", "***"], ["z", "2", "NaN", "NaN"], ["error", "9"]]


def test_what_is_derived_from_a_table_is_a_plain_frame(df):
    assert "Analysis" not in str(ols("y ~ x", df).anova()[["Df"]])
