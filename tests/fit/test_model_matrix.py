import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

from olsformula import DataError, glm, gls, limits, load, model_matrix, ols
from tests.oracle.cases import difference
from tests.oracle.subsets.record import DESIGNS, recorded, sample_frame


@pytest.mark.parametrize("case", DESIGNS, ids=lambda case: case.name)
def test_agrees_with_r(case):
    for probe, answer in recorded(case):
        assert difference(case, probe, answer) is None, probe.r


@pytest.fixture
def path(tmp_path):
    sample_frame().to_parquet(tmp_path / "rows.parquet", row_group_size=25)
    return tmp_path / "rows.parquet"


@pytest.mark.parametrize("formula", ["~ 1", "~ x1 + gappy", "~ g * ns(x1, 3) + gappy"])
def test_every_source_gives_the_same(formula, path):
    frame = sample_frame()
    expected = model_matrix(formula, frame)
    for source in (path, pl.from_pandas(frame)):
        pd.testing.assert_frame_equal(model_matrix(formula, source), expected)
    pd.testing.assert_frame_equal(model_matrix(formula, dd.from_pandas(frame, npartitions=3)).compute(), expected)


def test_names_come_from_env_or_the_caller():
    dose = np.array([1.0, 2, 3])
    assert model_matrix("~ 0 + dose")["dose"].tolist() == [1, 2, 3]
    assert model_matrix("~ I(x^k)", {"x": dose}, env={"k": 2})["I(x^k)"].tolist() == [1, 4, 9]


@pytest.mark.parametrize("function", [ols, glm, gls])
def test_new_rows_use_what_the_fit_learned(function, path):
    frame = sample_frame()
    fit = function("y ~ g * ns(x1, 3) + scale(x2) + gappy", frame)
    fit.save(path.with_name("fit.json"))
    new = frame[frame["g"] == "b"].drop(columns="y")
    expected = fit.model_matrix().loc[new.dropna().index]
    for each in (fit, load(path.with_name("fit.json"))):
        pd.testing.assert_frame_equal(each.model_matrix(new), expected)
        pd.testing.assert_frame_equal(each.model_matrix(path), fit.model_matrix())
    np.testing.assert_allclose(fit.model_matrix(new) @ fit.coef(), fit.fitted()[expected.index])


def test_a_matrix_past_the_limit_is_refused_unless_it_is_lazy(monkeypatch, path):
    frame = sample_frame()
    fit = ols("y ~ x1", frame)
    monkeypatch.setattr(limits, "MATRIX_CELLS", 100)
    monkeypatch.setattr("olsformula.sources.sequential._MOST_ROWS", 20)  # each block alone would fit
    for source in (frame, path, pl.from_pandas(frame).lazy()):
        with pytest.raises(DataError, match="60 rows and 2 columns"):
            model_matrix("~ x1", source)
        with pytest.raises(DataError, match="60 rows and 2 columns"):
            fit.model_matrix(source)
    assert model_matrix("~ x1", dd.from_pandas(frame, npartitions=3)).compute().shape == (60, 2)
