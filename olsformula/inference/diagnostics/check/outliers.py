"""Rows that disagree with the others and move the estimates.

One row is judged by Cook's distance and its studentised residual. Several can hide each other from both. So the
search also starts from a least-trimmed-squares fit, which ignores them, and measures the rows that lie far from it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import two_sided_p
from olsformula.inference.diagnostics.check.symptom import Grade, Symptom
from olsformula.inference.diagnostics.check.trial import Trial
from olsformula.models.robust_regression.model import RobustModel, fit_robust
from olsformula.models.robust_regression.psi import Psi
from olsformula.models.robust_regression.search import USUAL_ITERATIONS

_MOST_ROWS_TO_TRIM, _MOST_COLUMNS_TO_TRIM = 500, 10
_TRIMMED_SHARE = 0.3
_IGNORED_WEIGHT = 0.1
_STARTS, _STEPS = 40, 4
_LEVERAGE_ONE = 1 - 1e-9
_SUSPECT_DISTANCE = 0.2  # Cook's


def influence_symptom(trial: Trial) -> Symptom:
    """The effect is Cook's distance and the detail the studentised residual of one row.

    A far-out row that agrees with the others has a large distance by chance, so it must disagree as well.
    """
    leverage, residuals = trial.leverage, trial.scaled
    is_alone = leverage > _LEVERAGE_ONE
    if is_alone.any() and not trial.factors and not len(trial.added):
        row = int(trial.positions[is_alone.argmax()])
        return Symptom(Grade.WARNING, effect=math.inf, severity=1.0, rows=(row,))
    one_minus_h = np.where(is_alone, np.inf, 1 - leverage)
    shares = residuals**2 / one_minus_h  # of the residual sum, which goes with the row
    distances = shares * trial.df * leverage / one_minus_h / max(trial.rank, 1)
    suspects = suspect_rows(distances)
    distances, shares = distances[suspects], shares[suspects]
    sizes = _studentized(shares, trial.df)
    p_values = two_sided_p(sizes, trial.df - 1)
    is_dominant = (distances > 0.5) & (p_values < 0.005)
    is_outlier = (distances > _SUSPECT_DISTANCE) & (p_values * trial.size < 0.01)
    is_surprising = (p_values * trial.size < 0.03) & ((distances > _SUSPECT_DISTANCE) | (sizes > 5))
    large = max(0.5, 12 / trial.size)  # distances grow as rows get fewer, and in a handful one often passes 0.5
    is_notable = (distances > 1) | ((distances > large) & (p_values < 0.03)) | is_surprising
    grades = np.select([is_dominant | is_outlier, is_notable], [Grade.WARNING, Grade.LOOK], Grade.OK)
    worst = np.lexsort((distances, grades))[-1]
    return Symptom(
        Grade(int(grades[worst])),
        p_value=float(p_values[worst]),
        effect=float(distances[worst]),
        severity=float(shares[worst]),
        detail=float(sizes[worst]),
        rows=(int(trial.positions[suspects[worst]]),),
    )


def suspect_rows(distances: Array) -> Array:
    """The rows whose Cook's distances are large enough to look into, and always the row with the largest."""
    return np.union1d(np.flatnonzero(distances > _SUSPECT_DISTANCE), [distances.argmax()])


def _studentized(shares: Array, df: int) -> Array:
    """The absolute studentised residuals of rows that take these shares of the residual sum of squares with them."""
    return np.asarray(np.sqrt(shares * (df - 1) / np.maximum(1 - shares, 1e-16)))


def most_influential(trial: Trial, count: int) -> list[int]:
    """The positions of the rows with the largest Cook's distances, the largest first."""
    one_minus_h = np.where(trial.leverage > _LEVERAGE_ONE, np.inf, 1 - trial.leverage)
    distances = (trial.scaled / one_minus_h) ** 2 * trial.leverage
    largest = np.argpartition(-distances, count - 1)[:count]
    ranked = sorted(largest, key=lambda row: (-distances[row], row))
    return [int(trial.positions[row]) for row in ranked if distances[row] > 0]


