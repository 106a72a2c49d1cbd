"""Satterthwaite's degrees of freedom, where the coefficients' covariance depends on estimated variance parameters.

Let v be the estimated variance of one combination, g the gradient of log v in those parameters, and A their
asymptotic covariance. Then var(log v) is about g' A g, and the multiple of a chi-square that varies as much has

    df = 2 / (g' A g).

In the basis of `covariance`, M is the dispersion times the identity at the estimates. So for a combination that is
the unit vector u there, g_k = u' D_k u, where D_k is the derivative of M by parameter k, over the dispersion.

A joint test of q combinations follows Fai and Cornelius (1996), as lmerTest does. It is the mean of q squared t
statistics, along the principal axes of the combinations' covariance, and gets the F distribution of the same mean:

    df = 2 E / (E - q),  where  E = sum_m df_m / (df_m - 2).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from olsformula.arrays import Array
from olsformula.solve.triangle import column_norms

_EQUAL_DF = 1e-4  # the relative difference within which the axes of a joint test share their df


@dataclass(frozen=True, eq=False)
class LikelihoodSatterthwaite:
    """It holds no rows, and nothing in it has units.

    Attributes:
        derivatives: D_k for each variance parameter, the residual variance included, along the first axis.
        parameter_covariance: A.
    """

    derivatives: Array
    parameter_covariance: Array

    def of_each(self, in_basis: Array) -> Array:
        """NaN for a combination that is zero."""
        with np.errstate(invalid="ignore", divide="ignore"):
            units = in_basis / column_norms(in_basis.T)[:, np.newaxis]
            gradients = np.array([(units @ derivative * units).sum(axis=1) for derivative in self.derivatives])
            return np.asarray(2 / (self.parameter_covariance @ gradients * gradients).sum(axis=0))

    def of_joint_test(self, in_basis: Array) -> float:
        _, _, principal_axes = np.linalg.svd(in_basis, full_matrices=False)
        df = self.of_each(principal_axes)
        if np.allclose(df, df[0], rtol=_EQUAL_DF, atol=0):
            return float(df.mean())
        if df.min() <= 2:  # such a squared t has no mean, and 2 is the formula's limit
            return 2.0
        excess = np.sum(2 / (df - 2))  # E - q
        return float(2 * (len(df) + excess) / excess)

    def without_rows(self, coefficients: Array) -> Self:
        return self


def asymptotic_covariance(information: Array, least: float) -> Array:
    """The inverse of the observed information. A direction with less than `least` of it counts as known."""
    curvatures, directions = np.linalg.eigh((information + information.T) / 2)
    is_determined = curvatures > least
    determined = directions[:, is_determined]
    return np.asarray(determined / curvatures[is_determined] @ determined.T)
