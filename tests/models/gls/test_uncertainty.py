"""Satterthwaite's degrees of freedom for the means of a gls."""

import pickle

import numpy as np
import pytest

from olsformula import ModelWarning, gls, load
from tests.oracle.cases import difference
from tests.oracle.model_tests.cases import GLS, RANDOM_INTERCEPTS, STRUCTURES, answers_to, clustered_rows

SYMMETRY = "corCompSymm(form = ~ 1 | g)"


def estimates_of_means(fit):
    return fit._model.estimates(fit._model.covariance_of_means())


def df_of(fit):
    return estimates_of_means(fit).coefficients.df


@pytest.mark.parametrize("case", GLS + RANDOM_INTERCEPTS, ids=lambda case: case.name)
def test_df_agree_with_r(case):
    for probe, answer in answers_to(case):
        assert difference(case, probe, answer) is None


@pytest.mark.parametrize(("method", "between", "within"), [("REML", 9, 59), ("ML", 12, 60)])
def test_a_balanced_split_plot_has_the_df_of_its_strata(method, between, within):
    fit = gls("y ~ a + b", clustered_rows(kept=1), SYMMETRY, method=method)
    assert df_of(fit)[1:] == pytest.approx([between, between, within], rel=1e-5)
    assert estimates_of_means(fit).selected([1, 2]).joint_test().dendf == pytest.approx(between, rel=1e-5)
    assert fit._estimates.coefficients.df == 68


def test_two_groups_with_their_own_variances_have_welchs_df():
    rows = clustered_rows()
    groups = rows.groupby("b")["y"]
    shares = groups.var() / groups.size()
    welch = shares.sum() ** 2 / (shares**2 / (groups.size() - 1)).sum()
    assert df_of(gls("y ~ b", rows, weights="varIdent(form = ~ 1 | b)"))[1] == pytest.approx(welch, rel=1e-5)


def test_a_joint_test_pools_the_df_of_its_axes():
    rows = clustered_rows()
    fit = gls("y ~ 0 + a", rows, weights="varIdent(form = ~ 1 | a)")
    each = rows.groupby("a").size() - 1
    mean = (each / (each - 2)).sum()
    pooled = estimates_of_means(fit).coefficients.joint_test().dendf
    assert pooled == pytest.approx(2 * mean / (mean - 3), rel=1e-4)


@pytest.mark.parametrize("method", ["REML", "ML"])
def test_known_structures_keep_the_residual_df(method):
    fit = gls("y ~ a", clustered_rows(kept=1), "corAR1(0.4, fixed = TRUE)", "varFixed(~ x)", method)
    assert df_of(fit) == 69


@pytest.mark.parametrize("method", ["REML", "ML"])
@pytest.mark.parametrize("structure", [*STRUCTURES[:5], ("corAR1(0.3, fixed = TRUE)", "varPower()")], ids=str)
def test_units_and_aliased_columns_change_nothing(structure, method):
    rows = clustered_rows()
    expected = df_of(gls("y ~ a + x", rows, *structure, method))
    rescaled = rows.assign(y=rows["y"] * 1e-40, x=rows["x"] * 1e9)
    assert df_of(gls("y ~ a + x + I(2 * x)", rescaled, *structure, method)) == pytest.approx(expected, rel=1e-3)


def test_a_known_identity_changes_nothing():
    rows, weights = clustered_rows(), "varPower(form = ~ x)"
    expected = df_of(gls("y ~ x", rows, weights=weights))
    assert df_of(gls("y ~ x", rows, 3 * np.eye(len(rows)), weights)) == pytest.approx(expected, rel=1e-4)


def test_a_parameter_at_its_edge_counts_as_known():
    rows = clustered_rows(kept=1)
    rows["y"] -= rows.groupby("g")["y"].transform("mean")
    with pytest.warns(ModelWarning, match="edge"):
        fit = gls("y ~ b", rows, SYMMETRY)
    assert df_of(fit) == pytest.approx([70, 70])


def test_a_correlation_near_one_keeps_the_df_between_groups():
    rows = clustered_rows(kept=1)
    rows["y"] += 3000 * rows.groupby("g")["z"].transform("mean")
    with pytest.warns(ModelWarning, match="edge"):
        fit = gls("y ~ a + b", rows, SYMMETRY)
    assert df_of(fit)[1:] == pytest.approx([9, 9, 59], rel=1e-2)


@pytest.mark.filterwarnings("ignore:A parameter of the errors")
def test_a_parameter_that_the_likelihood_ignores_leaves_the_df_within_groups():
    fit = gls("y ~ b + factor(g)", clustered_rows(kept=1), SYMMETRY)
    assert df_of(fit)[1] == pytest.approx(59, rel=1e-4)


def test_loaded_and_pickled_fits_give_the_same_df(tmp_path):
    fit = gls("y ~ a + x", clustered_rows(), SYMMETRY, "varIdent(form = ~ 1 | b)")
    assert "satterthwaite" not in vars(fit._model)
    unpickled = pickle.loads(pickle.dumps(fit))
    fit.save(tmp_path / "fit.json")
    assert df_of(load(tmp_path / "fit.json")).tolist() == df_of(fit).tolist()
    assert load(tmp_path / "fit.json").emmeans("a")["df"].tolist() == fit.emmeans("a")["df"].tolist()
    assert df_of(unpickled) == pytest.approx(df_of(fit))
