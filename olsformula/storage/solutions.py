"""The coefficients and their triangular factor.

The factor of the centred columns is stored. That of the raw columns differs from it in few entries, and the inverse
follows from that, so only their departures are stored. Where the fit never formed the factor, as with thousands of
dummies, the eliminated basis or the sparse cross-products take its place.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.design import Design
from olsformula.solve.eliminated_basis import EliminatedBasis
from olsformula.solve.factorisation import Factorisation
from olsformula.solve.problem import Centring
from olsformula.solve.rank import Sizes
from olsformula.solve.solution import Solution
from olsformula.solve.triangle import inverted, skipping_cholesky

_ELIMINATED_FIELDS = (
    "centring",
    "exact_columns",
    "level_norms",
    "level_means",
    "triangle",
    "is_from_rows",
    "is_narrow",
)


def solution_fields(solution: Solution) -> dict[str, Any]:
    fields = {
        "kept": solution.kept,
        "coefficients": solution.coefficients,
        "centred_coefficients": solution.centred_coefficients,
        "unit_errors": solution.unit_errors,
        "residual_norm": solution.residual_norm,
        "explained_norm": solution.explained_norm,
        "fitted_norm": solution.fitted_norm,
        "from_cross_products": solution.from_cross_products,
    }
    put_off = solution.factorisation
    if isinstance(put_off, EliminatedBasis):
        whole = put_off.whole or put_off  # with its aliased columns, which loading takes out again
        return fields | {"eliminated": {name: getattr(whole, name) for name in _ELIMINATED_FIELDS}}
    if isinstance(put_off, partial) and put_off.func is _factor_of_cross_products:  # only a loaded fit has this form
        cross, centring, exact_columns = put_off.args
        return fields | {"cross_products": [scipy.sparse.csr_array(cross), centring, list(exact_columns)]}
    return fields | {"factor": _factor_fields(solution.factor)}


def restored_solution(fields: dict[str, Any], design: Design) -> Solution:
    kept = fields["kept"]
    sizes = len(fields["coefficients"]), len(fields["centred_coefficients"]), len(fields["unit_errors"])
    if sizes != (design.width, design.width, len(kept)) or not np.isin(kept, range(design.width)).all():
        raise ValueError("the coefficients do not match the design")
    factorisation: Any
    if "factor" in fields:
        factorisation = _restored_factor(fields["factor"], design.width)
    elif "eliminated" in fields:
        aliased = np.delete(np.arange(design.width), kept).tolist()
        factorisation = _restored_basis(fields["eliminated"], design).without(aliased)
    else:
        factorisation = partial(_factor_of_cross_products, *fields["cross_products"])
    return Solution(
        kept=kept,
        coefficients=fields["coefficients"],
        centred_coefficients=fields["centred_coefficients"],
        unit_errors=fields["unit_errors"],
        residual_norm=float(fields["residual_norm"]),
        explained_norm=float(fields["explained_norm"]),
        fitted_norm=float(fields["fitted_norm"]),
        layout=design.layout,
        factorisation=factorisation,
        from_cross_products=fields["from_cross_products"],
    )


def _factor_of_cross_products(cross: Any, centring: Centring, exact_columns: Sequence[int]) -> Factorisation:
    return Factorisation.of(skipping_cholesky(cross.toarray()), centring, exact_columns)


def _restored_basis(fields: dict[str, Any], design: Design) -> EliminatedBasis:
    basis = EliminatedBasis(layout=design.layout, **fields)
    levels, others = len(design.layout.diagonal), len(basis.others) + 1
    shapes = basis.level_norms.shape, basis.level_means.shape, basis.triangle.shape
    if shapes != ((levels,), (levels, others), (others, others)):
        raise ValueError("the factor does not match the design")
    return basis


def _factor_fields(factor: Factorisation) -> dict[str, Any]:
    return {
        "kept": factor.kept,
        "centred": factor.centred,
        "raw": _departures(factor.raw, factor.centred),
        "inverse": _departures(factor.inverse, inverted(factor.raw[:, factor.kept])),
        "unit_errors": factor.unit_errors,
        "kept_norms": np.array(factor.norms),
        "residual_norm": factor.residual_norm,
        "norms": factor.sizes.norms,
        "floors": factor.sizes.floors,
    }


def _restored_factor(fields: dict[str, Any], width: int) -> Factorisation:
    kept, centred = fields["kept"], fields["centred"]
    if centred.shape != (len(kept), width + 1):
        raise ValueError("the factor does not match the design")
    raw = _with_departures(centred.copy(), *fields["raw"])
    return Factorisation(
        kept=kept,
        centred=centred,
        raw=raw,
        inverse=_with_departures(inverted(raw[:, kept]), *fields["inverse"]),
        unit_errors=fields["unit_errors"],
        norms=fields["kept_norms"].tolist(),
        residual_norm=float(fields["residual_norm"]),
        measure=partial(Sizes, fields["norms"], fields["floors"]),
    )


def _departures(matrix: Array, expected: Array) -> list[Array]:
    """The positions, counted row by row, at which the matrix is not as expected, and its values there."""
    positions = np.flatnonzero(matrix != expected)
    return [positions, matrix.flat[positions]]


def _with_departures(expected: Array, positions: Array, values: Array) -> Array:
    expected.flat[positions] = values
    return expected
