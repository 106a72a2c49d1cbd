"""The linear mixed model: y = X b + Z u + e, with var(e) = sigma^2 W^-1 and var(u) = sigma^2 Psi.

Least squares comes first. It decides which columns are aliased, and gives an orthonormal basis Q of the others and
residuals r, with

    [X y] = [Q r] T,        T = [R  Q'y]
                                [0   1 ].

One more pass takes the cross-products of Z and [Q r], in which nothing cancels, and `solve.mixed` finds Psi from
them. It also returns the triangle F with F'F = [Q r]' V^-1 [Q r], where V = W^-1 + Z Psi Z'. So F T is the
triangle of the generalised least-squares problem in X and y, from which all inference on b follows.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array, spans
from olsformula.design.absent import AbsentRowsError
from olsformula.design.data import COPY, ModelData, prepare
from olsformula.design.design import Batch, Design
from olsformula.design.frame import ModelFrame
from olsformula.design.groupings import with_groupings
from olsformula.design.request import Request, grouping_variable
from olsformula.errors import ModelError, listed
from olsformula.language.tree import Node
from olsformula.models.capabilities import Refittable, WithRemlOption
from olsformula.models.covariance import Covariance, ModelBased
from olsformula.models.estimates import Estimates
from olsformula.models.linear import LinearModel, fit_linear, sum_of_log_weights
from olsformula.models.mixed.design import RandomDesign, RandomTerm, factors_by_grouping, grouped
from olsformula.models.mixed.identification import (
    require_enough_rows,
    require_identified,
    require_moderate_slopes,
    require_noise,
    require_residuals,
)
from olsformula.models.model import warned
from olsformula.models.satterthwaite import LikelihoodSatterthwaite
from olsformula.solve.mixed.linkage import require_room
from olsformula.solve.mixed.optimum import Optimum, optimum
from olsformula.solve.mixed.products import CrossProducts, Shape
from olsformula.solve.solution import Solution
from olsformula.solve.triangle import column_norms, inverted
from olsformula.sources.table import Source

SINGULAR = (
    "boundary (singular) fit: a variance is zero, or some random effects are perfectly correlated. "
    "The data do not support all of them."
)
NOT_CONVERGED = (
    "The fit did not converge: the search for the variances stopped short of a maximum. Simplify the random effects."
)
_CHUNK_CELLS = 1 << 20


class Reduced(NamedTuple):
    """All that the likelihood needs of the rows.

    Attributes:
        plain: The least-squares fit, which defines Q and r.
        products: The cross-products of Z and [Q r].
        log_weights: The sum of the logarithms of the weights.
    """

    plain: Solution
    products: CrossProducts
    log_weights: float

    def criterion_shift(self, *, restricted: bool) -> float:
        """What turns a criterion of `products` into that of X and y: -log |W|, and under REML log |R'R|."""
        if not restricted:
            return -self.log_weights
        factor = self.plain.factor
        return 2 * float(np.log(np.abs(factor.kept_columns(factor.raw).diagonal())).sum()) - self.log_weights


class _Search(NamedTuple):
    reduced: Reduced
    optimum: Optimum


class PopulationEstimates(Estimates):
    notes_on_averages = ("The random effects are set to zero: these are averages for the population.",)


