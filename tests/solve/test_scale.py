"""Units, order, zero weights, the reference level and huge values in other groups change nothing, on any path."""

import numpy as np
import pandas as pd
import pytest

from olsformula import ols
from tests.checks import close, exact_coefficients
from tests.solve.paths import POLICIES, ROWS, force, three_groups, watch


@pytest.fixture(params=POLICIES)
def path(request, monkeypatch):
    force(monkeypatch, request.param)


@pytest.fixture
def frame():
    return three_groups()


def errors(fit):
    return fit.tidy().set_index("term")["std.error"]


def each_covariance(fit):
    return fit, fit.robust("HC0"), fit.robust("HC3"), fit.robust("NW", lag=2)


@pytest.mark.parametrize("unit", [1e160, 1e-170])
@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("formula", ["y ~ g * x + z", "y ~ x + I(3 * x) + g"])
def test_extreme_units(path, frame, formula, column, unit):
    plain, scaled = ols(formula, frame), ols(formula, frame.assign(**{column: frame[column] * unit}))
    factors = unit if column == "y" else np.where(plain.coef().index.str.contains("x"), 1 / unit, 1)
    close(scaled.coef() / factors, plain.coef())
    for theirs, ours in zip(each_covariance(plain), each_covariance(scaled)):
        close(errors(ours) / factors, errors(theirs))
    for method in ("hatvalues", "rstudent", "cooks_distance", "dfbetas"):
        close(getattr(scaled, method)(), getattr(plain, method)(), 1e-7)
    close(scaled.summary().r_squared, plain.summary().r_squared)


@pytest.mark.filterwarnings("ignore:.*leverage 1")
@pytest.mark.parametrize("row", [0, 91, ROWS - 1])
@pytest.mark.parametrize("huge", [1e9, -1e12])
@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("formula", ["y ~ 0 + g/x", "y ~ g/x"])
def test_one_huge_value_stays_in_its_group(path, frame, formula, column, huge, row):
    slopes = [f"g{level}:x" for level in "abc" if level != frame["g"][row]]
    before = ols(formula, frame)
    frame.loc[row, column] = huge
    after = ols(formula, frame)
    close(after.coef()[slopes], before.coef()[slopes], 1e-7)
    others = frame["g"] != frame["g"][row]
    rounding = np.spacing(abs(huge))  # a column that all groups share, the intercept, can hold no more
    close(after.fitted()[others], before.fitted()[others], rounding)
    for theirs, ours in list(zip(each_covariance(before), each_covariance(after)))[1:]:
        close(errors(ours)[slopes], errors(theirs)[slopes], rounding)


@pytest.mark.parametrize("row", [0, 1, 2])
@pytest.mark.parametrize("huge", [1e9, 1e12])
def test_a_huge_predictor_aliases_nothing_under_any_reference_level(path, frame, huge, row):
    frame.loc[row, "x"] = huge
    fit = ols("y ~ g * x", frame)
    assert fit.coef().notna().all()
    for _, rows in frame[frame["g"] != frame["g"][row]].groupby("g"):
        close(fit.fitted()[rows.index], ols("y ~ x", rows).fitted(), 1e-6)


def test_robust_predictions_beside_a_huge_reference_level(path, frame):
    new = {"g": ["c"], "x": [1.9]}
    before = ols("y ~ g * x", frame).robust("HC1").predict(new, se_fit=True)
    frame.loc[0, "y"] = 1e9
    close(ols("y ~ g * x", frame).robust("HC1").predict(new, se_fit=True), before, 1e-6)


def test_most_rows_huge_leave_the_small_group(path, frame):
    alone = ols("y ~ x", frame[frame["g"] == "c"]).coef()["x"]
    frame.loc[frame["g"] != "c", "x"] *= 1e12
    close(ols("y ~ 0 + g/x", frame).coef()["gc:x"], alone)


def test_a_stream_that_starts_with_a_huge_value(frame, tmp_path):
    before = ols("y ~ 0 + g/x", frame).coef()["gb:x"]
    frame.loc[0, "x"] = 1e13
    frame[:1].to_parquet(tmp_path / "0.parquet", index=False)
    frame[1:].to_parquet(tmp_path / "1.parquet", index=False)
    close(ols("y ~ 0 + g/x", tmp_path).coef()["gb:x"], before)


@pytest.mark.parametrize("formula", ["y ~ t", "y ~ g * t", "y ~ 0 + g + t"])
@pytest.mark.parametrize("filler", [0.0, 1e15])
def test_rows_of_weight_zero_are_as_good_as_absent(path, frame, formula, filler):
    frame = frame.assign(t=1.6e9 + 60 * frame["x"], w=1.0)
    padded = pd.concat([frame, frame.assign(t=filler, w=0.0), frame.assign(t=filler, w=0.0)]).sort_index(kind="stable")
    expected = ols(formula, frame).coef()
    assert expected.notna().all()
    close(ols(formula, padded.reset_index(), weights="w").coef(), expected, 1e-7)


def test_rank_does_not_depend_on_where_a_column_is_centred(path, frame):
    """A tiny value in another group turns centring off."""
    frame["t"] = 1.6e9 + 60 * frame["x"]
    before = ols("y ~ g/t", frame).coef()["gb:t"]
    frame.loc[0, "t"] = 0.0
    close(ols("y ~ g/t", frame).coef()["gb:t"], before, 1e-7)


def test_levels_of_one_row_do_not_cost_a_qr_of_the_scores(monkeypatch, frame):
    force(monkeypatch, "coded factors")
    taken = watch(monkeypatch)
    frame.loc[:2, "g"] = ["0", "d", "e"]
    fit = ols("y ~ x + g", frame)
    pulls = np.linalg.pinv(fit.model_matrix()) * fit.residuals().to_numpy()
    close(fit.vcov("HC0"), pulls @ pulls.T)
    assert not taken["QR of scores"]


@pytest.mark.parametrize("gap", [0.05, 0.014])
def test_large_correlated_data_keep_thirteen_digits(gap):
    x, z, noise = np.random.RandomState(0).normal(size=(3, 11_000))
    data = {"x": x, "z": x + gap * z, "y": 1 + 3 * x + gap * z + noise / 10}
    fit = ols("y ~ x + z", data)
    np.testing.assert_allclose(fit.coef(), exact_coefficients(fit.model_matrix(), data["y"]), 5e-14)
    last_pivot = np.linalg.qr(fit.model_matrix(), mode="r")[-1, -1]
    close(errors(fit)["z"], fit.sigma() / abs(last_pivot), 5e-14)


def test_well_conditioned_data_take_one_pass(monkeypatch):
    taken, random = watch(monkeypatch), np.random.default_rng(0)
    data = {name: random.normal(3, 1, 30_000) for name in "xzy"} | {"g": random.integers(500, size=30_000)}
    ols("y ~ x + z", data)
    ols("y ~ x + z + factor(g)", data)
    assert {path for path, count in taken.items() if count} == {"Cholesky", "coded factors", "elimination"}
