"""The rows and columns of a model with absorbed factors."""

from __future__ import annotations

import numpy as np

from olsformula.design.data import ModelData, prepare
from olsformula.design.design import Arrangement, Design
from olsformula.design.groupings import with_groupings, without_singletons
from olsformula.design.request import Request, grouping_variable
from olsformula.language.tree import Node
from olsformula.language.values import Dates, Factor, Matrix, has_words, numbers
from olsformula.models.absorbed.scaling import extreme_units
from olsformula.sources.table import Source

_INSPECTED_ROWS = 10_000


def prepare_absorbed(request: Request, source: Source) -> tuple[ModelData, int]:
    """The data with a grouping for each absorbed factor, and the number of singletons that were dropped."""
    return grouped(prepare(request, source))


def grouped(data: ModelData) -> tuple[ModelData, int]:
    """The same, from data that were prepared as for any model."""
    factors = data.request.formula.absorbed
    for factor in factors:
        for variable in factor.factors:
            _require_discrete(variable, data)
        for slope in factor.slopes:
            values = data.sample.values[slope.text]
            if has_words(values) or (isinstance(values, Matrix) and len(values.columns) != 1):
                raise slope.error(
                    f"a varying slope needs one column of numbers, and {slope.text} is not one. "
                    "For the combinations of two factors, write a^b."
                )
            _require_moderate(slope, data)
    data = with_groupings(data, {factor.written.text: factor.factors for factor in factors})
    return without_singletons(data, [factor.written.text for factor in factors if factor.intercept])


def _require_moderate(slope: Node, data: ModelData) -> None:
    """A slope whose squares overflow or vanish would be taken for one that the rows cannot determine."""
    unit = extreme_units(numbers(data.first_rows(_INSPECTED_ROWS).value(slope.text)).ravel())
    if unit != 1:
        raise slope.error(
            f"{slope.text} has values near {unit:.0e}, which is too extreme for a varying slope. Rescale it."
        )


def _require_discrete(variable: Node, data: ModelData) -> None:
    """A measurement after the bar is more likely an instrument than a factor."""
    if grouping_variable(variable) is not variable:
        return
    values = data.sample.values[variable.text]
    if isinstance(values, Factor | Matrix | Dates) or values.dtype.kind != "f":
        return
    first = data.first_rows(_INSPECTED_ROWS)
    if np.any(np.asarray(first.value(variable.text)) % 1 > 0):
        raise variable.error(
            f"{variable.text} has fractional values, so it is not taken for a factor to absorb. If it is an "
            f"instrument, use ivreg. If its values do name groups, write factor({variable.text})."
        )


def slopes_design(data: ModelData, design: Design | None = None) -> Design:
    """The formula's terms, or those of `design`, as dense and uncentred columns from which effects can be subtracted.

    The factors take the place of the intercept, unless they only have slopes.
    """
    formula = data.request.formula
    has_constant = any(factor.intercept for factor in formula.absorbed)
    terms = data.coded(formula.terms) if design is None else design.coded
    variables = data.variables if design is None else design.variables
    plain = Arrangement.plain(len(terms))
    return Design(terms, formula.intercept and not has_constant, variables, plain, data.known_rows)
