"""The row that moves the estimates most, among those that also disagree with the others.

With Pearson residual r, deviance residual d and leverage h, leaving a row out lowers the deviance by about
d^2 + h r^2 / (1 - h) (Williams, 1987). Over the dispersion of the other rows, that is its squared studentised residual.
"""

from __future__ import annotations

import numpy as np

from olsformula.distributions import two_sided_p
from olsformula.inference.diagnostics.check.outliers import suspect_rows
from olsformula.inference.diagnostics.check.symptom import Grade, Symptom
from olsformula.inference.diagnostics.working.rows import WorkingRows


def influential_row(rows: WorkingRows, least_variance: float = 0.0) -> tuple[Symptom, int]:
    """The effect is Cook's distance and the detail the studentised residual of one row, whose position comes too.

    `least_variance` is that of a residual, for a family that fixes it. A larger one that the rows show takes its
    place, so that overdispersion does not make outliers of them all.
    """
    model = rows.model
    leverage = np.where(rows.leverage < 1 - 1e-6, rows.leverage, 0.0)  # such a row has no residual to judge
    squares = rows.residuals**2 / (1 - leverage)
    total = float(rows.residuals @ rows.residuals)
    variance = max(total / model.df_residual, least_variance)
    coefficients = max(model.rank + model.absorbed_df, 1)  # with none, no row has leverage
    distances = squares * leverage / ((1 - leverage) * coefficients * variance)
    suspects = suspect_rows(distances)

    is_suspect = np.zeros(rows.size, dtype=bool)
    is_suspect[suspects] = True
    deviances = WorkingRows(model, rows.frame.only(is_suspect)).of_rows(lambda _, own: model.residuals(own, "deviance"))
    drops = (deviances / model.dispersion_root) ** 2 + (leverage * squares)[suspects]
    others = np.maximum((total - squares[suspects]) / (model.df_residual - 1), max(least_variance, 1e-12))
    sizes = np.sqrt(drops / others)
    p_values = two_sided_p(sizes, model.df_residual - 1)

    distances = distances[suspects]
    is_dominant = (distances > 0.5) & (p_values < 0.002)
    is_outlier = (distances > 0.2) & (p_values * rows.size < 0.005)
    grades = np.select([is_dominant | is_outlier, distances > 1], [Grade.WARNING, Grade.LOOK], Grade.OK)
    grade = Grade(int(grades.max()))
    worst = np.where(grades == grade, distances, 0).argmax()
    symptom = Symptom(grade, float(p_values[worst]), float(distances[worst]), detail=float(sizes[worst]))
    return symptom, int(suspects[worst])
