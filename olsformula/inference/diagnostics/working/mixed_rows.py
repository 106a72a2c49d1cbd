"""The rows of a mixed model, whose residuals are conditional on the random effects.

Such a residual has the variance sigma^2 (1 - h). For one grouping with relative covariance Psi, the random effects
give a row with weight w and effects z the leverage

    w z' (I + Psi Z'WZ)^-1 Psi z,

where Z holds the rows of its level. Of several groupings only the largest share is counted. The fixed effects then take
their least-squares leverage of what is left.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from olsformula.arrays import Array
from olsformula.inference.diagnostics.working.rows import WorkingRows
from olsformula.models.mixed.model import MixedModel


class MixedRows(WorkingRows):
    model: MixedModel

    @cached_property
    def leverage(self) -> Array:
        basis, inverse = self._projection
        fixed = np.einsum("jm,jm->m", inverse @ basis, basis)
        random = np.max([self._leverage_in(factor) for factor in range(len(self.model.random.groupings))], axis=0)
        return np.asarray(np.minimum(random + (1 - random) * fixed, 1.0))

    def _leverage_in(self, factor: int) -> Array:
        codes = self.groups[self.model.random.groupings[factor].name]
        effects = self.of_rows(lambda model, batch: model.random.effects(batch)[factor]) * np.sqrt(self.weights)
        sums = np.array([[np.bincount(codes, left * right) for right in effects] for left in effects])
        cross_products = sums.transpose(2, 0, 1)  # levels by effects by effects
        psi = self.model.relative_covariances[factor]
        shrunken = np.linalg.inv(np.eye(len(psi)) + psi @ cross_products) @ psi
        return np.asarray(np.einsum("jm,mjk,km->m", effects, shrunken[codes], effects))
