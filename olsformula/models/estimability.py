"""Which linear combinations a fit with aliased coefficients can determine.

An aliased column equals a combination of the kept ones in every fitted row: X n = 0 for a vector n of the null
space. A row x is determined if it obeys the same, x'n = 0 for every such n. Two random mixes of those
vectors, each scaled by what rounding could do to it, stand for all of them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.solve.eliminated_basis import EliminatedBasis
from olsformula.solve.factorisation import Factorisation
from olsformula.solve.rank import ROUNDING

_MIXES = 2
_ROUNDING_MARGIN = 100
_LEAST_NOISE = 1e-150  # for a column of zeros, whose noise would be none
_THRESHOLD = 4  # in units of the rounding error that a mix collects from its null vectors


class Estimability(NamedTuple):
    mixes: Array  # the random combinations of null vectors, as columns
    centred_mixes: Array  # for the rows of a centred block
    threshold: float

    @staticmethod
    def of(factor: Factorisation | EliminatedBasis, typical_weight: float) -> Estimability:
        null_space = factor.null_space()
        rounding = _ROUNDING_MARGIN * ROUNDING * factor.sizes.norms @ np.abs(null_space)
        noise = np.maximum(factor.sizes.floors[list(factor.aliased)], rounding)
        scales = math.sqrt(typical_weight) / np.maximum(noise, _LEAST_NOISE)
        shares = np.random.default_rng(0).uniform(1, 2, (len(scales), _MIXES)) * scales[:, np.newaxis]
        threshold = _THRESHOLD * math.sqrt(len(scales))
        return Estimability(null_space @ shares, factor.null_space(centred=True) @ shares, threshold)

    def fails(self, departures: Array) -> Array:
        """Whether each row x is undetermined. `departures` holds x'n, with a row for each mix n."""
        return np.asarray((np.abs(departures) > self.threshold).any(axis=0))
