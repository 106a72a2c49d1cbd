"""Tests of several responses at once: the multivariate analysis of variance.

E holds the residuals' sums of squares and products, on v degrees of freedom, and H those of a hypothesis, on q.
With p responses, H E^-1 has s = min(p, q) roots l that are not zero, and each statistic is a function of them:

    Pillai  sum l / (1 + l)        Wilks  product 1 / (1 + l)        Hotelling-Lawley  sum l        Roy  max l

E = T'T for the residuals' triangle T, and H = G'G for some combinations G of the effects Q'Y. So the roots are the
squared singular values of G T^-1, in which the responses' units cancel. The F approximations are those in Rencher
and Christensen, Methods of Multivariate Analysis, chapter 6. Roy's is an upper bound.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import INTERCEPT
from olsformula.distributions import f_tail
from olsformula.errors import ModelError, counted, listed
from olsformula.inference.hypotheses.comparison import squares_changes
from olsformula.inference.hypotheses.terms import kept_spans, left_out_terms, lone_large_factor, with_sum_contrasts
from olsformula.inference.results import RESIDUALS, Column, Columns, Role, Tabulated
from olsformula.models.model import Model
from olsformula.models.multivariate import fit_on_design, joint_effects, residual_triangle
from olsformula.solve.triangle import back_substituted, column_norms, inverted, triangle_of

Responses: TypeAlias = Mapping[str, Model]

_COLLINEAR_SHARE = 1e-7  # of a response's residuals, which must be left after the responses before it
_ROUNDING_SHARE = 1e-15  # of the fitted values, which is noise in the residuals
_NAMED_SHARE = 1e-5  # from which a response is named as part of a combination


class Approximation(NamedTuple):
    """A statistic, and the F that stands for it."""

    statistic: float
    f_value: float
    numerator_df: float
    denominator_df: float


def _pillai(roots: Array, p: int, q: int, v: int) -> Approximation:
    trace, remainder = np.sum(roots / (1 + roots)), np.sum(1 / (1 + roots))
    s = len(roots)
    denominator_df = s * (v - p + s)
    return Approximation(trace, trace / remainder * denominator_df / (p * q), p * q, denominator_df)


def _wilks(roots: Array, p: int, q: int, v: int) -> Approximation:
    """With Rao's F."""
    minus_log = np.log1p(roots).sum()
    power = math.sqrt((p**2 * q**2 - 4) / (p**2 + q**2 - 5)) if p**2 + q**2 > 5 else 1.0
    denominator_df = (v - (p - q + 1) / 2) * power - (p * q - 2) / 2
    f_value = np.expm1(minus_log / power) * denominator_df / (p * q)
    return Approximation(np.exp(-minus_log), f_value, p * q, denominator_df)


def _hotelling_lawley(roots: Array, p: int, q: int, v: int) -> Approximation:
    trace, s = roots.sum(), len(roots)
    denominator_df = s * (v - p - 1) + 2
    f_value = trace / s * denominator_df / (p * q) if denominator_df > 0 else math.nan
    return Approximation(trace, f_value, p * q, denominator_df)


def _roy(roots: Array, p: int, q: int, v: int) -> Approximation:
    largest, numerator_df = roots.max(), max(p, q)
    denominator_df = v - numerator_df + q
    return Approximation(largest, largest * denominator_df / numerator_df, numerator_df, denominator_df)


STATISTICS: dict[str, Callable[[Array, int, int, int], Approximation]] = {
    "Pillai": _pillai,
    "Wilks": _wilks,
    "Hotelling-Lawley": _hotelling_lawley,
    "Roy": _roy,
}
_UNTESTED = Approximation(math.nan, math.nan, math.nan, math.nan)


