import numpy as np
import polars as pl
import pytest

from olsformula import DataError, anova, glm, ols
from tests.checks import close, same_fit, without_call


def test_a_query_gives_the_fit_of_its_rows(df, tmp_path, monkeypatch):
    monkeypatch.setattr("olsformula.sources.sequential._MOST_ROWS", 30)
    df.to_csv(tmp_path / "data.csv", index=False)
    query = pl.scan_csv(tmp_path / "data.csv").filter(pl.col("z") > -1).rename({"w": "^w.*$"})
    formula = "y ~ poly(x, 2) * g + `^w.*$`"
    fit, expected = ols(formula, query), ols(formula, query.collect())
    assert without_call(fit.summary()) == without_call(expected.summary())
    same_fit(fit.robust(cluster="firm"), expected.robust(cluster="firm"))
    close(fit.residuals(), expected.residuals())
    close(fit.predict(query), expected.fitted())
    close(anova(ols("y ~ g", query), fit), anova(expected.update(". ~ g"), expected))
    same_fit(glm("event ~ z", query, "binomial"), glm("event ~ z", query.collect(), "binomial"))


def test_a_query_that_fails_or_is_empty(df):
    frame = pl.from_pandas(df).lazy()
    for query in (frame.select("absent"), frame.with_columns(x=pl.col("g").cast(float))):
        with pytest.raises(DataError, match="cannot be collected"):
            ols("y ~ x", query)
    with pytest.raises(DataError, match="no rows"):
        ols("y ~ x", frame.head(0))


def test_a_query_that_fails_after_its_first_rows():
    text = pl.Series(np.arange(600_000) % 97).cast(pl.String).scatter(599_995, "no number")
    query = pl.LazyFrame({"y": np.arange(600_000.0), "x": text}).with_columns(pl.col("x").cast(pl.Float64))
    with pytest.raises(DataError, match="cannot be collected"):
        ols("y ~ x", query)


def test_a_polars_that_hides_such_a_failure_is_refused(df, monkeypatch):
    monkeypatch.setattr(pl, "__version__", "1.36.1")
    with pytest.raises(DataError, match=r"Polars 1\.37 or later, not 1\.36\.1.*collect"):
        ols("y ~ x", pl.from_pandas(df).lazy())
