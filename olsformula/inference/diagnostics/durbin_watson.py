"""The Durbin-Watson test. Its statistic is e'Ae / e'e, where A takes squared first differences.

With M = I - QQ' and normal errors, P(DW < d) = P(sum (l_j - d) z_j^2 < 0), where the l_j are the n - k eigenvalues
of MAM on the residual space and the z_j are standard normal. That is the exact p-value. For many rows, DW is
close to normal, with a mean and variance that follow from the traces of MA and (MA)^2.

In a panel the differences are between a unit's consecutive periods (Bhargava, Franzini and Narendranathan, 1982).
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy

from olsformula.arrays import Array, ratio
from olsformula.design.panel_rows import Pairs
from olsformula.errors import ModelError
from olsformula.inference.diagnostics.residuals import Residuals
from olsformula.inference.results import Tested

_EXACT_BELOW = 100
_MOST_EXACT = 2000


def durbin_watson(residuals: Residuals, alternative: str, *, exact: bool | None) -> Tested:
    values = residuals.scaled
    (pairs,) = residuals.pairs(1)
    steps = _differences(values, pairs)
    statistic = ratio(float(steps @ steps), float(values @ values))
    if exact and residuals.size > _MOST_EXACT:
        raise ModelError(f"the exact p-value is limited to {_MOST_EXACT:,} rows. The normal one is as good there")
    if exact is None:
        exact = residuals.size < _EXACT_BELOW
    if residuals.model.df_residual < 2 or math.isnan(statistic):
        below = above = math.nan
    elif exact:
        below, above = _exact_tails(residuals.basis(), pairs, statistic)
    else:
        below, above = _normal_tails(residuals.any_basis(), pairs, statistic)
    p_value = {"greater": below, "less": above, "two.sided": 2 * min(below, above)}[alternative]
    claim = {"greater": "greater than 0", "less": "less than 0", "two.sided": "not 0"}[alternative]
    return Tested("Durbin-Watson test", "DW", statistic, {}, p_value, f"true autocorrelation is {claim}")


def _differences(vectors: Array, pairs: Pairs) -> Array:
    return np.asarray(vectors[..., pairs.later] - vectors[..., pairs.earlier])


def _matrix_of_statistic(pairs: Pairs, rows: int) -> Any:
    """A, sparse. Each pair adds 1 at its two places on the diagonal, and -1 at its two places off it."""
    later, earlier = np.arange(rows)[pairs.later], np.arange(rows)[pairs.earlier]
    places = np.concatenate([later, earlier, later, earlier]), np.concatenate([later, earlier, earlier, later])
    return scipy.sparse.csr_array((np.repeat([1.0, -1.0], 2 * len(later)), places), shape=(rows, rows))


def _normal_tails(basis: Any, pairs: Pairs, statistic: float) -> tuple[float, float]:
    """With the exact mean and variance, from the traces of MA and its square. The basis may be sparse."""
    rank, rows = basis.shape
    a = _matrix_of_statistic(pairs, rows)
    a_times_q = a @ basis.T
    inner = basis @ a_times_q
    trace = a.trace() - inner.trace()
    trace_of_square = (a**2).sum() - 2 * (a_times_q**2).sum() + (inner**2).sum()
    df = rows - rank
    z = (statistic - trace / df) / math.sqrt(2 * (trace_of_square - trace**2 / df) / (df * (df + 2)))
    return float(scipy.special.ndtr(z)), float(scipy.special.ndtr(-z))


def _exact_tails(basis: Array, pairs: Pairs, statistic: float) -> tuple[float, float]:
    steps = _differences(np.eye(basis.shape[1]) - basis.T @ basis, pairs)
    weights = np.linalg.eigvalsh(steps @ steps.T)[len(basis) :] - statistic
    # The smaller tail is the one computed, so that it keeps its digits.
    if weights.sum() > 0:
        below = _chance_below_zero(weights)
        return below, 1 - below
    above = _chance_below_zero(-weights)
    return 1 - above, above


def _chance_below_zero(weights: Array) -> float:
    """The chance that a weighted sum of squared normals is negative, by inverting its Laplace transform.

    The line of integration passes near the saddle point, so that even a tiny chance keeps its digits.
    """
    if weights.min() >= 0:
        return 0.0
    pole = -0.5 / weights.min()
    trials = pole / (1 + np.exp(np.linspace(-6, 8, 29)))
    heights = -np.log1p(2 * np.outer(trials, weights)).sum(axis=1) / 2 - np.log(trials)
    saddle = trials[heights.argmin()]
    width, step = min(saddle, pole - saddle), 0.12
    u = np.arange(0, 4 + 50 / len(weights) + math.log(pole / width), step)
    s = saddle + 1j * width * np.sinh(u)
    real, imaginary = 1 + 2 * saddle * weights, 2 * np.outer(s.imag, weights)
    log_transform = -np.log(real**2 + imaginary**2).sum(axis=1) / 4 - 0.5j * np.arctan(imaginary / real).sum(axis=1)
    integrand = (np.exp(log_transform) / s).real * width * np.cosh(u)
    return float(np.clip((integrand.sum() - integrand[0] / 2) * step / math.pi, 0, 1))
