"""Generalised linear models with absorbed factors: g(mu) = X b + effects + offset.

The iteration is that of any `glm`. Its estimates, deviance and covariance are those of the model with dummies.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from olsformula.design.data import ModelData, prepare
from olsformula.design.design import Design
from olsformula.design.request import Request
from olsformula.models.absorbed.data import grouped, slopes_design
from olsformula.models.absorbed.projection import Effects
from olsformula.models.absorbed.within import SINGLETONS, Absorption, WithAbsorbed
from olsformula.models.generalized import (
    ReweightedModel,
    centred_start,
    fit_checked,
    model_at,
    require_valid_start,
    warn_of_unfinished_refit,
)
from olsformula.models.glm.absorbing_step import AbsorbingStep
from olsformula.models.glm.families import Family
from olsformula.models.glm.iterate import Iterate
from olsformula.models.glm.perfect_groups import without_perfect_groups
from olsformula.models.glm.proportional_fitting import ProportionalFitting
from olsformula.models.glm.response import checked_totals, response_totals
from olsformula.models.glm.reweighting import Control, Descent, Search
from olsformula.models.glm.starts import deviance_margin, optimum
from olsformula.models.links import LOG
from olsformula.sources.table import Source

_LEAST_PROPORTIONAL_ROWS = 5_000  # on fewer, a start by proportional fitting saves nothing
_TIGHTENING = 100  # of the search's tolerance, for that start
_LOOSENING = 100  # of epsilon, in each repeated search
_LOOSEST_EPSILON = 0.05


@dataclass(frozen=True)
class AbsorbedGeneralizedModel(WithAbsorbed, ReweightedModel):
    default_cluster_type = "HC1"  # as in fixest

    @property
    def current(self) -> Iterate:
        return self.previous.at(self.solution.centred_coefficients, self.absorption.effects)

    @property
    def deviance_without_terms(self) -> float:
        return self.refit(self.data, self.data.design([])).deviance

    def _deviance_of_intercept_and_offset(self) -> float:
        data = self.data
        intercept_only = Design([], intercept=True, variables=data.variables, sample=data.sample, rows=data.known_rows)
        return fit_checked(data, intercept_only, self.family, self.totals, self.control).deviance

    def prepared(self, request: Request, source: Source) -> ModelData:
        return _informative_rows(prepare(request, source), self.family)[0]

    def refit(self, data: ModelData, design: Design) -> AbsorbedGeneralizedModel:
        """On the same rows, the iteration starts from this fit's means."""
        dropped = self.absorption.dropped
        if not data.recipe.groupings:
            data, dropped = _informative_rows(data, self.family)
        search = _search(data, slopes_design(data, design), self.family, self.control)
        start = self.current._replace(other_design=self.design) if data is self.data else None
        model = _model_of(search, start, dropped)
        warn_of_unfinished_refit(search, model)
        return model


def fit_absorbed_generalized(data: ModelData, family: Family, control: Control) -> AbsorbedGeneralizedModel:
    """`data` are prepared as for any model. The response is checked in all rows, before any are dropped."""
    checked_totals(family, data, data.design([]))
    data, dropped = _informative_rows(data, family)
    search = _search(data, slopes_design(data), family, control)
    start = _proportional_start(search) if control.start is None else _given_start(search)
    return _model_of(search, start, dropped)


def _informative_rows(data: ModelData, family: Family) -> tuple[ModelData, Mapping[str, int]]:
    """The data with their groupings, and the numbers of rows that were dropped, by reason."""
    data, singletons = grouped(data)
    data, in_perfect_groups, later_singletons = without_perfect_groups(data, family)
    return data, {SINGLETONS: singletons + later_singletons, "their groups are fitted perfectly": in_perfect_groups}


def _search(data: ModelData, design: Design, family: Family, control: Control) -> Search:
    origin = Iterate(family, response_totals(family, data, design))
    return Search(AbsorbingStep(data, design, origin), origin, control)


def _step_of(search: Search) -> AbsorbingStep:
    assert isinstance(search.least_squares, AbsorbingStep)
    return search.least_squares


def _given_start(search: Search) -> Iterate:
    """The user's coefficients, with the effects that bring the predictor nearest to the family's own start."""
    coefficients = centred_start(search.control.start, search.design)
    _, within = _step_of(search).solve_within(search.origin)
    start = search.origin.at(coefficients, within.model_effects(coefficients))
    require_valid_start(search, start)
    return start


def _proportional_start(search: Search) -> Iterate | None:
    """For many counts in memory under their canonical link, a point near the optimum. None for other models."""
    data, design, family = search.data, search.design, search.origin.family
    factors, rows = _step_of(search).absorber.factors, data.sample.size
    is_log_linear = family.link is LOG and family.is_canonical and not any(factor.slopes for factor in factors)
    if not (data.in_memory and is_log_linear and rows >= _LEAST_PROPORTIONAL_ROWS):
        return None
    with np.errstate(all="ignore"):  # a start without a finite deviance is passed over
        fitting = ProportionalFitting(data, design, family, [factor.grouping for factor in factors])
        rough_deviance = min(rows, search.origin.totals.total)
        fitting.run(tolerance=search.tolerance(rough_deviance) / _TIGHTENING)
    values = [by_level.reshape(1, 1, -1) for by_level in fitting.effects]
    effects = Effects(factors, values, shift=np.zeros(1), total_norms=np.full(1, np.nan))
    return search.origin.at(fitting.coefficients, effects)


def _model_of(search: Search, start: Iterate | None, dropped: Mapping[str, int]) -> AbsorbedGeneralizedModel:
    step = _step_of(search)
    found = _optimum_with_every_column(search, start)
    _, within = step.solve_within(found.previous)
    absorption = Absorption.of(step.absorber, within, found.solution.coefficients, dropped)
    assert found.point.effects is not None
    absorption = replace(absorption, effects=found.point.effects)  # which differ after a shortened step
    return model_at(AbsorbedGeneralizedModel, search, found, absorption=absorption, troubles=absorption.troubles)


def _optimum_with_every_column(search: Search, start: Iterate | None) -> Descent:
    """The weights of separated rows vanish, and a column that only they determine then looks aliased.

    The fit is far worse without it, so the search is repeated, and stops while those rows still have weight.
    """
    while True:
        reached = optimum(search, start)
        found = _without_aliased_coefficients(search, reached)
        epsilon = search.control.epsilon * _LOOSENING
        is_as_good = found.deviance <= reached.deviance + deviance_margin(search, reached)
        if is_as_good or epsilon > _LOOSEST_EPSILON:
            return found
        search = Search(search.least_squares, search.origin, search.control._replace(epsilon=epsilon))


def _without_aliased_coefficients(search: Search, found: Descent) -> Descent:
    """A start may give an aliased column a coefficient, of which shortened steps keep a part. A whole step does not."""
    solution = found.solution
    if not np.delete(solution.centred_coefficients, solution.kept).any():
        return found
    solution, point = search.least_squares.step(found.point)
    deviance = search.deviance_at(point)
    converged = found.converged and deviance <= found.deviance + deviance_margin(search, found)
    return found._replace(solution=solution, previous=found.point, point=point, deviance=deviance, converged=converged)
