"""A least-squares fit, changed in some way to see what becomes of its residuals.

Other rows or other values of a variable need a refit. Added columns A do not: if U is an orthonormal basis of A with
the design regressed out, the residuals lose their projection on U and each leverage gains its row's squares of U.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from olsformula.arrays import Array
from olsformula.inference.diagnostics.check.predictors import Predictor, factor_codes, numeric_values, varies
from olsformula.inference.diagnostics.check.symptom import FITTED
from olsformula.inference.diagnostics.residuals import Residuals, z_scores
from olsformula.language.quantiles import quantiles
from olsformula.solve.triangle import norm

_EXACT_SHARE = 1e-9


class Trial:
    """`added` has a row for each column that joins the design, before weighting.

    `scaled` holds the residuals with a sum of squares of 1, so that a part of that sum is also its share.
    """

    def __init__(self, rows: Residuals, added: Array | None = None) -> None:
        self.rows, self.size = rows, rows.size
        self.added = np.empty((0, rows.size)) if added is None else added
        self._basis = self.added
        if added is not None:
            columns = rows.whitened(added)
            self._basis = orthonormal(rows.residualized(columns), columns)
        self.df = rows.model.df_residual - len(self._basis)
        self.rank = rows.model.rank + len(self._basis)
        self.residuals = self._less_added(rows.values)
        self.residual_norm = float(norm(self.residuals))
        self.scaled = self.residuals / (self.residual_norm or 1.0)

    def _less_added(self, vectors: Array) -> Array:
        if not len(self._basis):
            return vectors
        return np.asarray(vectors - (vectors @ self._basis.T) @ self._basis)

    def residualized(self, vectors: Array) -> Array:
        return self._less_added(self.rows.residualized(vectors))

    @cached_property
    def leverage(self) -> Array:
        return np.asarray(self.rows.leverage + np.sum(self._basis**2, axis=0))

    @cached_property
    def fitted(self) -> Array:
        gained = self.rows.values - self.residuals
        roots = self.rows.root_weights
        return np.asarray(self.rows.fitted + (gained if roots is None else gained / roots))

    @cached_property
    def positions(self) -> Array:
        """Where the rows lie in the data."""
        kept = self.rows.frame.kept
        return np.arange(self.size) if kept is None else kept

    @cached_property
    def _negligible_norm(self) -> float:
        """The length up to which residuals are only rounding error."""
        response = self.rows.response
        return _EXACT_SHARE * float(norm(self.rows.whitened(response - response.mean())))

    @property
    def is_exact(self) -> bool:
        return self.residual_norm <= self._negligible_norm

    @property
    def log_sigma(self) -> float:
        """The log of the residual standard error. It is finite for an exact fit, so fits can always be compared."""
        return math.log(max(self.residual_norm, self._negligible_norm, 1e-300)) - math.log(self.df) / 2

    @cached_property
    def coefficients(self) -> dict[str, float]:
        """The estimates for the original columns, with the added ones in the model."""
        model = self.rows.model
        response = self._response_less_added()
        unit = float(norm(response)) or 1.0  # so that its products with the columns are finite
        values = model.solution.factor.inverse @ self.rows.coordinates(response[np.newaxis] / unit) * unit
        return dict(zip(model.kept_names, values.ravel().tolist()))

    @cached_property
    def standard_errors(self) -> Array:
        """The classical errors of `coefficients`. Added columns inflate them as far as the design explains those."""
        inverse = self.rows.model.solution.factor.inverse
        roots = inverse
        if len(self._basis):
            columns = self.rows.whitened(self.added)
            through_added = np.linalg.pinv(self._basis @ columns.T, rcond=1e-8)
            roots = np.hstack([inverse, inverse @ self.rows.coordinates(columns) @ through_added])
        deviation = math.exp(self.log_sigma)
        return np.array([deviation * norm(row) for row in roots])

    def _response_less_added(self) -> Array:
        response = self.rows.whitened(self.rows.of_rows(lambda _, batch: batch.less_offset(batch.response)))
        if not len(self._basis):
            return response
        columns = self.rows.whitened(self.added)
        slopes = np.linalg.lstsq(self.rows.residualized(columns).T, self.rows.values, rcond=1e-8)[0]
        return np.asarray(response - slopes @ columns)

    @cached_property
    def predictors(self) -> list[Predictor]:
        """The numeric variables, and the fitted values unless they only repeat a lone predictor."""
        frame, model = self.rows.frame, self.rows.model
        found = numeric_values(model, frame, model.design.variables)
        if len(found) != 1 or self.factors:
            found[FITTED] = self.fitted
        return [
            Predictor(key, values, _ranks(values))
            for key, values in found.items()
            if varies(values, frame.size, tolerance=1e-10)
        ]

    @cached_property
    def factors(self) -> dict[str, Array]:
        return factor_codes(self.rows.model, self.rows.frame)

    def with_columns(self, columns: Array) -> Trial:
        return Trial(self.rows, np.vstack([self.added, columns]))

    def without(self, positions: Sequence[int]) -> Trial:
        """Refitted without the rows at these positions in the data."""
        stays = ~np.isin(self.positions, positions)
        added = self.added[:, stays] if len(self.added) else None
        return Trial(self.rows.refitted(self.rows.frame.only(stays)), added)

    def with_values(self, changed: Mapping[str, Array]) -> Trial:
        """Refitted with other values of some variables, given for the rows of this fit."""
        frame = self.rows.frame
        values = dict(frame.values)
        for key, kept_values in changed.items():
            column = np.zeros(frame.table.size)
            column[self.positions] = kept_values
            values[key] = column
        return Trial(self.rows.refitted(replace(frame, values=values)))


def orthonormal(residualized: Array, columns: Array) -> Array:
    """A basis, as rows, of what is left of the `columns` after a regression, less what is only rounding error."""
    lengths = np.linalg.norm(columns, axis=1, keepdims=True)
    relative = residualized / np.where(lengths > 0, lengths, 1.0)
    eigenvalues, eigenvectors = np.linalg.eigh(relative @ relative.T)
    is_new = eigenvalues > 1e-11
    return np.asarray((eigenvectors[:, is_new] / np.sqrt(eigenvalues[is_new])).T @ relative)


def dummies(codes: Array) -> Array:
    """A row of zeros and ones for each level that occurs."""
    return np.asarray(np.unique(codes)[:, np.newaxis] == codes, dtype=float)


def natural_spline(values: Array) -> Array:
    """A basis of the natural cubic splines with knots at the quartiles, as ns(x, df = 4) has."""
    x = z_scores(values)
    knots = np.unique(quantiles(x, np.linspace(0, 1, 5)))
    cubes = np.maximum(x - knots[:-1, np.newaxis], 0) ** 3 / (knots[-1] - knots[:-1, np.newaxis])
    return np.vstack([x, cubes[:-1] - cubes[-1]])


def _ranks(values: Array) -> Array:
    """Close to the ranks, from a few quantiles, with ties at their middle."""
    # Rounding keeps fitted values tied that differ only by rounding error.
    values = np.round(z_scores(values), 9)
    knots, first, counts = np.unique(quantiles(values, np.linspace(0, 1, 21)), return_index=True, return_counts=True)
    return np.asarray(np.interp(values, knots, (first + (counts - 1) / 2) / 10 - 1))
