"""The sequential sums of squares of one stratum. A model without Error() is a single stratum."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import INTERCEPT, Design
from olsformula.models.model import Model
from olsformula.solve.triangle import column_norms, norm

WITHIN = "Within"
# A column with less than this share of its norm in a stratum has only rounding error there.
NEGLIGIBLE_SHARE = 1e-7


@dataclass(frozen=True, eq=False)
class Stratum:
    """It holds no rows.

    Attributes:
        name: The term of Error() that gives it, or "Within".
        terms: Those that have degrees of freedom here, with the intercept if it has.
        df: Of each term.
        norms: The root of each term's sum of squares, after those before it. The sum itself may overflow.
        columns: How many of the design's columns vary here, aliased or not.
        is_orthogonal: Whether the columns that are not aliased are orthogonal here.
    """

    name: str
    terms: list[str]
    df: Array
    norms: Array
    residual_df: int
    residual_norm: float
    columns: int
    is_orthogonal: bool

    @property
    def rank(self) -> int:
        return int(self.df.sum())

    @property
    def sigma(self) -> float:
        return self.residual_norm / math.sqrt(self.residual_df) if self.residual_df else math.nan


def only_stratum(model: Model) -> Stratum:
    factor = model.solution.factor
    return _stratum(
        WITHIN,
        model.design,
        kept=factor.kept,
        triangle=factor.kept_columns(factor.raw),
        effects=factor.effects,
        residual_df=model.df_residual,
        residual_norm=model.deviance_root,
        columns=model.design.width,
    )


def projected_stratum(name: str, model: Model, triangle: Array, df: int) -> Stratum:
    """From the triangular factor of the centred columns and the least-squares residuals, in this stratum."""
    centred, residuals = triangle[:, :-1], triangle[:, -1]
    floors = NEGLIGIBLE_SHARE * model.solution.factor.centred_norms
    varies = column_norms(centred) > floors
    response = residuals + centred[:, varies] @ model.solution.centred_coefficients[varies]
    kept, basis = independent_columns(centred, floors)
    effects = basis.T @ response
    without_noise = triangle * np.append(varies, False)  # the columns that vary here, and zeros for the rest
    raw = model.design.centring.undone(without_noise)[:, :-1]
    return _stratum(
        name,
        model.design,
        kept=kept,
        triangle=basis.T @ raw[:, kept],
        effects=effects,
        residual_df=df - len(kept),
        residual_norm=norm(residuals - basis @ (basis.T @ residuals)),
        columns=int((column_norms(raw) > floors).sum()),
    )


def independent_columns(matrix: Array, floors: Array) -> tuple[Array, Array]:
    """The positions of the columns that add more than their floor to those before, and an orthonormal basis of them."""
    axes = np.empty((matrix.shape[1], matrix.shape[0]))
    kept: list[int] = []
    for position, column in enumerate(matrix.T):
        earlier = axes[: len(kept)]
        for _ in range(2):  # Gram and Schmidt's step is accurate when it is repeated
            column = column - earlier @ column @ earlier
        if (length := norm(column)) > floors[position]:
            axes[len(kept)] = column / length
            kept.append(position)
    return np.array(kept, dtype=np.intp), axes[: len(kept)].T


def _stratum(
    name: str,
    design: Design,
    *,
    kept: Array,
    triangle: Array,
    effects: Array,
    residual_df: int,
    residual_norm: float,
    columns: int,
) -> Stratum:
    spans = {INTERCEPT: slice(0, int(design.intercept))}
    spans |= {label: term.span for label, term in zip(design.labels, design.terms)}
    by_term = {label: effects[(span.start <= kept) & (kept < span.stop)] for label, span in spans.items()}
    by_term = {label: own for label, own in by_term.items() if len(own)}
    above_diagonal = np.abs(np.triu(triangle, 1)).sum()
    return Stratum(
        name=name,
        terms=list(by_term),
        df=np.array([len(own) for own in by_term.values()], dtype=float),
        norms=np.array([norm(own) for own in by_term.values()], dtype=float),
        residual_df=residual_df,
        residual_norm=residual_norm if residual_df else 0.0,
        columns=columns,
        is_orthogonal=bool(above_diagonal <= NEGLIGIBLE_SHARE * np.abs(triangle.diagonal()).sum()),
    )
