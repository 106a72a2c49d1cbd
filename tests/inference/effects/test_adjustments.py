import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from olsformula import ModelError, ols
from olsformula.inference.effects.adjustments import METHODS, Comparisons
from olsformula.inference.effects.multivariate_t import largest_of_correlated
from olsformula.inference.effects.studentized_range import largest_of_pairs
from tests.oracle.groups.record import FAMILIES, MEANS, UNBALANCED, recorded_numbers

SIZES = np.array([0, 0.5, 1, 2, 2.5, 3, 3.5, 4, 5])


def pairs(means):
    first, second = np.triu_indices(means, 1)
    return np.eye(means)[first] - np.eye(means)[second]


def correlation_of(contrasts):
    rows = contrasts[:, 1:]  # the first level is the baseline
    covariance = rows @ ols("y ~ x + a", UNBALANCED).vcov().to_numpy()[2:, 2:] @ rows.T
    errors = np.sqrt(np.diag(covariance))
    return covariance / np.outer(errors, errors)


@pytest.mark.parametrize(("contrast", "adjust"), FAMILIES)
def test_as_emmeans(contrast, adjust):
    statistics, p_values, critical = recorded_numbers(MEANS, FAMILIES.index((contrast, adjust))).reshape(-1, 3).T
    contrasts, means = (pairs(5), 5) if contrast == "pairwise" else (-pairs(5)[:4], None)
    family = Comparisons(statistics, np.full(len(statistics), 47.0), lambda: correlation_of(contrasts), means)
    is_simulated = adjust == "mvt"  # R's own error is then 1e-3
    assert_allclose(family.p_values(adjust).values, p_values, rtol=1e-8, atol=1e-3 if is_simulated else 1e-9)
    assert_allclose(family.critical_values(adjust, 0.9).values, critical, rtol=3e-3 if is_simulated else 1e-6)


def test_singular_correlations_as_mvtnorm():
    largest = largest_of_correlated(correlation_of(np.eye(5) - 1 / 5))
    assert_allclose(largest.tail(np.array([1.0, 2, 3]), 7), recorded_numbers(MEANS, len(FAMILIES)), atol=5e-5)


@pytest.mark.parametrize(("means", "tolerance"), [(3, 1e-5), (5, 1e-4), (10, 2e-4)])
def test_multivariate_t_of_all_pairs_is_tukeys(means, tolerance):
    largest = largest_of_correlated(pairs(means) @ pairs(means).T / 2)
    assert_allclose(largest.tail(SIZES, 12), largest_of_pairs(means).tail(SIZES, 12), atol=tolerance)


@pytest.mark.parametrize("treatments", [3, 20])
def test_dunnett_far_into_the_tail(treatments):
    sizes = np.array([2.0, 3, 4, 6])
    control, weights = np.polynomial.hermite_e.hermegauss(150)
    reach = np.sqrt(2) * sizes[:, np.newaxis]
    inside = special.ndtr(control + reach) - special.ndtr(control - reach)
    exact = (1 - inside**treatments) @ weights / weights.sum()
    assert_allclose(largest_of_correlated((np.eye(treatments) + 1) / 2).tail(sizes, np.inf), exact, rtol=3e-3)


def test_repeats_count_once_and_nothing_is_random():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    correlation = np.array([[1, -1, 0], [-1, 1, 0], [0, 0, 1.0]])
    first, second = (largest_of_correlated(correlation).tail(SIZES, np.inf) for _ in range(2))
    assert_allclose(first, 1 - (1 - 2 * stats.norm.sf(SIZES)) ** 2, atol=1e-5)
    assert_array_equal(first, second)
    assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@pytest.mark.parametrize(("means", "df"), [(3, 1), (4, 2.5), (12, 30), (200, 5), (60, 5000), (5, np.inf)])
def test_studentized_range_as_scipy(means, df):
    largest = largest_of_pairs(means)
    sizes = np.array([1, 3, *largest.critical_values(0.95, np.array([df]))])
    exact = stats.studentized_range.sf(np.sqrt(2) * sizes, means, df)
    assert_allclose(largest.tail(sizes, df), exact, atol=1e-8)
    assert exact[-1] == pytest.approx(0.05, abs=1e-8)


@pytest.mark.parametrize("means", [3, 400])
def test_each_member_has_its_own_degrees_of_freedom(means):
    largest, df = largest_of_pairs(means), np.append(np.geomspace(0.1, 1e9, 600), np.inf)
    critical = largest.critical_values(0.9, df)
    assert_allclose(largest.tail(critical, df), 0.1, rtol=1e-9)
    for at in (70, 150, 250, -1):
        assert stats.studentized_range.sf(np.sqrt(2) * critical[at], means, df[at]) == pytest.approx(0.1, abs=1e-8)


@pytest.mark.parametrize("adjust", METHODS)
def test_members_without_a_test_do_not_count(adjust):
    statistics, df = np.array([2.0, np.nan, -np.inf, 0.5]), np.array([5, np.nan, 9, np.inf])
    whole = Comparisons(statistics, df, lambda: np.eye(4))
    tested = Comparisons(statistics[[0, 2, 3]], df[[0, 2, 3]], lambda: np.eye(3))
    assert_array_equal(whole.p_values(adjust).values, np.insert(tested.p_values(adjust).values, 1, np.nan))
    assert whole.p_values(adjust).values[2] == 0
    assert np.isfinite(whole.critical_values(adjust, 0.95).values).tolist() == [True, False, True, True]


def test_the_method_really_used():
    family = Comparisons(np.array([1.0, 2]), np.full(2, 9.0), lambda: np.eye(2))
    assert [family.p_values(each).method for each in ("tukey", "dunnett", "holm")] == ["sidak", "mvt", "holm"]
    assert family.critical_values("holm", 0.95).method == "bonferroni"
    assert Comparisons(np.ones(1), np.ones(1), means=2).p_values("tukey").method == "none"
    with pytest.raises(ModelError, match="adjust must be one of"):
        family.p_values("duncan")
    with pytest.raises(ModelError, match="at most 500"):
        largest_of_correlated(np.eye(501))
