from functools import reduce

import numpy as np
import pytest

from olsformula.language.functions.moments import Moments


def test_merged_blocks_have_the_moments_of_all_values():
    values = 1e6 + np.random.default_rng(0).normal(size=50)
    values[[3, 4, 20]] = np.nan
    merged = reduce(Moments.merge, map(Moments.of, np.split(values, [3, 5, 5, 30])))
    assert (merged.absent, merged.present) == (3, 47)
    assert (merged.least, merged.most) == (np.nanmin(values), np.nanmax(values))
    assert merged.mean == pytest.approx(np.nanmean(values), rel=1e-14)
    assert merged.variance == pytest.approx(np.nanvar(values, ddof=1), rel=1e-9)
