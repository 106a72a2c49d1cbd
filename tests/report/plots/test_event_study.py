import numpy as np
import pandas as pd
import pytest

from olsformula import ModelError, examples, load, ols

pytest.importorskip("matplotlib")


def test_it_shows_the_robust_intervals_by_year_and_the_reference_at_zero():
    fit = ols("sales ~ ads + i(year, treated, ref = 2015) | firm + year", examples.panel()).robust(cluster="firm")
    ax = fit.iplot(level=0.9).axes[0]
    points, _, (bars,) = ax.containers[0]
    assert points.get_xdata().tolist() == [year for year in range(2011, 2021) if year != 2015]
    np.testing.assert_allclose(points.get_ydata().astype(float), fit.coef().iloc[1:])
    np.testing.assert_allclose(np.array(bars.get_segments())[:, :, 1], fit.confint(level=0.9).iloc[1:])
    assert ax.lines[-1].get_xydata().tolist() == [[2015, 0]]


def test_the_code_of_units_that_are_never_treated_is_left_out():
    df = examples.panel().eval("since = (year - 2016) * treated - 1000 * (1 - treated)")
    ax = ols("sales ~ i(since, ref = c(-1, -1000)) | firm + year", df).iplot().axes[0]
    assert ax.lines[-1].get_xydata().tolist() == [[-1, 0]]


def test_dates_and_a_second_factor():
    df = examples.panel().assign(day=lambda df: pd.to_datetime(df.year.astype(str), format="%Y"))
    ax = ols("sales ~ i(day, i.treated, ref = '2015-01-01')", df).iplot().axes[0]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0", "1"]
    assert ax.lines[-1].get_xydata().tolist() == [[16436, 0]]


def test_a_model_without_the_term_is_told():
    with pytest.raises(ModelError, match=r"such as i\(year"):
        ols("sales ~ ads", examples.panel()).iplot()


def test_a_loaded_fit_draws_the_same(tmp_path):
    fit = ols("sales ~ i(year, treated, ref = 2015) | firm + year", examples.panel()).robust(cluster="firm")
    fit.save(tmp_path / "fit.json")
    _, _, (bars,) = load(tmp_path / "fit.json").iplot().axes[0].containers[0]
    np.testing.assert_allclose(np.array(bars.get_segments())[:, :, 1], fit.confint())
