"""Refuse a mixed model whose variances the data cannot tell apart.

The covariance of the rows is linear in the parameters: W^-1 times the residual variance, plus Z (I x E) Z' for each
variance or covariance, where the symmetric E marks its place in Psi. They are identified if these matrices are
linearly independent. With S = Z'WZ in each level of one grouping, the inner products of the weighted matrices are

    <E, F> = sum tr(E S F S),        <E, residual> = sum tr(E S),        <residual, residual> = rows,

so the test needs no rows. The variance of an effect that lies in the span of X is not identified either.
"""

from __future__ import annotations

from itertools import combinations_with_replacement

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.errors import ModelError, counted, listed
from olsformula.language.values import Matrix, numbers
from olsformula.models.linear import LinearModel
from olsformula.models.mixed.design import RandomDesign, RandomTerm
from olsformula.solve.mixed.products import CrossProducts

_NEGLIGIBLE_SHARE = 1e-11  # of a sum of squares, below which it is taken for rounding error
_LEAST_NOISE_SHARE = 1e-13  # of the residual sum of squares of least squares, that the random effects must leave
_LEAST_DEVIATION = 1e-70  # so that the ratio of two variances is a float
_INSPECTED_ROWS = 10_000


def require_residuals(plain: LinearModel) -> None:
    if plain.df_residual < 1 or plain.is_perfect:
        raise ModelError(
            f"the response {plain.formula.response.text} is constant, or the fixed effects fit it exactly, "
            "so there is no variance for lmer to divide between groups and rows"
        )
    if not _LEAST_DEVIATION < plain.sigma < 1 / _LEAST_DEVIATION:
        raise ModelError(
            f"the response {plain.formula.response.text} varies by about {plain.sigma:.0e}, "
            "which is too extreme for its variances to be computed. Rescale it"
        )


def require_moderate_slopes(data: ModelData) -> None:
    for key, node in data.request.random_slopes.items():
        if key in data.recipe.levels:
            continue
        value = data.first_rows(_INSPECTED_ROWS).value(key)
        size = np.abs(value.columns if isinstance(value, Matrix) else numbers(value)).max(initial=0)
        if size and not _LEAST_DEVIATION < size < 1 / _LEAST_DEVIATION:
            raise ModelError(
                f"{node.text} has values near {size:.0e}, which is too extreme for a random slope. Rescale it"
            )


def require_noise(response: str, residual_norm: float, plain_residual_norm: float) -> None:
    """The likelihood has no maximum if the random effects leave nothing of the residuals of least squares."""
    if not residual_norm**2 > _LEAST_NOISE_SHARE * plain_residual_norm**2:
        raise ModelError(
            f"the fixed and random effects fit {response} exactly, as when it is constant within every group, so "
            "there is no residual variance. Keep one row for each group, and use ols"
        )


def require_enough_rows(random: RandomDesign, rows: int) -> None:
    for term in random.terms:
        grouping = random.groupings[term.factor]
        if grouping.size < 2:
            raise ModelError(
                f"{grouping.name} has only one level in the rows used, so its variance cannot be estimated. "
                "Leave out its random effect"
            )
        if grouping.size >= rows:
            raise ModelError(
                f"{grouping.name} has as many levels as there are rows ({rows:,}), so its variance cannot be told "
                "from the residual variance. Leave out its random effect, or use a factor with several rows in a level"
            )
        if grouping.size * term.design.width >= rows:
            raise ModelError(
                f"{grouping.name} has {counted(grouping.size * term.design.width, 'random effect')} for "
                f"{counted(rows, 'row')}, so their variances cannot be told from the residual variance. "
                f"Leave out some of {listed(term.names)}"
            )


def require_identified(random: RandomDesign, products: CrossProducts, rows: int) -> None:
    for factor in range(len(random.groupings)):
        if products.shapes[factor].width > 1:
            _require_distinct_effects(random, factor)
        for term in random.terms_of(factor):
            _require_independent_columns(term, random, products)
            _require_outside_fixed_effects(term, random, products)
        if products.shapes[factor].width > 1:
            _require_separable(random, factor, products.squares[factor], rows)
    for pair in products.tables:
        _require_other_groups(random, pair, products)


def _require_distinct_effects(random: RandomDesign, factor: int) -> None:
    names = random.effect_names(factor)
    if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        group = random.groupings[factor].name
        raise ModelError(
            f"{group} has the random effect {listed(repeated)} twice, and the data cannot divide its variance between "
            f"the two. Give it once: (0 + x | {group}) is a slope without an intercept"
        )


