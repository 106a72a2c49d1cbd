"""Linear combinations L b of the coefficients: their estimates, errors, tests and intervals.

Every table of coefficients, prediction, hypothesis, mean and slope is such an L. `Combinations` computes
all that follows from one. Its subclasses differ only in how L is held, since the identity and a block of a
design can be multiplied much faster than a plain matrix.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from olsformula.arrays import Array, ratio
from olsformula.distributions import critical_value, f_tail, two_sided_p
from olsformula.solve.block import Block
from olsformula.solve.triangle import column_norms
from olsformula.threads import unlocked_property

if TYPE_CHECKING:
    from olsformula.models.estimates import Estimates


class FTest(NamedTuple):
    """An F statistic with its degrees of freedom, by position or by R's names.

    Examples:
        >>> from olsformula import examples, ols
        >>> test = ols("Y ~ X + I(X**2)", examples.quadratic()).summary().fstatistic
        >>> round(test.value, 2), test["numdf"], test[2]
        (23.53, 2, 27)
    """

    value: float
    numdf: float
    dendf: float

    def __getitem__(self, key: Any) -> Any:
        return getattr(self, key) if isinstance(key, str) else tuple(self)[key]

    @property
    def p_value(self) -> float:
        """The chance of so large a statistic under the hypothesis."""
        return float(f_tail(self.value, self.numdf, self.dendf))


class Combinations(ABC):
    """Each result is computed when it is first read. One that the data cannot determine is NaN."""

    def __init__(self, estimates: Estimates) -> None:
        self.estimates = estimates

    @abstractmethod
    def _products(self) -> Array:
        """L b, with any offset."""

    def errors_under_each_root(self) -> Sequence[Array]:
        """For each root S of the covariance, the norms of the rows of L R^-1 S."""
        roots = self.estimates.covariance.roots
        return [column_norms((self.in_basis if root is None else self.in_basis @ root).T) for root in roots]

    @property
    @abstractmethod
    def in_basis(self) -> Array:
        """L R^-1, where X = Q R: the same combinations, of the coefficients of the orthonormal basis Q."""

    @property
    def undetermined(self) -> Array | None:
        """Which rows of L depend on an aliased coefficient. None if the fit has none, or L needs no check."""
        return None

    @unlocked_property
    def values(self) -> Array:
        return self._if_determined(self._products())

    @unlocked_property
    def errors(self) -> Array:
        return self._if_determined(self.estimates.covariance.errors(self.errors_under_each_root()))

    @unlocked_property
    def df(self) -> Any:
        """One number for all, or an array with one for each."""
        covariance = self.estimates.covariance
        return covariance.satterthwaite.of_each(self.in_basis) if covariance.satterthwaite else covariance.df

    @property
    def statistics(self) -> Array:
        """t, or z where the degrees of freedom are infinite."""
        return np.array(list(map(ratio, self.values.tolist(), self.errors.tolist())))

    @property
    def p_values(self) -> Array:
        return np.asarray(two_sided_p(self.statistics, self.df))

    def table(self) -> Array:
        """Four rows: estimates, standard errors, statistics and p-values."""
        statistics = self.statistics
        return np.array([self.values, self.errors, statistics, two_sided_p(statistics, self.df)])

    def intervals(self, level: float, *, noise: Array | float | None = None) -> Array:
        """Two rows: the lower and the upper ends. `noise` is the deviation of a new observation about its mean."""
        spread = self.errors if noise is None else np.sqrt(self.errors * self.errors + noise * noise)
        margins = critical_value(level, self.df) * spread
        return np.array([self.values - margins, self.values + margins])

    def covariance(self) -> Array:
        return self.estimates.covariance.matrix(self.in_basis)

    def joint_test(self, hypothesis: Array | float = 0.0) -> FTest:
        """Wald's test that L b equals the hypothesis. The rows of L must be independent."""
        covariance, count = self.estimates.covariance, len(self.values)
        if not count:
            return FTest(math.nan, 0, covariance.df)
        axes, triangle = np.linalg.qr(self.in_basis.T)
        departures = np.linalg.solve(triangle.T, self.values - hypothesis)
        df = covariance.satterthwaite.of_joint_test(self.in_basis) if covariance.satterthwaite else covariance.df
        return FTest(covariance.squared_distance(axes.T, departures) / count, count, df)

    def _if_determined(self, results: Array) -> Array:
        undetermined = self.undetermined
        return results if undetermined is None else np.where(undetermined, np.nan, results)


