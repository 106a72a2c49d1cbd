"""The residuals of a least-squares fit in memory, and regressions of other vectors on its design.

With weights W, the design is W^1/2 X = QR, where Q has orthonormal columns. A vector v has the coordinates Q'v
and the residuals v - QQ'v. Q is applied a batch of rows at a time, and is formed only by `basis`. What
does not depend on the choice of Q is found in the eliminated basis, if the fit has one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from olsformula import limits
from olsformula.arrays import Array
from olsformula.design.census import Census
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.design.panel_rows import Pairs, pairs_of_rows
from olsformula.design.request import WEIGHTS
from olsformula.errors import ModelError
from olsformula.models.capabilities import WithLeverages
from olsformula.models.linear import fit_linear
from olsformula.solve import policy
from olsformula.solve.triangle import column_norms, norm


class Residuals:
    """Rows of weight zero are absent, and the others are multiplied by the root of their weight.

    So if the weights are right, these are the residuals of an ordinary regression.
    """

    def __init__(self, model: WithLeverages, purpose: str) -> None:
        self.model = model
        self.frame = model.data.whole(purpose).without_zero_weights()
        self.size = self.frame.size
        if model.df_residual < 1:
            raise ModelError(f"{purpose} needs residuals, but the model has as many coefficients as rows")
        self._is_one_batch = self.size <= model.design.layout.block_rows

    @classmethod
    def to_test(cls, model: WithLeverages, purpose: str) -> Residuals:
        """Refuses those of a perfect fit, whose pattern would be that of the arithmetic."""
        if model.is_perfect:
            raise ModelError(f"{purpose} needs residuals, but the fit is perfect: they are only rounding error")
        return cls(model, purpose)

    def _batches(self) -> Iterator[Batch] | list[Batch]:
        if self._is_one_batch:
            return self._only_batch
        return self.model.design.batches(self.frame, list(self.model.data.request.offsets))

    @cached_property
    def _only_batch(self) -> list[Batch]:
        return list(self.model.design.batches(self.frame, list(self.model.data.request.offsets)))

    def of_rows(self, statistic: Callable[[WithLeverages, Batch], Array]) -> Array:
        """The statistic of each batch, joined along the rows."""
        if self._is_one_batch:
            return statistic(self.model, self._only_batch[0])
        return self.model.of_frame(statistic, self.frame)

    @cached_property
    def root_weights(self) -> Array | None:
        if self.model.working_weights(next(iter(self._batches()))) is None:
            return None
        return np.sqrt(self.of_rows(lambda model, batch: np.asarray(model.working_weights(batch))))

    def whitened(self, vectors: Array) -> Array:
        return vectors if self.root_weights is None else vectors * self.root_weights

    @cached_property
    def fitted(self) -> Array:
        return self.of_rows(type(self.model).predictor)

    @cached_property
    def response(self) -> Array:
        return self.of_rows(lambda _, batch: batch.response)

    @cached_property
    def values(self) -> Array:
        return self.whitened(self.response - self.fitted)

    @cached_property
    def scaled(self) -> Array:
        """The residuals over the root of their sum of squares, so that their powers are finite in any units."""
        return self.values / (self.model.deviance_root or 1.0)

    @cached_property
    def leverage(self) -> Array:
        return self.of_rows(type(self.model).leverages)

    def pairs(self, lags: int) -> list[Pairs]:
        return pairs_of_rows(self.frame, self.model.data.request.panel, lags)

    def basis(self) -> Array:
        """Q, with one row for each of its columns."""
        if self.size * self.model.rank > limits.BASIS_CELLS:
            raise ModelError(f"this is limited to {limits.BASIS_CELLS:,} rows times coefficients")
        return self.whitened(self.of_rows(lambda model, batch: model.solution.basis(batch.block)))

    def any_basis(self) -> Any:
        """Orthonormal rows that span the design. With an eliminated factor they are a sparse matrix."""
        eliminated = self.model.solution.eliminated
        if eliminated is None or len(eliminated.others) > policy.current.narrow_columns:
            return self.basis()
        return self.whitened(scipy.sparse.hstack([eliminated.sparse_rows(batch.block) for batch in self._batches()]))

    def _design_sums(self, vectors: Array) -> Array:
        weighted = self.whitened(vectors)
        return np.asarray(sum(batch.block.transposed_times(weighted[..., batch.span]) for batch in self._batches()))

    def coordinates(self, vectors: Array) -> Array:
        """Q'v, as a column for each row of `vectors`."""
        return np.asarray(self.model.solution.factor.centred_inverse.T @ self._design_sums(vectors))

    def explained_squares(self, vectors: Array) -> Array:
        """|Q'v|^2 for each row v of `vectors`."""
        eliminated = self.model.solution.eliminated
        if eliminated is None:
            return np.asarray(np.sum(self.coordinates(vectors) ** 2, axis=0))
        return np.asarray(np.sum(eliminated.coordinates_of(self._design_sums(vectors)) ** 2, axis=0))

    def residualized(self, vectors: Array) -> Array:
        """(I - QQ')v for each row v of `vectors`: what is left after regressing it on the design."""
        eliminated = self.model.solution.eliminated
        if eliminated is None:
            coefficients = self.model.solution.factor.centred_inverse @ self.coordinates(vectors)
        else:
            coefficients = eliminated.coefficients_of(eliminated.coordinates_of(self._design_sums(vectors)))
        return vectors - self.whitened(self.of_rows(lambda _, batch: batch.block.times_matrix(coefficients)))

    def refitted(self, frame: ModelFrame) -> Residuals:
        """The residuals of the same terms on other rows or with other weights."""
        data = replace(self.model.data, sample=frame, counted=Census.of(frame, ()))
        return Residuals(fit_linear(data, data.design()), "this")

    def unweighted(self) -> Residuals:
        if self.root_weights is None:
            return self
        return self.refitted(
            replace(self.frame, values={key: value for key, value in self.frame.values.items() if key != WEIGHTS})
        )


def added_squares(residuals: Residuals, columns: Array) -> tuple[float, int]:
    """By how much these columns would lower the sum of squares of `residuals.scaled`, and their degrees of freedom."""
    norms = np.maximum(column_norms(columns.T), 1e-300)
    added = residuals.residualized(columns / norms[:, np.newaxis])
    eigenvalues, eigenvectors = np.linalg.eigh(added @ added.T)
    is_new = eigenvalues > 1e-13
    projections = (added @ residuals.scaled) @ eigenvectors[:, is_new]
    return float(np.sum(projections**2 / eigenvalues[is_new])), int(is_new.sum())


def z_scores(values: Array) -> Array:
    """With mean 0 and variance 1, in any units. Constant values give zeros."""
    centred = values - values.mean()
    deviation = norm(centred) / math.sqrt(len(values))
    return np.asarray(centred / (deviation or 1.0))
