"""How uncertain the parameters of a `gls`'s errors are, and how the coefficients' covariance moves with them.

Let s^2(theta) be the most likely residual variance at the free parameters theta, and write
sigma^2 = s^2(theta) exp(tau). At the estimates the information on theta and tau is then block diagonal. That on theta
is the second derivative of the f of `most_likely`, and that on tau is half the rows of the likelihood.

Let G(theta) hold the cross-products of the whitened basis X and the whitened residuals r, scaled so that it is the
identity at the estimates. The covariance of the effects is proportional to s^2(theta) exp(tau) G_XX^-1, so its
relative derivative is I by tau, and  dG_rr I - dG_XX  by theta.
"""

from __future__ import annotations

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.models.gls.most_likely import NegativeLogLikelihood, is_at_edge
from olsformula.models.satterthwaite import LikelihoodSatterthwaite, asymptotic_covariance

_STEP = 1e-3  # of central differences, in standard errors of a parameter
_AT_EDGE = 0.01  # a free parameter this near its bound was stopped by it
_ROUNDING_PER_ROW = 1e-9  # of the information that those differences give


def satterthwaite_at(objective: NegativeLogLikelihood, free: Array) -> LikelihoodSatterthwaite:
    """The objective's basis must be orthonormal once whitened. A parameter at the edge of its range counts as known."""
    identity, row_count = np.eye(len(objective.basis) - 1), objective.basis.shape[1]
    varied = np.flatnonzero(~is_at_edge(objective.whitener, free, within=_AT_EDGE))
    scales = objective.scales(free)
    information = np.empty((len(varied), len(varied)))
    derivatives = np.empty((len(varied) + 1, *identity.shape))
    for position, step in enumerate(np.diag(_STEP / scales)[varied]):
        above, below = free + step, free - step
        gradient_change = objective.with_gradient(above)[1] - objective.with_gradient(below)[1]
        information[position] = (gradient_change / scales)[varied] / (2 * _STEP)
        slopes = (objective.cross_products(above) - objective.cross_products(below)) / (2 * _STEP)
        derivatives[position] = slopes[-1, -1] * identity - slopes[:-1, :-1]
    derivatives[-1] = identity
    of_theta = asymptotic_covariance(information, least=_ROUNDING_PER_ROW * row_count)
    of_tau = 2 / objective.multiples[-1]
    return LikelihoodSatterthwaite(derivatives, scipy.linalg.block_diag(of_theta, of_tau))
