import numpy as np
import pytest

from olsformula import ols
from olsformula.inference.effects.letters import compact_letters
from tests.oracle.groups.record import ALPHAS, MEANS, UNBALANCED, recorded


@pytest.mark.parametrize("position", range(len(ALPHAS)))
def test_as_multcomp(position):
    fit = ols("y ~ x + a", UNBALANCED)
    differs = np.zeros((5, 5), dtype=bool)
    differs[np.triu_indices(5, 1)] = fit.tukey_hsd()["p adj"] < ALPHAS[position]
    order = np.argsort([0, *fit.coef().iloc[2:]])
    letters = compact_letters((differs | differs.T)[np.ix_(order, order)])
    assert recorded(MEANS)[position - len(ALPHAS)]["text"] == ["[1] " + "|".join(letters)]


@pytest.mark.parametrize("seed", range(20))
def test_a_letter_is_shared_exactly_by_those_that_do_not_differ(seed):
    upper = np.triu(np.random.default_rng(seed).random((9, 9)) < 0.4, 1)
    differs = upper | upper.T
    letters = [set(each) - {" "} for each in compact_letters(differs)]
    assert [[not first & second for first in letters] for second in letters] == differs.tolist()


def test_symbols_start_again_behind_a_dot():
    assert [each.strip() for each in compact_letters(~np.eye(3, dtype=bool), "ab")] == ["a", "b", ".a"]
