"""The estimator that docs/architecture.md adds gets all that its capabilities promise."""

import re
from pathlib import Path

import pytest

import olsformula
from olsformula import ModelError, compare, load, ols
from tests.checks import close

PAGE = Path(__file__).parent.parent / "docs/architecture.md"


@pytest.fixture(scope="module")
def winsor():
    scope = {"__name__": __name__}
    exec(re.search(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.S | re.M)[1], scope)
    return scope["winsor"]


@pytest.fixture
def fits(winsor, df):
    """The new estimator, and the same estimates by another route."""
    return winsor("y ~ x * g", df, high=17), ols("y ~ x * g", df.assign(y=df["y"].clip(upper=17)))


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.summary().coefficients,
        lambda fit: fit.confint(),
        lambda fit: fit.predict({"x": [2, 5], "g": "b"}, interval="confidence", se_fit=True),
        lambda fit: fit.emmeans("g"),
        lambda fit: fit.linear_hypothesis(["gb = gc", "x = 1"])[["F", "Pr(>F)"]],
        lambda fit: fit.anova(type=2).loc[["x", "g", "x:g"], "Pr(>F)"],
        lambda fit: fit.robust("HC1").summary().coefficients,
        lambda fit: fit.robust(cluster="firm").emmeans("g", pairwise=True),
        lambda fit: fit.robust(lag=2).vcov(),
    ],
)
def test_it_gets_the_numbers_with_no_edit_to_inference(fits, ask):
    new, expected = fits
    close(ask(new), ask(expected))


def test_it_prints_and_joins_a_comparison(fits):
    assert "winsor(formula = y ~ x * g, data = data)" in str(fits[0].summary())
    assert "cut off at 17." in str(fits[0].summary())
    cells = compare(*fits, statistics=["nobs", "sigma"]).to_frame()
    assert cells["(1)"].tolist() == cells["(2)"].tolist()


def test_it_lacks_what_it_has_no_capability_for(fits):
    for ask in (lambda fit: fit.hatvalues(), lambda fit: fit.aic(), lambda fit: fit.robust("HC3")):
        with pytest.raises(ModelError, match="winsor fits"):
            ask(fits[0])


def test_hardly_a_line_asks_what_kind_a_model_is():
    switch = re.compile(r"isinstance\([^()]*\b\w+(Model|Fit|Summary)\b|function_name (==|!=|in) |model\.kind\b")
    sources = Path(olsformula.__file__).parent.rglob("*.py")
    lines = [line for source in sources for line in source.read_text("utf-8").splitlines() if ">>>" not in line]
    assert len([line for line in lines if switch.search(line)]) <= 10


def test_it_saves(fits, tmp_path):
    fits[0].save(tmp_path / "fit.json")
    assert str(load(tmp_path / "fit.json").summary()) == str(fits[0].summary())