def sequential_tests(responses: Responses, test: str) -> Tabulated:
    """Each term after those before it, the intercept first. A term that is aliased whole has no row."""
    models = list(responses.values())
    first = models[0]
    effects = _whitened_effects(responses, models)
    spans = {INTERCEPT: slice(0, int(first.design.intercept)), **dict(zip(first.design.labels, kept_spans(first)))}
    hypotheses = {label: effects[span] for label, span in spans.items() if span.stop > span.start}
    tests = [_tested(hypothesis, test, first.df_residual) for hypothesis in hypotheses.values()]
    df = Column(Role.DF, [*map(len, hypotheses.values()), first.df_residual])
    columns = {"Df": df, **_test_columns([*tests, _UNTESTED], name=test)}
    return Tabulated(rows=[*hypotheses, RESIDUALS], columns=columns, residual_row=RESIDUALS)


def marginal_tests(responses: Responses, test_type: int, test: str) -> Tabulated:
    """Types 2 and 3. The latter tests the intercept too."""
    models = list(responses.values())
    if test_type == 2:
        hypotheses = _after_terms_not_containing(models[0], _whitened_effects(responses, models))
    else:
        recoded = with_sum_contrasts(models[0])
        if recoded is not models[0]:
            models = [*fit_on_design([model.data for model in models], recoded.design)]
        hypotheses = _after_all_terms(models[0], _whitened_effects(responses, models))
    tests = [_tested(hypothesis, test, models[0].df_residual) for hypothesis in hypotheses.values()]
    df = Column(Role.DF, [len(hypothesis) for hypothesis in hypotheses.values()])
    return Tabulated(rows=list(hypotheses), columns={"Df": df, **_test_columns(tests, name="test stat")})


def _after_terms_not_containing(model: Model, effects: Array) -> dict[str, Array]:
    """G for each term: its effects when it comes last, in the model without the terms that contain it."""
    design, factor = model.design, model.solution.factor
    positions = np.arange(design.width)
    hypotheses = {}
    for label, term, containing in zip(design.labels, design.terms, left_out_terms(design, 2)):
        is_before = np.ones(design.width, dtype=bool)
        for other in [term, *(design.terms[position] for position in containing)]:
            is_before[other.span] = False
        columns = np.append(positions[is_before], positions[term.span])
        kept = columns[factor.of_columns(columns).kept]
        triangle = triangle_of(np.hstack([factor.raw[:, kept], effects]))
        hypotheses[label] = triangle[is_before[kept].sum() : len(kept), len(kept) :]
    return hypotheses


def _after_all_terms(model: Model, effects: Array) -> dict[str, Array]:
    """G for each term, with no aliased column. L B = 0 says that the effects are orthogonal to the rows of L R^-1."""
    design, inverse = model.design, model.solution.factor.inverse
    restrictions = {INTERCEPT: _intercept_row(model)} if design.intercept else {}
    restrictions |= {label: inverse[term.span] for label, term in zip(design.labels, design.terms)}
    return {label: np.linalg.qr(rows.T)[0].T @ effects for label, rows in restrictions.items()}


def _intercept_row(model: Model) -> Array:
    """L R^-1 for the intercept under sum contrasts. A large factor kept its dummies, so its levels are averaged."""
    inverse, basis = model.solution.factor.inverse, model.solution.eliminated
    if basis is None or not lone_large_factor(model):
        return inverse[:1]
    return np.asarray(inverse[:1] + inverse[basis.span].sum(axis=0) / (basis.level_count + 1))