@dataclass(frozen=True)
class MixedModel(WithRemlOption, Refittable):
    """Its `Estimates` are those of the population. Its fitted values and residuals are conditional on the groups.

    Attributes:
        criterion: Minus twice the log-likelihood, or the restricted one.
        residual_deviation: Sigma.
        relative_covariances: Psi, for each grouping.
        modes: The most likely u given the data: levels by effects, for each grouping.
        search: What the estimates were found from, which a loaded fit lacks.
    """

    random: RandomDesign
    criterion: float
    residual_deviation: float
    relative_covariances: Sequence[Array]
    modes: Sequence[Array]
    search: _Search | None = None

    function_name = "lmer"
    residual_types = ("response", "pearson", "deviance", "working", "scaled")

    @property
    def _search(self) -> _Search:
        if self.search is None:
            raise AbsentRowsError
        return self.search

    @property
    def reduced(self) -> Reduced:
        return self._search.reduced

    @property
    def products(self) -> CrossProducts:
        return self.reduced.products

    @property
    def optimum(self) -> Optimum:
        return self._search.optimum

    @property
    def is_singular(self) -> bool:
        return SINGULAR in self.troubles

    @property
    def sigma(self) -> float:
        return self.residual_deviation

    @property
    def dispersion(self) -> float:
        return self.sigma * self.sigma

    @property
    def dispersion_root(self) -> float:
        return self.sigma

    @property
    def deviance(self) -> float:
        return self.criterion

    @property
    def parameter_count(self) -> int:
        return self.rank + self.random.parameter_count + 1

    @property
    def df_residual(self) -> int:
        """As lme4 counts them. No test uses these."""
        return self.nobs - self.parameter_count

    @property
    def test_df(self) -> float:
        return self.nobs - self.rank

    def log_likelihood(self) -> float:
        return -self.criterion / 2

    def covariance(self) -> Covariance:
        return ModelBased(df=self.test_df, deviation=self.sigma, satterthwaite=self.satterthwaite)

    def estimates(self, covariance: Covariance) -> Estimates:
        return PopulationEstimates(**vars(super().estimates(covariance)))

    @cached_property
    def satterthwaite(self) -> LikelihoodSatterthwaite:
        return LikelihoodSatterthwaite(*self.optimum.satterthwaite())

    @cached_property
    def conditional_variances(self) -> Sequence[Array]:
        """Of u given the data: levels by effects by effects, for each grouping."""
        return self.optimum.conditional_variances()

    def covariance_of(self, term: RandomTerm) -> Array:
        """The covariance matrix of one term's effects."""
        return np.asarray(self.dispersion * self.relative_covariances[term.factor][term.span, term.span])

    def population_predictor(self, batch: Batch) -> Array:
        """X b, with any offset."""
        return super().predictor(batch)

    def predictor(self, batch: Batch) -> Array:
        return np.asarray(self.population_predictor(batch) + self.random.times(batch, self.modes))

    def residuals(self, batch: Batch, kind: str) -> Array:
        if kind == "scaled":
            return super().residuals(batch, "pearson") / self.sigma
        return super().residuals(batch, kind)

    def as_independent(self) -> LinearModel:
        return fit_linear(self.data, self.design)

    def prepared(self, request: Request, source: Source) -> ModelData:
        return grouped(prepare(request, source))

    def refit(self, data: ModelData, design: Design) -> MixedModel:
        return warned(fit_mixed(data, design, restricted=self.restricted))

    def by_maximum_likelihood(self) -> MixedModel:
        """The ML fit of the same model, without a pass over the rows."""
        if not self.restricted:
            return self
        return _most_likely(self.data, self.design, self.random, self.reduced, restricted=False)

    def refit_troubles(self) -> tuple[str, ...]:
        """A maximum on the boundary is still the estimate."""
        return tuple(trouble for trouble in self.troubles if trouble != SINGULAR)

    def dependent_within(self) -> tuple[Node, ...]:
        """The grouping with the fewest levels, if all the others are nested in it."""
        frame = self.data.whole("resampling")
        *inner, outer = self.random.groupings
        outer_codes = outer.kept_codes(frame)
        for grouping in inner:
            codes = grouping.kept_codes(frame)
            enclosing = np.empty(grouping.size, dtype=outer_codes.dtype)
            enclosing[codes] = outer_codes
            if (enclosing[codes] != outer_codes).any():
                raise ModelError(
                    f"{listed([grouping.name, outer.name])} are crossed, so the rows fall into no independent groups "
                    "that could be resampled. Use confint(), or refit responses from simulate()"
                )
        return tuple(map(grouping_variable, factors_by_grouping(self.formula)[outer.name]))

    def refit_resample(self, data: ModelData) -> MixedModel:
        """The copies of a group that was drawn twice have effects of their own."""
        factors = {name: (*own, COPY) for name, own in factors_by_grouping(self.formula).items()}
        return fit_mixed(with_groupings(data, factors), self.design, restricted=self.restricted)


