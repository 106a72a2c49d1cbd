"""Sums of squares of types 2 and 3 where absorbed factors take the place of the intercept."""

from olsformula.inference.hypotheses.squares import with_residual_row
from olsformula.inference.hypotheses.terms import marginal_changes
from olsformula.inference.results import Tabulated
from olsformula.inference.selection.absorbed import AbsorbedSubmodels
from olsformula.models.capabilities import Refittable


def marginal_squares_within(model: Refittable, test_type: int, test: str) -> Tabulated:
    """Each submodel keeps the factors, which get no row."""
    submodels = AbsorbedSubmodels(model)
    df, sums = marginal_changes(model.design, submodels, test_type)
    return with_residual_row(model, model.design.labels, df=df, sums=sums, test=test, unit=submodels.unit)