def _require_independent_columns(term: RandomTerm, random: RandomDesign, products: CrossProducts) -> None:
    scale = products.scales[term.factor][term.span, term.span]
    is_aliased = np.abs(scale.diagonal()) <= _NEGLIGIBLE_SHARE * np.abs(scale).max(axis=0)
    if is_aliased.any():
        raise ModelError(
            f"the random effect {term.names[is_aliased.argmax()]} of {random.groupings[term.factor].name} is zero, or "
            "a combination of those before it, in the rows used. Its variance cannot be estimated, so leave it out"
        )


def _require_outside_fixed_effects(term: RandomTerm, random: RandomDesign, products: CrossProducts) -> None:
    """The fixed columns are orthonormal, and the squares of a standard column add up to the number of levels."""
    grouping = random.groupings[term.factor]
    with_fixed = products.sums[term.factor][term.span, :-1]
    shares = np.einsum("ajl,ajl->a", with_fixed, with_fixed) / grouping.size
    if shares.max() > 1 - _NEGLIGIBLE_SHARE:
        raise ModelError(
            f"the fixed effects already give each level of {grouping.name} its own {term.names[shares.argmax()]}, so "
            f"the variance of that random effect cannot be estimated. Make {grouping.name} fixed or random, not both"
        )


def _inner_products(terms: list[RandomTerm], squares: Array, rows: int) -> Array:
    """The matrix of <E, F> above, for the parameters of one grouping's terms and last the residual variance."""
    width = len(squares)
    places = [
        place for term in terms for place in combinations_with_replacement(range(term.span.start, term.span.stop), 2)
    ]
    matrices = np.zeros((len(places), width, width))
    for mark, (first, second) in zip(matrices, places):
        mark[first, second] = mark[second, first] = 1
    marks = matrices.reshape(len(places), -1)  # each E, flattened
    flat = squares.reshape(width * width, -1)
    fourth_moments = (flat @ flat.T).reshape(width, width, width, width).transpose(0, 2, 1, 3)
    inner = np.empty((len(places) + 1, len(places) + 1))
    inner[:-1, :-1] = marks @ fourth_moments.reshape(width * width, -1) @ marks.T
    inner[-1, :-1] = inner[:-1, -1] = marks @ flat.sum(axis=1)
    inner[-1, -1] = rows
    return inner


def _require_separable(random: RandomDesign, factor: int, squares: Array, rows: int) -> None:
    inner = _inner_products(random.terms_of(factor), squares, rows)
    sizes = np.sqrt(np.maximum(inner.diagonal(), _NEGLIGIBLE_SHARE))
    if np.linalg.eigvalsh(inner / np.outer(sizes, sizes))[0] < _NEGLIGIBLE_SHARE:
        group = random.groupings[factor].name
        raise ModelError(
            f"the data cannot tell apart the variances of the random effects of {group}: "
            f"{listed(random.effect_names(factor))}. This happens when a slope is constant within every group, when "
            "a factor has one row for each of its levels in a group, or when one term repeats what another says. "
            + _separable_alternative(random, factor)
        )


def _separable_alternative(random: RandomDesign, factor: int) -> str:
    group = random.groupings[factor].name
    fewer = f"Use fewer, as in (1 | {group})"
    if not any(term.has_factor for term in random.terms_of(factor)):
        return fewer
    return (
        f"{fewer}. The levels of a factor f always get correlated effects, even with '||'. For independent ones, "
        f"write (1 | {group}/f), or give a level its own variance by (0 + as.numeric(f == 'level') | {group})"
    )


def _require_other_groups(random: RandomDesign, pair: tuple[int, int], products: CrossProducts) -> None:
    """Two factors that only differ in their labels may not have the same effect."""
    first, second = (random.groupings[factor] for factor in pair)
    shared = [name for name in random.effect_names(pair[0]) if name in random.effect_names(pair[1])]
    if first.size != second.size or not shared:
        return
    table = products.tables[pair].tocoo()
    is_met = table.data != 0
    meetings = (table.row[is_met] % first.size).astype(np.int64) * first.size + table.col[is_met] % first.size
    if len(np.unique(meetings)) <= first.size:  # so each level meets only one of the other factor's
        raise ModelError(
            f"{first.name} and {second.name} divide the rows into the same groups, so the data cannot divide the "
            f"variance of {listed(shared)} between them. Keep one of the two"
        )
