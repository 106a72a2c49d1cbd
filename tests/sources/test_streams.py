"""Parquet and Dask give what memory gives."""

from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from olsformula import ModelError, OlsFormulaError, anova, glm, gls, ols
from tests.checks import close, same_fit, without_call

EDGES = [0, 0, 1, 38, 38, 140, 200]


@pytest.fixture
def whole(df):
    df.loc[[0, 50, 51], "x"] = np.nan
    df.loc[190:, "g"] = "A late one"
    return df.assign(w=df["w"].mask(df.index % 17 == 0, 0), twice=2 * df["z"], year=2000.0 + df["firm"])


@pytest.fixture(params=["parquet", "dask"])
def stream(request, whole, tmp_path):
    parts = [whole.iloc[start:stop] for start, stop in pairwise(EDGES)]
    if request.param == "dask":
        with dask.config.set(scheduler="synchronous"):
            yield dd.from_delayed([dask.delayed(part) for part in parts], whole.iloc[:0])
        return
    for number, part in enumerate(parts):
        part.to_parquet(tmp_path / f"part-{number}.parquet", index=False)
    yield tmp_path


def computed(result):
    return result.compute() if hasattr(result, "dask") else result


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {}),
        ("y ~ poly(x, 3) * g", {"weights": "w"}),
        ("y ~ ns(x, df = 3) + bs(z, df = 5)", {"subset": "firm > 4"}),
        ("log(y) ~ scale(x) + I(z - median(z)) + cut(w, 3) + offset(z/9)", {}),
        ("y ~ factor(firm) + z + twice + event - 1", {}),
        ("y ~ year + I(year^2) + I(year^3)", {}),
        ("y ~ I(scale(z - mean(z))^2) + as.numeric(factor(g)) + ave(z, g)", {}),
    ],
)
def test_the_summary_is_the_one_in_memory(stream, whole, formula, options):
    fit, expected = ols(formula, stream, **options), ols(formula, whole, **options)
    same_fit(fit, expected, 1e-9 if "year" not in formula else 1e-8)
    assert without_call(fit.summary()) == without_call(expected.summary())


def test_inference(stream, whole):
    fit, expected = (ols("y ~ x * g + z + w", data, weights="w") for data in (stream, whole))
    for ask in (
        lambda m: m.confint(),
        lambda m: m.anova(),
        lambda m: m.anova(type=3),
        lambda m: m.drop1(test="F"),
        lambda m: m.add1("~ . + event"),
        lambda m: m.step(trace=False).coef(),
        lambda m: anova(m.update(". ~ x"), m),
        lambda m: m.vcov("HC3"),
        lambda m: m.vcov(cluster="firm"),
        lambda m: m.emmeans("g"),
        lambda m: m.glance(),
        lambda m: computed(m.residuals()),
        lambda m: computed(m.cooks_distance()),
    ):
        close(ask(fit), ask(expected))
    close(computed(expected.predict(stream, interval="confidence")), expected.predict(whole, interval="confidence"))


def test_glm(stream, whole):
    fit, expected = (glm("count ~ x + g", data, "quasipoisson") for data in (stream, whole))
    same_fit(fit, expected)
    assert without_call(fit.summary()) == without_call(expected.summary())


@pytest.mark.parametrize("term", ["lag(z)", "cumsum(z)", "rank(z)", "seq_along(z)", "I(z - z[1])", "centred(z)"])
def test_what_needs_all_rows_at_once_is_refused_by_name(stream, term):
    with pytest.raises(OlsFormulaError, match="cannot be computed in blocks"):
        ols(f"y ~ {term}", stream, env={"centred": lambda z: z - z.mean()})


def test_methods_that_need_memory_say_so(stream):
    fit = ols("y ~ z", stream)
    for ask in (fit.check, fit.dwtest, lambda: fit.robust("NW"), lambda: gls("y ~ z", stream)):
        with pytest.raises(ModelError, match="needs all the rows at once"):
            ask()
    with pytest.raises(OlsFormulaError, match="by position"):
        ols("y ~ z", stream, subset="1:20")


def test_a_column_of_nothing_but_gaps_in_one_part(df, tmp_path):
    df.iloc[:100].assign(g=None).to_parquet(tmp_path / "a.parquet")
    df.iloc[100:].to_parquet(tmp_path / "b.parquet")
    same_fit(ols("y ~ g", tmp_path), ols("y ~ g", df.iloc[100:]))
    assert isinstance(ols("y ~ g", tmp_path).fitted(), pd.Series)


def test_generated_levels_are_refused_for_the_blocks_and_not_for_their_length(stream):
    with pytest.raises(OlsFormulaError, match="cannot be computed in blocks"):
        ols("y ~ gl(3, 24)", stream)
