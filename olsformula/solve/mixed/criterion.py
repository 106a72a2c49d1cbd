"""Minus twice the log likelihood, and its derivatives in Psi.

Let M = Z'V^-1 Z, B = Z'V^-1 X R^-1 and e = Z'V^-1 (y - X b) / s. Let P be M - B B' for REML, and M for ML. For changes
E and F in Psi, each repeated at every level, the derivatives at a fixed s are

    first:   tr(P E) - e'E e
    second:  2 e'E (M - B B') F e - tr(P E P F).

Both terms of the second have the mean tr(P E P F), apart from the 2. Either alone is positive, and can stand in for it
far from the minimum: the trace is the expected curvature, and the quadratic form is the "average information". The
derivative by log s^2 and E is e'E e, and the second by log s^2 is df.

The Psi of all factors are held as one block diagonal matrix "over all effects", in the standard columns.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from olsformula.arrays import Array
from olsformula.solve.mixed.few_levels import MOST_EFFECTS, FewLevels
from olsformula.solve.mixed.form import Form
from olsformula.solve.mixed.one_factor import OneFactor
from olsformula.solve.mixed.products import CrossProducts, consecutive_slices, inverse_scale
from olsformula.solve.mixed.several_factors import SeveralFactors


def form_of(products: CrossProducts) -> Form:
    if len(products.shapes) == 1:
        return OneFactor(products)
    if products.effect_count <= MOST_EFFECTS:
        return FewLevels(products)
    return SeveralFactors(products)


class Criterion:
    """The REML criterion if `restricted`, or else the deviance. Both leave out the sum of the weights' logarithms.

    Attributes:
        factors: Where each factor lies among all effects.
        blocks: Where each block of correlated effects lies.
    """

    def __init__(self, products: CrossProducts, rows: int, *, restricted: bool) -> None:
        self.products = products
        self.rows = rows
        self.restricted = restricted
        self.form = form_of(products)
        fixed_columns = len(products.gram) - 1
        self.df = rows - fixed_columns if restricted else rows
        self.factors = consecutive_slices([shape.width for shape in products.shapes])
        self.blocks = consecutive_slices([size for shape in products.shapes for size in shape.blocks])
        self.width = self.factors[-1].stop

    @cached_property
    def inverse_scales(self) -> list[Array]:
        """What takes each factor's effects from the standard columns to the caller's."""
        return [inverse_scale(scale) for scale in self.products.scales]

    def turned(self, axes: Array) -> Criterion:
        """The same criterion, with the standard columns turned to these orthogonal axes within each block."""
        turns = [axes[factor, factor] for factor in self.factors]
        turned = Criterion(self.products.turned(turns), self.rows, restricted=self.restricted)
        turned.inverse_scales = list(map(np.matmul, self.inverse_scales, turns))
        return turned

    def at(self, relative_covariances: Sequence[Array], sigma: float | None = None) -> Point:
        """At these Psi_k, in the caller's units. Without `sigma`, at the best one."""
        variances, axes = np.linalg.eigh(self.in_standard_columns(relative_covariances))
        symmetric_root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T  # which is block diagonal, as Psi is
        return Point(self, symmetric_root, sigma)

    def in_standard_columns(self, relative_covariances: Sequence[Array]) -> Array:
        pairs = zip(self.products.scales, relative_covariances, strict=True)
        return self.over_all_effects([scale @ covariance @ scale.T for scale, covariance in pairs])

    def over_all_effects(self, by_factor: Sequence[Array]) -> Array:
        """The block diagonal matrix of these. They may have further axes."""
        joined = np.zeros((self.width, self.width, *by_factor[0].shape[2:]))
        for factor, matrix in zip(self.factors, by_factor, strict=True):
            joined[factor, factor] = matrix
        return joined


