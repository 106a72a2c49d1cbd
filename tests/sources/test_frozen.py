import contextlib
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from olsformula import DataError, glm, ols
from olsformula.sources import frozen
from tests.checks import close

ROWS = 1500
WRAPPERS = {
    "pandas": lambda columns: pd.DataFrame(columns, copy=False),
    "pandas over Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.DataFrame,
    "Arrow": pa.table,
    "dict": dict,
    "dict of Series": lambda columns: {name: pd.Series(each, copy=False) for name, each in columns.items()},
    "dict of Polars": lambda columns: {name: pl.Series(each) for name, each in columns.items()},
}
PASSES = {
    "residuals": lambda fit: fit.residuals(),
    "influence": lambda fit: fit.cooks_distance(),
    "robust": lambda fit: fit.vcov("HC3"),
    "cluster": lambda fit: fit.vcov(cluster="firm"),
    "update": lambda fit: fit.update(". ~ . + z").coef(),
    "add1": lambda fit: fit.add1("~ . + z").fillna(0),
    "frame": lambda fit: fit.model_frame(),
}
every_wrapper = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)


@pytest.fixture
def columns():
    random = np.random.default_rng(1)
    return {name: random.normal(size=ROWS) for name in "yxz"} | {"firm": random.integers(9, size=ROWS)}


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(frozen, "MOST_CELLS_COPIED", 0)
    monkeypatch.setattr(frozen, "MOST_ROWS_COPIED", 0)


@pytest.fixture
def wide(monkeypatch):
    monkeypatch.setattr(frozen, "MOST_CELLS_COPIED", 0)


def untouched(columns, formula="y ~ x", **options):
    return ols(formula, pd.DataFrame(columns, copy=True), **options)


@every_wrapper
def test_small_data_are_copied_with_the_columns_that_are_read_later(columns, wrap):
    fit, expected = ols("y ~ x", wrap(columns)), untouched(columns)
    for column in columns.values():
        column[:700] = 1
    for later in PASSES.values():
        close(later(fit), later(expected))


@every_wrapper
@pytest.mark.parametrize("size", ["large", "wide"])
def test_large_data_give_the_same_numbers_or_refuse(columns, wrap, size, request):
    request.getfixturevalue(size)
    fit, expected = ols("y ~ x", wrap(columns)), untouched(columns)
    close(fit.residuals(), expected.residuals())
    for column in columns.values():
        column[[3, 900]] = column[[900, 3]]
    for later in PASSES.values():
        with contextlib.suppress(DataError):
            close(later(fit), later(expected))
    close(fit.predict({"x": [1.0]}), expected.predict({"x": [1.0]}))


@pytest.mark.parametrize(
    "later",
    [*PASSES.values(), lambda fit: str(fit.summary()), lambda fit: fit.anova(fit), pickle.dumps],
    ids=[*PASSES, "summary", "anova", "pickle"],
)
def test_the_refusal_names_the_column(columns, large, later):
    fit = ols("y ~ x", pl.DataFrame(columns))
    columns["x"][17] = np.nextafter(columns["x"][17], 9)
    with pytest.raises(DataError, match="'x' was edited"):
        later(fit)


@pytest.mark.parametrize("later", ["cluster", "update"])
def test_a_column_that_was_read_later_is_watched_too(columns, large, later):
    fit = ols("y ~ x", pa.table(columns))
    PASSES[later](fit)
    columns["z"][0] += 1
    columns["firm"][0] += 1
    with pytest.raises(DataError, match="was edited"):
        PASSES[later](fit)


def test_edits_through_pandas_leave_a_large_fit_usable(columns, large):
    frame = pd.DataFrame(columns)
    fit = ols("y ~ x", frame)
    frame.loc[:700, :] = 0
    frame.columns = ["a", "b", "c", "d"]
    for later in PASSES.values():
        close(later(fit), later(untouched(columns)))


def test_one_call_takes_each_fingerprint_once(columns, large, monkeypatch):
    taken = []
    monkeypatch.setattr(frozen, "fingerprint", lambda value: taken.append(value) or b"")
    glm("I(y > 0) ~ x", pl.DataFrame(columns), "binomial")
    assert len(taken) == 2
    ols("y ~ x", pd.DataFrame(columns)).cooks_distance()
    assert len(taken) == 2


def test_groups_keep_their_numbers(columns, large):
    fits, expected = ols("y ~ x", pl.DataFrame(columns), by="firm"), untouched(columns, by="firm")
    for column in columns.values():
        column[:700] = 1
    close(fits.predict(), expected.predict())
    close(fits[2].update(". ~ . + I(x^2)").coef(), expected[2].update(". ~ . + I(x^2)").coef())
    with pytest.raises(DataError, match="was edited"):
        fits[2].update(". ~ . + z")


@pytest.mark.parametrize("wrap", [np.asarray, lambda each: pd.Series(each, copy=False), pl.Series, pa.array])
def test_vectors_beside_the_data_are_copied(columns, wrap):
    def fitted(weights, other, firm):
        return ols("y ~ x + v", dict(columns), weights=weights, env={"v": other}).robust(cluster=firm)

    vectors = [np.exp(columns["z"]), columns["z"].copy(), columns["firm"].copy()]
    expected = fitted(*(each.copy() for each in vectors))
    fit = fitted(*map(wrap, vectors))
    for vector in vectors:
        vector[:700] = 1
    close(fit.update(". ~ . - x").vcov(), expected.update(". ~ . - x").vcov())


@pytest.mark.parametrize("size", [None, "large"])
def test_the_index_is_copied(columns, size, request):
    if size:
        request.getfixturevalue(size)
    labels = np.arange(ROWS) * 2
    frame = pd.DataFrame(columns, pd.Index(labels, name="id", copy=False))
    fit = ols("y ~ x", frame)
    labels[:] = 0
    frame.index.name = "other"
    pd.testing.assert_index_equal(fit.residuals().index, pd.Index(np.arange(ROWS) * 2, name="id"))


@pytest.mark.parametrize("kind", ["ols", "glm"])
@pytest.mark.parametrize(
    "method",
    ["coef", "vcov", "confint", "fitted", "residuals", "weights", "predict", "model_matrix", "model_frame", "augment"],
)
def test_writing_to_a_result_leaves_the_fit_alone(columns, kind, method):
    fit = (ols if kind == "ols" else glm)("y ~ x", pd.DataFrame(columns), weights="exp(z)")
    result, printed = getattr(fit, method)(), str(fit.summary())
    expected = result.copy()
    result.iloc[:] = 0.0
    result.index.name = "edited"
    assert getattr(fit, method)().equals(expected)
    assert getattr(fit, method)().index.name is None
    assert str(fit.summary()) == printed
