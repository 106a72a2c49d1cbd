from functools import reduce
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from olsformula.language.quantiles import QuantileSearch, Scan, quantiles

PROBABILITIES = np.array([0, 0.1, 0.25, 0.5, 0.75, 1])


def searched(blocks):
    search, passes = QuantileSearch(PROBABILITIES), 0
    while search.result is None:
        search, passes = search.advance(reduce(Scan.merge, map(search.scan, blocks))), passes + 1
    return search.result, passes


@given(st.lists(st.lists(st.floats(-1e100, 1e100), max_size=20), min_size=1, max_size=5).filter(any))
def test_blocks_give_exactly_the_quantiles_of_the_whole(blocks):
    arrays = [np.array(block, float) for block in blocks]
    assert searched(arrays)[0].tolist() == quantiles(np.concatenate(arrays), PROBABILITIES).tolist()


@pytest.mark.parametrize("level", [0, 1e9])
@pytest.mark.parametrize(("arranged", "expected_passes"), [(np.asarray, 1), (np.sort, 2), (np.rint, 1)])
def test_many_values_take_one_pass_unless_they_drift(level, arranged, expected_passes):
    values = arranged(level + np.random.default_rng(0).standard_t(3, 400_000))
    result, passes = searched(np.array_split(values, 7))
    np.testing.assert_allclose(result, np.quantile(values, PROBABILITIES), 1e-15)
    assert passes == expected_passes


@given(st.integers(0, 9999), st.floats(0, 3), st.integers(0, 4))
def test_narrow_windows_never_give_a_wrong_value(seed, drift, decimals):
    random = np.random.default_rng(seed)
    values = (random.normal(size=600) + np.linspace(0, drift, 600)).round(decimals)
    with patch("olsformula.language.quantiles._MOST_BINS", 64):
        result, _ = searched(np.split(values, np.sort(random.integers(600, size=5))))
    assert result.tolist() == quantiles(values, PROBABILITIES).tolist()
