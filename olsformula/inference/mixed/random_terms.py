"""Likelihood-ratio tests of the random effects, each against the model without it, from the cross-products.

The fixed effects stay the same, so a fit by REML is compared by REML. A variance of zero lies on the boundary, where
the chi-square distribution makes the p-value too large, by a factor of 2 for a single variance.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import scipy

from olsformula.distributions import chi_square_tail
from olsformula.errors import warn
from olsformula.inference.results import Column, Role, Tabulated
from olsformula.inference.selection.neighbours import droppable
from olsformula.language.formula import term_label
from olsformula.models.mixed.design import RandomTerm
from olsformula.models.mixed.model import NOT_CONVERGED, MixedModel
from olsformula.solve.mixed.optimum import optimum
from olsformula.solve.mixed.products import CrossProducts, Shape, congruent, consecutive_slices


def random_deletions(model: MixedModel) -> Tabulated:
    """In the layout of lmerTest's `ranova`."""
    labels, counts, logliks = ["<none>"], [model.parameter_count], [model.loglik]
    for term in _as_written(model):
        for label, span in _deletions(model, term):
            dropped = range(term.span.start + span.start, term.span.start + span.stop)
            criterion = _criterion(model, _without(model.products, term.factor, dropped))
            width = term.design.width
            lost_covariances = math.comb(width + 1, 2) - math.comb(width - len(dropped) + 1, 2)
            labels.append(label)
            counts.append(model.parameter_count - lost_covariances)
            logliks.append(model.loglik - max(criterion - model.optimum.criterion, 0) / 2)
    df = np.array([np.nan, *(counts[0] - count for count in counts[1:])])
    ratios = np.array([np.nan, *(2 * (logliks[0] - loglik) for loglik in logliks[1:])])
    columns = {
        "npar": Column(Role.NUMBER, counts),
        "logLik": Column(Role.CRITERION, logliks),
        "AIC": Column(Role.CRITERION, 2 * np.subtract(counts, logliks)),
        "LRT": Column(Role.LIKELIHOOD_RATIO, ratios),
        "Df": Column(Role.DF, df),
        "Pr(>Chisq)": Column(Role.P_VALUE, chi_square_tail(ratios, df)),
    }
    return Tabulated(rows=labels, columns=columns)


def _as_written(model: MixedModel) -> list[RandomTerm]:
    """The terms in the order of the formula, where the model has the largest grouping first."""
    written = [
        (effect.group_label, list(effect.effects.terms), effect.effects.intercept)
        for effect in model.formula.random_effects
    ]

    def position(term: RandomTerm) -> int:
        group = model.random.groupings[term.factor].name
        own = (group, [coded.term for coded in term.design.coded], term.design.intercept)
        return written.index(own) if own in written else len(written)

    return sorted(model.random.terms, key=position)


def _deletions(model: MixedModel, term: RandomTerm) -> Iterator[tuple[str, slice]]:
    """Each slope that no other contains, or else the intercept, with its columns."""
    design, group = term.design, model.random.groupings[term.factor].name
    if not design.terms:
        yield f"(1 | {group})", slice(0, 1)
        return
    effects = design.labels if design.intercept else ["0", *design.labels]
    outermost = droppable([coded.term for coded in design.coded])
    for each in design.terms:
        if each.coded.term in outermost:
            yield f"{term_label(each.coded.term)} in ({' + '.join(effects)} | {group})", each.span


def _criterion(model: MixedModel, products: CrossProducts) -> float:
    if products.shapes:
        best = optimum(products, model.nobs, restricted=model.restricted)
        if not best.converged:
            warn(NOT_CONVERGED)
        return best.criterion
    # Least squares. The columns of X are orthonormal here, so REML's determinant is 1.
    df = model.nobs - model.rank if model.restricted else model.nobs
    return df * (1 + math.log(2 * math.pi * products.gram[-1, -1] / df))


def _without(products: CrossProducts, factor: int, dropped: range) -> CrossProducts:
    """Without these effects of one factor, and without the factor if it has no others."""
    shapes, scales, changes = {}, {}, {}
    for position, shape in enumerate(products.shapes):
        gone = dropped if position == factor else range(0)
        blocks = [
            [at for at in range(span.start, span.stop) if at not in gone] for span in consecutive_slices(shape.blocks)
        ]
        # Z = (standard Z) U, so the QR decomposition of the remaining columns of U standardises them again.
        parts = [np.linalg.qr(products.scales[position][:, block]) for block in blocks if block]
        if parts:
            shapes[position] = Shape(shape.levels, tuple(len(scale) for _, scale in parts))
            scales[position] = scipy.linalg.block_diag(*(scale for _, scale in parts))
            changes[position] = np.hstack([axes for axes, _ in parts]).T
    at_every_level: dict[int, Any] = {
        position: scipy.sparse.kron(change, scipy.sparse.identity(shapes[position].levels), format="csr")
        for position, change in changes.items()
    }
    tables = {
        (new_j, new_k): scipy.sparse.csr_array(at_every_level[j] @ products.tables[j, k] @ at_every_level[k].T)
        for (new_j, j), (new_k, k) in combinations(enumerate(shapes), 2)
    }
    return CrossProducts(
        shapes=tuple(shapes.values()),
        scales=tuple(scales.values()),
        squares=tuple(congruent(change, products.squares[position]) for position, change in changes.items()),
        sums=tuple(np.tensordot(change, products.sums[position], axes=1) for position, change in changes.items()),
        tables=tables,
        gram=products.gram,
    )