def most_outlying(trial: Trial) -> int | None:
    """The position of the row that is furthest from the others' fit, if chance can hardly have put it there."""
    shares = trial.scaled**2 / np.maximum(1 - trial.leverage, 1e-9)
    size = _studentized(shares.max(), trial.df)
    if two_sided_p(size, trial.df - 1) * trial.size >= 0.01:
        return None
    return int(trial.positions[shares.argmax()])


def masked_symptom(trial: Trial) -> Symptom:
    """The effect is Cook's distance of several rows together, and the detail their least studentised residual."""
    rank, size = trial.rank, trial.size
    if trial.factors or not 0 < rank <= _MOST_COLUMNS_TO_TRIM or not 10 + 3 * rank <= size <= _MOST_ROWS_TO_TRIM:
        return Symptom()
    basis, residuals = trial.rows.basis().T, trial.scaled
    is_clean = _trimmed_rows(basis, residuals)
    for _ in range(size):
        # Rows come back until all that are left out lie far from the fit of the others.
        inverse = np.linalg.pinv(basis[is_clean].T @ basis[is_clean])
        shift = inverse @ (residuals[is_clean] @ basis[is_clean])
        errors = residuals - basis @ shift
        df = int(is_clean.sum()) - rank
        variance = max(float(errors[is_clean] @ errors[is_clean]) / df, 1e-20)
        sizes = np.abs(errors) / np.sqrt(variance * (1 + np.sum((basis @ inverse) * basis, axis=1)))
        p_values = two_sided_p(sizes, df)
        returning = ~is_clean & (p_values * size > 0.02)
        if not returning.any():
            break
        is_clean |= returning
    far = np.flatnonzero(~is_clean)
    distance = float(shift @ shift) * trial.df / rank
    if len(far) < 2 or distance < 1 or np.median(p_values[far]) * size > 0.001:
        return Symptom()
    return Symptom(
        Grade.WARNING,
        p_value=float(p_values[far].max()),
        effect=distance,
        severity=1 - variance * df,
        detail=float(sizes[far].min()),
        rows=tuple(trial.positions[far].tolist()),
    )


def bisquare_ignores(trial: Trial, rows: Sequence[int]) -> bool:
    """Whether a bisquare fit, which starts from least squares, gets away from the rows at these positions."""
    if trial.size > _MOST_ROWS_TO_TRIM:
        return False
    model = trial.rows.model
    robust = fit_robust(model.data, model.design, Psi.read("bisquare", None), USUAL_ITERATIONS)
    weights = robust.of_frame(RobustModel.robustness_weights, trial.rows.frame)
    is_ignored = weights[np.isin(trial.positions, rows)] < _IGNORED_WEIGHT
    return bool(robust.converged and not robust.troubles and is_ignored.all())


def _trimmed_rows(basis: Array, residuals: Array) -> Array:
    """Whether each row is among those that fit best together, by Rousseeuw and Van Driessen's concentration steps."""
    size, rank = basis.shape
    kept = size - int(_TRIMMED_SHARE * (size - rank))
    chosen = np.random.default_rng(0).random((_STARTS, size)).argsort(axis=1)[:, : rank + 1]
    for _ in range(_STEPS):
        columns = basis[chosen]
        transposed = columns.transpose(0, 2, 1)
        cross = transposed @ columns + 1e-12 * np.eye(rank)
        shifts = np.linalg.solve(cross, transposed @ residuals[chosen][..., np.newaxis])[..., 0]
        squares = (residuals - shifts @ basis.T) ** 2
        chosen = squares.argsort(axis=1)[:, :kept]
    best = np.take_along_axis(squares, chosen, axis=1).sum(axis=1).argmin()
    return np.isin(np.arange(size), chosen[best])
