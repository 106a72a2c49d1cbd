"""The estimates at the least criterion, in the caller's units."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.mixed.chart import principal_curvatures
from olsformula.solve.mixed.criterion import Criterion
from olsformula.solve.mixed.products import CrossProducts, congruent
from olsformula.solve.mixed.search import Descent, search


def optimum(products: CrossProducts, rows: int, *, restricted: bool, start: Sequence[Array] | None = None) -> Optimum:
    """The REML estimates if `restricted`, or else ML. `start` has a Psi_k for each factor. y must have a residual."""
    criterion = Criterion(products, rows, restricted=restricted)
    standard_start = None if start is None else criterion.in_standard_columns(start)
    return Optimum(search(criterion, standard_start))


class Optimum:
    """Each list has an entry for each factor.

    Attributes:
        criterion: Minus twice the log likelihood, without the sum of the weights' logarithms.
        relative_covariances: Psi_k.
        factor: The upper triangular R with R'R = [X y]'V^-1 [X y].
        is_singular: Whether some combination of the effects has no variance.
        converged: Whether the conditions for a minimum hold.
    """

    def __init__(self, descent: Descent) -> None:
        self._chart = descent.chart
        self._point = point = descent.chart.point
        self._inverse_scales = point.criterion.inverse_scales
        self._standard_roots = [point.root[factor, factor] for factor in point.criterion.factors]
        self._roots = list(map(np.matmul, self._inverse_scales, self._standard_roots))
        self.criterion: float = point.value
        self.relative_covariances: list[Array] = [root @ root.T for root in self._roots]
        self.sigma: float = point.sigma
        self.factor: Array = point.factor
        self.is_singular: bool = descent.chart.spectrum.is_singular
        self.converged: bool = descent.converged

    @cached_property
    def modes(self) -> list[Array]:
        """The means of the effects given y, Psi Z'V^-1 (y - X b), as levels by effects."""
        parts = zip(self._point.scores, self._standard_roots, self._roots, strict=True)
        return [self.sigma * scores[:, -1].T @ standard_root @ root.T for scores, standard_root, root in parts]

    def conditional_variances(self) -> list[Array]:
        """The covariances of the effects given y and b, as levels by effects by effects. They include sigma^2."""
        pairs = zip(self._inverse_scales, self._point.factorisation.conditional_variances(), strict=True)
        return [congruent(self.sigma * inverse, standard).transpose(2, 0, 1) for inverse, standard in pairs]

    def satterthwaite(self) -> tuple[Array, Array]:
        """The derivatives of the covariance of R b over sigma^2, and the covariance of the parameters.

        The parameters are the free coordinates of Psi, and log sigma^2. Their covariance is the inverse of the observed
        information. At a minimum the degrees of freedom are the same for any other choice of them.
        """
        chart, point = self._chart, self._point
        free = chart.free(chart.held)
        observed = 2 * point.average_curvature(chart.changes, chart.score_forms)
        observed -= point.expected_curvature(chart.changes, chart.score_forms)
        observed += chart.edge_curvature(chart.held)
        score_forms = chart.score_forms[free]

        curvature = np.empty((len(score_forms) + 1, len(score_forms) + 1))
        curvature[:-1, :-1] = observed[free][:, free]
        curvature[-1, :-1] = curvature[:-1, -1] = score_forms[:, -1, -1]
        curvature[-1, -1] = point.criterion.df
        identity = np.eye(len(self.factor) - 1)
        derivatives = np.concatenate([score_forms[:, :-1, :-1], identity[np.newaxis]])

        values, directions = principal_curvatures(curvature)
        is_determined = values > policy.current.least_curvature
        determined = directions[:, is_determined]
        return derivatives, 2 * determined / values[is_determined] @ determined.T
