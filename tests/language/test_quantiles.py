from functools import reduce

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
def test_many_values_take_two_passes(level):
    values = level + np.random.default_rng(0).standard_t(3, 400_000)
    result, passes = searched(np.array_split(values, 7))
    np.testing.assert_allclose(result, np.quantile(values, PROBABILITIES), 1e-15)
    assert passes == 2
