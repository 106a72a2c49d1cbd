import pickle

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from olsformula import glm, gls, ols
from olsformula.errors import DataError
from tests.checks import same_fit


def test_a_fit_to_a_dataset_in_memory_pickles_without_its_other_columns(df):
    dataset = ds.dataset(pa.Table.from_pandas(df.assign(note="private words"))).filter(ds.field("x") > df["x"].median())
    pickled = pickle.dumps(ols("y ~ x", dataset))
    assert b"private words" not in pickled
    expected = ols("y ~ x", df[df["x"] > df["x"].median()])
    np.testing.assert_allclose(pickle.loads(pickled).residuals(), expected.residuals())


def test_a_generator_of_paths_is_told_to_become_a_list(df, tmp_path):
    df.to_parquet(tmp_path / "all.parquet")
    with pytest.raises(DataError, match=r"pass list\(data\)"):
        ols("y ~ x", tmp_path.glob("*.parquet"))
    assert ols("y ~ x", list(tmp_path.glob("*.parquet"))).nobs() == len(df)


@pytest.mark.parametrize("fit", [ols, glm, gls])
@pytest.mark.parametrize("formula", ["y ~ x", "y~x/g", "log(y) ~ x * g"])
def test_the_formula_comes_first(df, fit, formula):
    with pytest.raises(DataError, match="The formula comes first"):
        fit(df, formula)


def test_a_path_may_hold_a_tilde(df, tmp_path):
    df.to_parquet(tmp_path / "y~x.parquet")
    for name in ("y~x.parquet", "y~*.parquet"):
        same_fit(ols("y ~ x", str(tmp_path / name)), ols("y ~ x", df))