class Coefficients(Combinations):
    """L is the identity over the coefficients that are not aliased."""

    def _products(self) -> Array:
        solution = self.estimates.solution
        return solution.coefficients.take(solution.kept)

    @property
    def in_basis(self) -> Array:
        return self.estimates.solution.factor.inverse

    def errors_under_each_root(self) -> Sequence[Array]:
        if self.estimates.covariance.roots[0] is None:  # known without R^-1, which is costly with many levels
            return [self.estimates.solution.unit_errors]
        return super().errors_under_each_root()


class MatrixCombinations(Combinations):
    """L is a matrix with a column for each coefficient, or only for those in `columns`.

    Only a full L is checked for rows that aliased coefficients leave undetermined.
    """

    def __init__(
        self, estimates: Estimates, matrix: Array, offset: Array | float, columns: Array | slice | None
    ) -> None:
        super().__init__(estimates)
        self.matrix = matrix
        self.offset = offset
        self.columns = slice(None) if columns is None else columns
        self.is_checked = columns is None

    def _products(self) -> Array:
        return np.asarray(self.matrix @ self.estimates.solution.coefficients[self.columns] + self.offset)

    @unlocked_property
    def in_basis(self) -> Array:
        factor = self.estimates.solution.factor
        return np.asarray(self.matrix @ factor.padded(factor.inverse)[self.columns])

    @unlocked_property
    def undetermined(self) -> Array | None:
        estimability = self.estimates.estimability
        if estimability is None or not self.is_checked:
            return None
        return estimability.fails((self.matrix @ estimability.mixes).T)


class Linearised(MatrixCombinations):
    """Smooth functions of the coefficients, with their Jacobian as L: the delta method."""

    def __init__(self, estimates: Estimates, values: Array, jacobian: Array) -> None:
        self.is_defined = np.isfinite(values) & np.isfinite(jacobian).all(axis=1)
        matrix = np.where(self.is_defined[:, np.newaxis], jacobian, 0.0)
        super().__init__(estimates, matrix, offset=0.0, columns=None)
        self.function_values = values

    def _products(self) -> Array:
        return self.function_values

    @unlocked_property
    def undetermined(self) -> Array | None:
        """A gradient has any units, so it is first brought to the size of the design's columns."""
        estimability = self.estimates.estimability
        if estimability is None:
            return None
        norms = self.estimates.solution.factor.sizes.norms / math.sqrt(self.estimates.typical_weight)
        sizes = (np.abs(self.matrix[:, norms > 0]) / norms[norms > 0]).max(axis=1, initial=0.0)
        scaled = self.matrix / np.where(sizes > 0, sizes, 1.0)[:, np.newaxis]
        return estimability.fails((scaled @ estimability.mixes).T)

    def _if_determined(self, results: Array) -> Array:
        return np.where(self.is_defined, super()._if_determined(results), np.nan)


class BlockCombinations(Combinations):
    """L is a block of the centred design. Only new rows can be undetermined."""

    def __init__(self, estimates: Estimates, block: Block, offset: Array | None, *, is_new: bool) -> None:
        super().__init__(estimates)
        self.block = block
        self.offset = offset
        self.is_new = is_new

    def _products(self) -> Array:
        products = self.block.times(self.estimates.solution.centred_coefficients)
        return products if self.offset is None else products + self.offset

    @unlocked_property
    def in_basis(self) -> Array:
        return self.estimates.solution.basis(self.block).T

    def errors_under_each_root(self) -> Sequence[Array]:
        return [np.sqrt(variances.of(self.block)) * unit for variances, unit in self.estimates.row_variances]

    @unlocked_property
    def undetermined(self) -> Array | None:
        estimability = self.estimates.estimability if self.is_new else None
        if estimability is None:
            return None
        return estimability.fails(self.block.times_matrix(estimability.centred_mixes))