class Point:
    """The criterion at Psi = root root'.

    Attributes:
        value: Infinite where rounding leaves no residual.
        factor: R.
    """

    def __init__(self, criterion: Criterion, root: Array, sigma: float | None = None) -> None:
        self.criterion = criterion
        self.root = root
        self.value, self.sigma = math.inf, math.nan  # unless both factorisations succeed
        try:
            self.factorisation = criterion.form.at([root[factor, factor] for factor in criterion.factors])
        except np.linalg.LinAlgError:  # variances too large for double precision
            return
        self.factor, has_failed = lapack.dpotrf(self.factorisation.gram)
        if has_failed:
            return
        *fixed_diagonal, residual_norm = self.factor.diagonal().tolist()
        self.sigma = residual_norm / math.sqrt(criterion.df) if sigma is None else sigma
        self.value = self.factorisation.log_determinant + (residual_norm / self.sigma) ** 2
        self.value += criterion.df * math.log(2 * math.pi * self.sigma**2)
        if criterion.restricted:
            self.value += 2 * sum(map(math.log, fixed_diagonal))

    @property
    def gradients(self) -> list[Array]:
        """The symmetric G_k, in the caller's units, such that the value changes by the sum of tr(G_k dPsi_k)."""
        pairs = zip(self.criterion.products.scales, self.criterion.factors, strict=True)
        return [scale.T @ self.standard_gradient[factor, factor] @ scale for scale, factor in pairs]

    @property
    def log_sigma_gradient(self) -> float:
        """The derivative by log s, at a fixed Psi."""
        return float(2 * (self.criterion.df - (self.factor[-1, -1] / self.sigma) ** 2))

    @cached_property
    def scores(self) -> list[Array]:
        """[B e] for each factor, as effects by columns by levels."""
        inverse, _ = lapack.dtrtri(self.factor)
        inverse[:, -1] *= self.factor[-1, -1] / self.sigma
        return [inverse.T @ scores for scores in self.factorisation.scores()]

    @cached_property
    def _score_products(self) -> Array:
        """The products of the scores, summed over levels, as effects by effects by columns by columns."""
        products = []
        for scores in self.scores:
            effects, columns, levels = scores.shape
            flat = scores.reshape(-1, levels)
            products.append((flat @ flat.T).reshape(effects, columns, effects, columns).transpose(0, 2, 1, 3))
        return self.criterion.over_all_effects(products)

    @cached_property
    def standard_gradient(self) -> Array:
        gradient = self.criterion.over_all_effects(self.factorisation.traces()) - self._score_products[:, :, -1, -1]
        if self.criterion.restricted:
            gradient -= self._score_products[:, :, :-1, :-1].trace(axis1=2, axis2=3)
        return gradient

    def score_forms(self, changes: Array) -> Array:
        """[B e]'E [B e] for each change E, which is a flattened row of `changes`."""
        columns = len(self.factor)
        return (changes @ self._score_products.reshape(-1, columns**2)).reshape(-1, columns, columns)

    def average_curvature(self, changes: Array, score_forms: Array) -> Array:
        """e'E (M - B B') F e for each pair of changes."""
        quadratic = self.factorisation.quadratic_products([scores[:, -1:] for scores in self.scores])
        through_fixed = score_forms[:, -1, :-1]
        return np.asarray(_between(changes, quadratic) - through_fixed @ through_fixed.T)

    def expected_curvature(self, changes: Array, score_forms: Array) -> Array:
        """tr(P E P F) for each pair of changes."""
        traces = self.factorisation.trace_products()
        if not self.criterion.restricted or len(self.factor) == 1:
            return _between(changes, traces)
        quadratic = self.factorisation.quadratic_products([scores[:, :-1] for scores in self.scores])
        fixed_forms = score_forms[:, :-1, :-1].reshape(len(changes), (len(self.factor) - 1) ** 2)
        return np.asarray(_between(changes, traces - 2 * quadratic) + fixed_forms @ fixed_forms.T)


def _between(changes: Array, products: Array) -> Array:
    """The sum of E[a, b] products[a, b, c, d] F[c, d], for each pair of changes E and F."""
    entries = changes.shape[1]
    return np.asarray(changes @ products.reshape(entries, entries) @ changes.T)
