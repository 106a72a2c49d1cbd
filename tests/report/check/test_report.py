import re

import pytest

from olsformula import Check, ols
from olsformula.report.check.finding import STAKES, Finding

CURVE = Finding("warning", "A curve in x", 0.5, 1e-4, ("square()", "spline()"), outcome="The slope doubles.")


@pytest.fixture
def report(df):
    model = ols("y ~ x", df)._model

    def build(changes, start=None):
        passing = Finding("ok", "All is well. More detail.", 0.1, 0.5, remedies=("unneeded()",))
        return Check(dict.fromkeys(STAKES, passing) | changes, model, [""], start)

    return build


def words(check):
    return " ".join(str(check).split())


def test_a_passing_row_is_one_line_without_stake_or_remedy(report):
    check = report({})
    lines = str(check).splitlines()
    assert check.start is None
    assert lines[0] == "No warnings: nothing that can be tested is amiss."
    assert [" ".join(line.split()) for line in lines[4:12]] == [*(f"{name} ok All is well." for name in STAKES), ""]
    assert not re.search("unneeded|At stake", str(check) + check._repr_html_())


@pytest.mark.parametrize(
    ("verdict", "conclusion"),
    [
        ("look", "No warnings, but look at independence."),
        ("untestable", "No warnings, but independence could not be tested."),
        ("handled", "No warnings: the fit already takes care of independence."),
    ],
)
def test_without_a_warning_there_is_no_start(report, verdict, conclusion):
    check = report({"independence": Finding(verdict, "Seen")})
    assert check.start is None
    assert str(check).splitlines()[0] == conclusion


def test_the_report_leads_with_the_cause_and_its_call(report):
    symptom = Finding("warning", "Skewed", remedies=("square()",), explained_by="linearity")
    check = report({"rank": Finding("warning", "Aliased"), "linearity": CURVE, "normality": symptom}, "linearity")
    text = words(check)
    assert check.start == "linearity"
    assert text.startswith(
        "Start with linearity. It also explains normality. Then check again, for rank. Try: square()"
    )
    assert "repairs. Try: square() The slope doubles. Or: spline()" in text
    assert "Skewed. Explained by linearity: mend that first. influence" in text
    assert text.count("A warning needs") == 1
    assert check.table.loc["normality", "explained by"] == "linearity"
    assert check.table.loc["linearity", "outcome"] == "The slope doubles."


def test_no_fixed_sentence_names_a_remedy_or_promises_no_bias(report):
    check = report(dict.fromkeys(STAKES, Finding("warning", "Seen")))
    assert not re.search("NW|HC3|boxcox|unbiased|Try", str(check))


def test_a_findings_own_stake_replaces_the_usual_one(report):
    check = report({"independence": Finding("warning", "Seen", stake="the estimates too")})
    assert "Seen. At stake: the estimates too. constant" in words(check)
    assert check.table.loc["independence", "at stake"] == "the estimates too"


@pytest.mark.parametrize("verdict", ["ok", "look", "warning"])
def test_users_text_stays_text_in_html(report, verdict):
    name = "<img src=x>"
    finding = Finding(verdict, name, remedies=(name, name), outcome=name, stake=name)
    check = report({"linearity": finding})
    assert "<img" not in check._repr_html_()
    assert check._repr_html_().count("&lt;img src=x&gt;") == words(check).count(name) > 0
