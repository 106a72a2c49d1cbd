import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from olsformula import anova, compare, examples, glm, gls, ivreg, lmer, ols
from olsformula.report.document import Paragraph, as_html, as_text

NAME, LEVEL = "<b>a&b</b>_$1%", "<script>x</script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.text += " " * (tag != "span")

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def hostile(df):
    return df.rename(columns={"x": NAME}).replace({"g": {"b": LEVEL}})


@pytest.mark.parametrize(
    "show",
    [
        lambda fit, df: fit,
        lambda fit, df: fit.summary(correlation=True),
        lambda fit, df: fit.anova(),
        lambda fit, df: anova(fit.update(". ~ g"), fit),
        lambda fit, df: fit.check(),
        lambda fit, df: fit.stress(20, seed=1),
        lambda fit, df: fit.bptest(),
        lambda fit, df: fit.emmeans("g", pairwise=True),
        lambda fit, df: fit.tukey_hsd("g"),
        lambda fit, df: compare({LEVEL: fit}),
        lambda fit, df: ols(f"y ~ `{NAME}`", df, by="g"),
        lambda fit, df: ols(f"y ~ `{NAME}`", df, by="g").summary(),
        lambda fit, df: glm(f"count ~ `{NAME}` + g", df, "poisson").summary(),
        lambda fit, df: gls(f"y ~ `{NAME}`", df, weights="varIdent(form = ~ 1 | g)").summary(),
        lambda fit, df: lmer("y ~ z + (1 | g)", df).ranef(),
    ],
)
@pytest.mark.filterwarnings("ignore::olsformula.ModelWarning")
def test_html_has_the_digits_of_the_text_and_no_markup_of_the_user(hostile, show):
    shown = show(ols(f"y ~ `{NAME}` + g + z", hostile), hostile)
    page, number = Page(shown._repr_html_()), r"\d+\.\d+(?:e[-+]\d+)?"
    assert page.tags <= {"div", "p", "br", "span", "code", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    assert sorted(re.findall(number, page.text)) == sorted(re.findall(number, str(shown)))
    assert all((text in page.text) == (text in str(shown)) for text in (NAME, LEVEL))


def test_a_paragraph_wraps_as_text_and_stays_whole_as_html():
    words = " ".join(["word"] * 20)
    document = [Paragraph(words, indent="  ")]
    assert as_text(document) == " ".join(["word"] * 16) + "\n  word word word word"
    assert f">{words}</p>" in as_html(document)


@pytest.mark.filterwarnings("ignore::olsformula.ModelWarning")
def test_notes_flow_in_html(df):
    long = "a_factor_with_a_name_that_fills_most_of_a_line_of_printed_text"
    df = df.assign(**{long: df["firm"]}, noise=np.resize([1, -1], len(df)), rare=np.arange(len(df)) == 0)
    for shown, opening in [
        (ols(f"y ~ x | {long} + g", df).summary(), "Absorbed factors"),
        (ivreg("y ~ x | noise", df).summary(), "The instruments"),
        (ols("y ~ x + rare", df).boot(50, seed=1), "replicates lose a level"),
    ]:
        (paragraph,) = [each for each in re.findall(r"<p .*?</p>", shown._repr_html_()) if opening in each]
        assert len(Page(paragraph).text) > 80
        assert "<br>" not in paragraph


def test_nested_random_effects_are_labelled_as_in_r():
    effects = lmer("harvest ~ nitrogen + (1 | block/variety)", examples.split_plot()).ranef()
    assert "\nalba:A " in repr(effects)
    assert ">alba:A</th>" in effects._repr_html_()


def test_best_subsets_show_every_predictor():
    names = [f"a_long_predictor_{number}" for number in range(6)]
    df = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 7)), columns=["y", *names])
    table = ols("y ~ .", df).regsubsets().sort_values("rss").head(1)
    assert ", ".join(names) in repr(table)
    assert ", ".join(names) in table._repr_html_()
