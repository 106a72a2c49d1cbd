"""Residuals enlarged to the size of the errors, which a fit shrinks most where its leverage is highest.

With W^1/2 X = QR and the weighted residuals e, a row's becomes e / sqrt(1 - h) and a cluster's (I - Q_g Q_g')^-1/2 e_g.
Under random signs, the coefficients then have the covariances HC2 and CR2 of the weighted rows. If Q_g = U S V',
the cluster's are e_g + U ((1 - S^2)^-1/2 - 1) U'e_g, which needs no matrix of its rows by its rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from olsformula.arrays import Array
from olsformula.inference.resampling.units import Units
from olsformula.models.capabilities import Projection, Refittable, WithLeverages

_CELLS_AT_ONCE = 1 << 22
_LEAST_REMAINDER = 1e-8  # of 1 - h, below which the fit is exact and the residual is rounding error


def rescaled_residuals(model: Refittable, units: Units, residuals: Array, root_weights: Array) -> Array:
    """Without such leverages they stay as they are, but for the share that absorbed factors take of single rows."""
    if units.clustered_by is None and isinstance(model, WithLeverages):
        return np.asarray(residuals * _enlargements(model.of_frame(type(model).leverages, units.frame)))
    if units.clustered_by is None and model.absorbed_df:
        return residuals * mean_enlargement(model)
    if not isinstance(model, Projection):
        return residuals
    rescaled = residuals.copy()
    for rows, basis in _clusters_by_size(model, units):
        axes, singular_values, _ = np.linalg.svd(basis * root_weights[rows, np.newaxis], full_matrices=False)
        components = np.einsum("gik,gi->gk", axes, residuals[rows])
        rescaled[rows] += np.einsum("gik,gk->gi", axes, components * (_enlargements(singular_values**2) - 1))
    return rescaled


def mean_enlargement(model: Refittable) -> float:
    """That of the mean leverage, which absorbed factors with few rows in a level make large."""
    return math.sqrt(model.per_degree_of_freedom(model.nobs))


def _enlargements(leverages: Array) -> Array:
    remainders = 1 - leverages
    return np.asarray(1 / np.sqrt(np.where(remainders > _LEAST_REMAINDER, remainders, 1.0)))


def _clusters_by_size(model: Projection, units: Units) -> Iterator[tuple[Array, Array]]:
    """Stacks of equally large clusters: their rows, and those of X R^-1. Only part of that is held at a time."""
    parts = units.starts * model.rank // _CELLS_AT_ONCE
    for part in np.unique(parts):
        is_in_part = parts == part
        is_held = is_in_part[units.codes]
        basis = model.of_frame(lambda model, batch: model.solution.basis(batch.block), units.frame.only(is_held)).T
        places = np.cumsum(is_held) - 1
        for size in np.unique(units.sizes[is_in_part]):
            starts = units.starts[is_in_part & (units.sizes == size)]
            rows = units.order[starts[:, np.newaxis] + np.arange(size)]
            yield rows, basis[places[rows]]