def nested_tests(fits: Sequence[Responses], test: str) -> Tabulated:
    """Each fit against the one before it, with the E of the largest. H is the difference of their own E."""
    models = [list(responses.values()) for responses in fits]
    univariate = squares_changes([each[0] for each in models], "none")
    residual_df = [each[0].df_residual for each in models]
    largest = int(np.argmin(residual_df))
    _require_enough_rows(fits[largest])
    triangles = [residual_triangle(each) for each in models]
    whitener = _whitener(fits[largest], triangles[largest])
    whitened = [triangle @ whitener for triangle in triangles]
    errors = [triangle.T @ triangle for triangle in whitened]
    df = np.diff(residual_df)
    p = len(whitener)
    tests = [_UNTESTED]
    for change, (before, after) in zip(df.tolist(), pairwise(errors)):
        if change == 0 or univariate.not_nested:
            tests.append(_UNTESTED)
            continue
        q = abs(change)
        roots = np.linalg.eigvalsh(np.sign(change) * (after - before))[-min(p, q) :]
        tests.append(STATISTICS[test](np.maximum(roots, 0), p, q, residual_df[largest]))
    columns = {
        "Res.Df": Column(Role.RESIDUAL_DF, residual_df),
        "Df": Column(Role.DF, np.append(np.nan, df)),
        "Gen.var.": Column(Role.NUMBER, list(map(_generalised_variance, triangles, residual_df))),
    }
    return univariate._replace(columns=columns | _test_columns(tests, name=test))


def _generalised_variance(triangle: Array, df: int) -> float:
    """The p-th root of the determinant of E / v."""
    with np.errstate(over="ignore", divide="ignore"):
        return float(np.exp(2 * np.log(np.abs(triangle.diagonal())).mean()) / df)


def _tested(hypothesis: Array, test: str, residual_df: int) -> Approximation:
    """`hypothesis` is G T^-1."""
    q, p = hypothesis.shape
    if not q:
        return _UNTESTED
    return STATISTICS[test](np.linalg.svd(hypothesis, compute_uv=False) ** 2, p, q, residual_df)


def _test_columns(tests: Sequence[Approximation], *, name: str) -> Columns:
    statistics, f_values, numerator_df, denominator_df = np.array(tests, dtype=float).reshape(-1, 4).T
    return {
        name: Column(Role.NUMBER, statistics),
        "approx F": Column(Role.NUMBER, f_values),
        "num Df": Column(Role.DF, numerator_df),
        "den Df": Column(Role.RESIDUAL_DF, denominator_df),
        "Pr(>F)": Column(Role.P_VALUE, f_tail(f_values, numerator_df, denominator_df)),
    }


def _whitened_effects(responses: Responses, models: Sequence[Model]) -> Array:
    """Q'Y T^-1, where `models` are those of the responses, in any coding."""
    _require_enough_rows(responses)
    whitener = _whitener(responses, residual_triangle(models))
    return np.asarray(joint_effects(models) @ whitener)


def _require_enough_rows(responses: Responses) -> None:
    df = next(iter(responses.values())).df_residual
    if df < len(responses):
        raise ModelError(
            f"a multivariate test of {len(responses):,} responses ({listed(responses)}) needs as many residual "
            f"degrees of freedom, but the fit has {counted(df, 'degree')} of freedom. Use fewer responses or terms"
        )


def _whitener(responses: Responses, triangle: Array) -> Array:
    """T^-1. A response whose residuals follow from those before it makes E singular, and is refused."""
    names, norms = list(responses), column_norms(triangle)
    if exact := [name for name, norm in zip(names, norms) if not norm or responses[name].is_perfect]:
        raise ModelError(f"the terms fit {listed(exact)} exactly, so no multivariate test exists. Drop it from cbind")
    scaled = triangle / norms
    noise = _ROUNDING_SHARE * np.array([model.solution.fitted_norm for model in responses.values()]) / norms
    for position in range(1, len(names)):
        multiples = np.abs(back_substituted(scaled[:position, :position], scaled[:position, position]))
        floor = max(_COLLINEAR_SHARE, noise[position] + multiples @ noise[:position])
        if abs(scaled[position, position]) < floor:
            others = [name for name, multiple in zip(names, multiples) if multiple > _NAMED_SHARE]
            raise ModelError(
                f"the responses are collinear: given the terms, {names[position]!r} is a linear combination of "
                f"{listed(others)}, so no multivariate test exists. Drop one of them from cbind"
            )
    return np.asarray(inverted(scaled) / norms[:, np.newaxis])