def fit_mixed(data: ModelData, design: Design, *, restricted: bool) -> MixedModel:
    if not data.recipe.groupings:
        data = grouped(data)
    random = RandomDesign.of(data)
    plain = fit_linear(data, design)
    require_residuals(plain)
    require_moderate_slopes(data)
    require_enough_rows(random, plain.nobs)
    shapes = [
        Shape(grouping.size, tuple(term.design.width for term in random.terms_of(factor)))
        for factor, grouping in enumerate(random.groupings)
    ]
    products, log_weights = data.fold(partial(_sums_of_frame, plain.without_rows(), random, shapes), _merged)
    require_room(products, [grouping.name for grouping in random.groupings])
    require_identified(random, products, plain.nobs)
    return _most_likely(data, design, random, Reduced(plain.solution, products, log_weights), restricted=restricted)


_Sums = tuple[CrossProducts, float]


def _sums_of_frame(plain: LinearModel, random: RandomDesign, shapes: list[Shape], frame: ModelFrame) -> _Sums:
    """Each batch gives sums for all the levels, so it has at least as many rows as there are levels."""
    step = max(_CHUNK_CELLS // (plain.design.width + 1), shapes[0].levels)
    offsets = list(plain.data.request.offsets)
    batches = (Batch(plain.design, frame, span, offsets) for span in spans(0, frame.size, step))
    return reduce(_merged, (_sums_of_batch(plain, random, shapes, batch) for batch in batches))


def _sums_of_batch(plain: LinearModel, random: RandomDesign, shapes: list[Shape], batch: Batch) -> _Sums:
    numbers = np.vstack([plain.solution.basis(batch.block), plain.residuals(batch, "response")])
    products = CrossProducts.of(shapes, random.codes(batch), random.effects(batch), numbers, batch.weights)
    return products, sum_of_log_weights(plain, batch)


def _merged(first: _Sums, second: _Sums) -> _Sums:
    return first[0].merge(second[0]), first[1] + second[1]


def _most_likely(
    data: ModelData, design: Design, random: RandomDesign, reduced: Reduced, *, restricted: bool
) -> MixedModel:
    best = optimum(reduced.products, data.census.weighted, restricted=restricted)
    require_noise(data.request.formula.response.text, best.factor[-1, -1], reduced.plain.residual_norm)
    troubles = []
    if not best.converged:
        troubles.append(NOT_CONVERGED)
    if best.is_singular:
        troubles.append(SINGULAR)
    return MixedModel(
        data,
        design,
        _generalised_solution(reduced.plain, best.factor, design),
        random=random,
        restricted=restricted,
        criterion=float(best.criterion) + reduced.criterion_shift(restricted=restricted),
        residual_deviation=float(best.sigma),
        relative_covariances=list(best.relative_covariances),
        modes=list(best.modes),
        search=_Search(reduced, best),
        troubles=tuple(troubles),
    )


def _generalised_solution(plain: Solution, triangle: Array, design: Design) -> Solution:
    """From F T, where `triangle` is F."""
    factor, of_basis = plain.factor, triangle[:-1, :-1]
    raw, centred = of_basis @ factor.raw, of_basis @ factor.centred
    raw[:, -1] += triangle[:-1, -1]
    centred[:, -1] += triangle[:-1, -1]
    inverse = factor.inverse @ inverted(of_basis)
    generalised = replace(
        factor,
        centred=centred,
        raw=raw,
        inverse=inverse,
        unit_errors=column_norms(inverse.T),
        residual_norm=math.fabs(triangle[-1, -1]),
    )
    return Solution.of(generalised, design.layout, design.intercept)
