"""`model_matrix`: a design without a fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from olsformula.design.data import prepare
from olsformula.design.matrix import matrix_of_data
from olsformula.design.request import DesignRequest
from olsformula.fit.arguments import Caller, data_name, with_options
from olsformula.language.formula import FormulaLike, read_formula
from olsformula.sources.opening import open_source
from olsformula.sources.table import Table, column_names


def model_matrix(
    formula: FormulaLike,
    data: Any = None,
    *,
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The design matrix of a formula, which may be one-sided, as R's `model.matrix` gives it.

    A row that lacks any variable, the response included, is left out, and the others keep their labels. Unlike in
    a fit, a category that does not occur keeps its column. The arguments are those of `ols`. To code new rows with
    the same knots and levels, use a fit's `model_matrix(newdata)`.

    Examples:
        >>> from olsformula import model_matrix
        >>> model_matrix("~ g + x", {"g": ["a", "b", "c"], "x": [1, 2, 4]})
           (Intercept)   gb   gc    x
        0          1.0  0.0  0.0  1.0
        1          1.0  1.0  0.0  2.0
        2          1.0  0.0  1.0  4.0
    """
    caller = Caller()
    source = Table(0) if data is None else open_source(data)
    parsed = read_formula(formula, column_names(source), needs_response=False)
    request = DesignRequest(parsed, data_name=data_name(data, caller))
    rows = prepare(*with_options(request, source, caller, {"contrasts": contrasts, "env": env}))
    return matrix_of_data(rows, rows.design())
