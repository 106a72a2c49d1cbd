"""What only the fitting needed stays out of the file."""

import numpy as np
import pandas as pd
import pytest

from olsformula import FormulaError, load, ols

RANDOM = np.random.default_rng(4)
DF = pd.DataFrame(RANDOM.uniform(1, 9, (90, 3)), columns=["y", "x", "w"]).assign(id=[f"person{i}" for i in range(90)])
IDS = DF.id[:50].tolist()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("rank(y) ~ scale(x)", {}),
        ("ave(y, id) ~ x", {}),
        ("y ~ x", {"subset": "rank(y) > 10"}),
        ("y ~ x", {"subset": "id %in% id[w > 2]"}),
        ("y ~ x", {"subset": "id %in% ids", "env": {"ids": IDS}}),
        ("scale(y) ~ I(x - mean(y))", {"weights": "w / mean(w)"}),
    ],
)
@pytest.mark.filterwarnings("ignore::olsformula.ModelWarning")
def test_the_response_and_the_subset_leave_no_rows(formula, options, tmp_path):
    fit, path = ols(formula, DF, **options), tmp_path / "fit.json"
    fit.save(path)
    text, loaded = path.read_text(), load(path)
    assert "person" not in text
    assert "[90]" not in text  # the shape of an array with a value for each row
    pd.testing.assert_frame_equal(
        loaded.predict(DF[:5], interval="prediction"), fit.predict(DF[:5], interval="prediction"), check_exact=True
    )
    pd.testing.assert_series_equal(loaded.update(data=DF, env={"ids": IDS}).coef(), fit.coef())


def test_a_long_list_of_rows_is_asked_for_and_a_short_one_is_kept(tmp_path):
    path = tmp_path / "fit.json"
    ols("y ~ x", DF, subset="id %in% ids", env={"ids": IDS}).save(path)
    with pytest.raises(FormulaError, match="'ids'"):
        load(path).update(data=DF)
    ols("y ~ x", DF, subset="id %in% ids", env={"ids": IDS[:8]}).save(path)
    assert load(path).update(data=DF).nobs() == 8
