"""Both stages of two-stage least squares, from one triangular factor.

With P the weighted projection on the instruments Z, the estimate b minimises |P (y - X b)|. So it is least squares
on PX, whose cross-products are also the bread of every covariance. The residuals are y - X b, with X itself.

Let J hold the columns of Z and X, and let Q be an orthonormal basis of [J y]. Every vector above lies in the span
of Q. So one pass finds the short matrix Q'[J y], and all else is done with these *coordinates* in place of the rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Design
from olsformula.errors import ModelError, counted, listed
from olsformula.models.instrumental.columns import Designs, centring_with_response
from olsformula.solve.factorisation import Factorisation
from olsformula.solve.solution import Solution
from olsformula.solve.triangle import back_substituted, column_norms, norm, triangle_of

# A part of a column that is smaller than this, beside the whole, counts as none. It is R's tolerance for aliasing.
NEGLIGIBLE_SHARE = 1e-7


@dataclass(frozen=True)
class Stages:
    """Both stages, in coordinates.

    Attributes:
        designs: Of X, Z and J.
        joint: Least squares of y on J, whose basis is Q.
        centre: What was subtracted from y to centre it.
        regressors: The coordinates of the centred [X y].
        uncentred: The coordinates of X.
        instrument_basis: Orthonormal coordinates that span Z.
        endogenous: The columns of X that are neither aliased nor in the span of Z.
        excluded: The labels of the columns of Z that are not regressors.
        second: Least squares of y on PX, but with the norm of y - X b as that of its residuals.
        residuals: The coordinates of y - X b.
        total_norm: That of y, about its mean if X has an intercept.
    """

    designs: Designs
    joint: Solution
    centre: float
    regressors: Array
    uncentred: Array
    instrument_basis: Array
    endogenous: Array
    excluded: list[str]
    second: Solution
    residuals: Array
    total_norm: float

    @property
    def exogenous(self) -> Array:
        return np.setdiff1d(self.second.kept, self.endogenous)

    def projected(self, coordinates: Array) -> Array:
        """P v."""
        return np.asarray(self.instrument_basis @ (self.instrument_basis.T @ coordinates))

    def joint_coefficients(self, coordinates: Array) -> Array:
        """The combinations of J's centred columns that have these coordinates, apart from the last, which is y's."""
        factor = self.joint.factor
        return factor.padded(back_substituted(factor.kept_columns(factor.centred), coordinates[:-1]))

    def changed_by_projection(self) -> Array:
        """The columns in which the centred X and PX differ: the endogenous ones, and those centred by them."""
        return np.union1d(self.endogenous, self.centred_by_endogenous())

    def centred_by_endogenous(self) -> Array:
        entries, endogenous = self.designs.regressors.centring.entries, set(self.endogenous.tolist())
        return np.array([column for base, column, _ in entries if base in endogenous], dtype=np.intp)


def solve_stages(designs: Designs, joint: Solution, centre: float) -> Stages:
    """`joint` is least squares of y, centred at `centre`, on J."""
    design = designs.regressors
    coordinates = np.zeros((len(joint.kept) + 1, designs.joint.width + 1))
    coordinates[:-1] = joint.factor.centred
    coordinates[-1, -1] = joint.residual_norm
    regressors = coordinates @ designs.selection(design, centre)
    instruments = coordinates @ designs.selection(designs.instruments, centre)

    ordinary = Solution.of(_factorised(regressors, design, centre), design.layout, design.intercept)
    kept_instruments = _factorised(instruments, designs.instruments, centre).kept
    basis = np.linalg.qr(instruments[:, kept_instruments])[0]
    factor = _factorised(basis.T @ regressors, design, centre)

    columns = regressors[:, :-1]
    uncentred = columns + columns @ design.centring.sparse(design.width)
    is_outside = _is_outside_span(basis, uncentred, column_norms(columns))
    own_positions, instrument_positions = designs.positions(design), designs.positions(designs.instruments)
    is_endogenous = is_outside & ~np.isin(own_positions, instrument_positions)
    endogenous = ordinary.kept[is_endogenous[ordinary.kept]]
    excluded = list(compress(designs.instruments.names, ~np.isin(instrument_positions, own_positions)))
    if not _is_identified(ordinary.factor, factor):
        exogenous_count = len(ordinary.kept) - len(endogenous)
        usable = len(kept_instruments) - exogenous_count
        raise _too_few_instruments([design.names[column] for column in endogenous], excluded, usable)

    # The coefficients of the centred y are used, since a large mean would cancel in the residuals.
    coefficients = back_substituted(factor.kept_columns(factor.centred), factor.centred[:, -1])
    residuals = regressors[:, -1] - regressors[:, factor.kept] @ coefficients
    return Stages(
        designs=designs,
        joint=replace(joint, factorisation=joint.factor),  # the basis of the coordinates, and no other
        centre=centre,
        regressors=regressors,
        uncentred=uncentred,
        instrument_basis=basis,
        endogenous=endogenous,
        excluded=excluded,
        second=Solution.of(replace(factor, residual_norm=norm(residuals)), design.layout, design.intercept),
        residuals=residuals,
        total_norm=float(np.hypot(ordinary.explained_norm, ordinary.residual_norm)),
    )


def _factorised(coordinates: Array, design: Design, centre: float) -> Factorisation:
    return Factorisation.of(triangle_of(coordinates), centring_with_response(design, centre), design.powers)


def _is_outside_span(basis: Array, columns: Array, spreads: Array) -> Array:
    """Whether an orthonormal basis leaves more of each column than a negligible share of its spread."""
    unexplained = column_norms(columns - basis @ (basis.T @ columns))
    return np.asarray(unexplained > NEGLIGIBLE_SHARE * spreads)


def _is_identified(ordinary: Factorisation, projected: Factorisation) -> bool:
    """Whether the projection keeps a share of what each regressor adds to those before it."""
    if not np.array_equal(ordinary.kept, projected.kept):
        return False
    before, after = (np.abs(each.kept_columns(each.centred).diagonal()) for each in (ordinary, projected))
    return bool((after > NEGLIGIBLE_SHARE * before).all())


def _too_few_instruments(endogenous: list[str], excluded: list[str], usable: int) -> ModelError:
    needs = f"too few instruments for {counted(len(endogenous), 'endogenous regressor')} ({listed(endogenous)})"
    if not excluded:
        cause = "every instrument is also a regressor"
    elif len(excluded) < len(endogenous):
        cause = f"the formula gives only {counted(len(excluded), 'excluded instrument')} ({listed(excluded)})"
    elif usable < len(endogenous):
        cause = (
            f"the excluded instruments ({listed(excluded)}) count as {usable}, "
            "since they repeat each other or what the model already holds"
        )
    else:
        cause = f"some combination of the regressors is unrelated to the excluded instruments ({listed(excluded)})"
    return ModelError(
        f"{needs}: {cause}. Each needs an instrument of its own. "
        "An exogenous x stands on both sides of the bar, as in y ~ d + x | z + x"
    )
