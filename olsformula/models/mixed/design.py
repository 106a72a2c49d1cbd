"""Z, the design of the random effects. It is held as each row's level and its values of the effects' columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.coding import code_terms
from olsformula.design.data import ModelData
from olsformula.design.design import Arrangement, Batch, Design
from olsformula.design.groupings import Grouping, with_groupings
from olsformula.design.request import grouping_variable
from olsformula.language.formula import Formula
from olsformula.language.random_effects import RandomEffect
from olsformula.language.tree import Node


class RandomTerm(NamedTuple):
    """The effects of one bar, which may be correlated with each other and with no others.

    Attributes:
        label: The name of its grouping, numbered as in g, g.1, g.2 where several terms share one.
        factor: The position of that grouping in the `RandomDesign`.
        span: Its columns among those of the grouping.
        design: Builds those columns.
        has_factor: Whether some of them code a factor.
    """

    label: str
    factor: int
    span: slice
    design: Design
    has_factor: bool

    @property
    def names(self) -> list[str]:
        return self.design.names


@dataclass(frozen=True)
class RandomDesign:
    """The groupings and the terms are in lme4's order: those with the most levels first."""

    groupings: tuple[Grouping, ...]
    terms: tuple[RandomTerm, ...]

    @staticmethod
    def of(data: ModelData) -> RandomDesign:
        """It needs no rows, only data that are `grouped`."""
        formula = data.request.formula
        written = [
            (effect, data.recipe.groupings[name]) for effect, name in zip(formula.random_effects, _names(formula))
        ]
        sizes = [grouping.size for _, grouping in written]
        if sizes != sorted(sizes, reverse=True):  # lme4 then also reverses terms with equally many levels
            written = sorted(written, key=lambda pair: pair[1].size)[::-1]
        groupings = tuple(dict.fromkeys(grouping for _, grouping in written))
        terms = []
        widths = [0] * len(groupings)
        earlier: Counter[str] = Counter()
        for effect, grouping in written:
            design, factor = _design_of(effect, data), groupings.index(grouping)
            label = f"{grouping.name}.{earlier[grouping.name]}" if earlier[grouping.name] else grouping.name
            span = slice(widths[factor], widths[factor] + design.width)
            has_factor = any(key in data.recipe.levels for key in effect.effects.variables)
            terms.append(RandomTerm(label, factor, span, design, has_factor))
            widths[factor] += design.width
            earlier[grouping.name] += 1
        return RandomDesign(groupings, tuple(terms))

    def terms_of(self, factor: int) -> list[RandomTerm]:
        return [term for term in self.terms if term.factor == factor]

    def effect_names(self, factor: int) -> list[str]:
        return [name for term in self.terms_of(factor) for name in term.names]

    @property
    def parameter_count(self) -> int:
        """The variances and covariances, without the residual variance."""
        return sum(term.design.width * (term.design.width + 1) // 2 for term in self.terms)

    def codes(self, batch: Batch) -> list[Array]:
        """For each grouping, the level of each row."""
        return [grouping.codes(batch) for grouping in self.groupings]

    def effects(self, batch: Batch) -> list[Array]:
        """For each grouping, its effects' columns by rows."""
        columns: list[list[Array]] = [[] for _ in self.groupings]
        for term in self.terms:
            columns[term.factor].append(term.design.block(batch.frame.values, batch.rows, batch.size).numbers[:-1])
        return [own[0] if len(own) == 1 else np.vstack(own) for own in columns]

    def times(self, batch: Batch, values: Sequence[Array]) -> Array:
        """Z u, where `values` holds u as levels by effects for each grouping."""
        total = np.zeros(batch.size)
        for codes, effects, own in zip(self.codes(batch), self.effects(batch), values):
            total += np.einsum("jm,mj->m", effects, own[codes])
        return total


def _names(formula: Formula) -> list[str]:
    """The grouping of each random effect. Two spellings of one, as a:b and b:a are, get the first's name."""
    first_names: dict[frozenset[str], str] = {}
    names = []
    for effect in formula.random_effects:
        variables = frozenset(grouping_variable(node).text for node in effect.factors)
        names.append(first_names.setdefault(variables, effect.group_label))
    return names


def factors_by_grouping(formula: Formula) -> dict[str, tuple[Node, ...]]:
    factors: dict[str, tuple[Node, ...]] = {}
    for name, effect in zip(_names(formula), formula.random_effects):
        factors.setdefault(name, effect.factors)
    return factors


def grouped(data: ModelData) -> ModelData:
    """The data with a grouping for the right side of each bar."""
    formula = data.request.formula
    if not formula.random_effects:
        raise formula.tree.error("lmer needs a random effect, as in y ~ x + (1 | g). Without one, use ols.")
    return with_groupings(data, factors_by_grouping(formula))


def _design_of(effect: RandomEffect, data: ModelData) -> Design:
    """Dense columns that are not centred, since a variance belongs to the origin that the user chose."""
    side = effect.effects
    terms = code_terms(side.terms, side.intercept, data.recipe.levels.__contains__)
    plain = Arrangement.plain(len(terms))
    variables = {
        key: variable._replace(contrast=variable.own_contrast) if variable.own_contrast else variable
        for key, variable in data.variables.items()
    }
    return Design(terms, side.intercept, variables, plain, rows=None)
