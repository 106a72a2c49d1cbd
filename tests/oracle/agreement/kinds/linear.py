"""Least squares: `ols` beside `lm`."""

from tests.oracle.cases import fitted
from tests.oracle.random_models import random_case as random_case

MODELS = 4000


def listed_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference, if one does."""
    if "+Separation:" in found or "+The fit did not converge" in found:
        return "separation is named"
    if "add1" in probe.py or "step('~" in probe.py:
        fit = fitted(case)
        if not fit._model.design.intercept or any(term.in_full for term in fit._model.design.coded):
            return "R recodes the present terms while adding"
        if not set(fit._model.design.labels) <= set(fit.update(". ~ . + x2 + whole + o")._model.design.labels):
            return "R recodes the present terms while adding"
        if set(fit._model.formula.variables) - fit._model.formula.used:
            return "R brings back rows while adding"
    if probe.py in ("fit.dfbetas()", "fit.rstudent()") and fitted(case).df_residual() < 2:
        return "no variance is left without the row"
    return None
