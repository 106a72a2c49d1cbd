"""The projection of columns on a model's absorbed factors. The mathematics is in solve/absorption."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from olsformula.arrays import Array, add_each, product_of_columns
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.design.frame import ModelFrame
from olsformula.design.groupings import Grouping
from olsformula.design.request import WEIGHTS
from olsformula.language.values import numbers as as_numbers
from olsformula.models.absorbed.distant_slopes import SlopeAlone
from olsformula.solve import policy
from olsformula.solve.absorption.equations import Equations, FactorEffects
from olsformula.solve.absorption.rank import components, rank_of
from olsformula.solve.absorption.sums import FactorRows, Gram, Shape
from olsformula.solve.absorption.tally import Tally, Totals
from olsformula.solve.absorption.whitening import Whitening
from olsformula.threads import side_by_side

# A batch's numbers, as columns by rows, and its weights. Neither is changed.
ColumnsOf: TypeAlias = Callable[[Batch], tuple[Array, Array | None]]

_PILOT_ROWS = 1000


@dataclass(frozen=True)
class FactorTerms:
    """How to read one absorbed factor from a batch. `slopes` are the keys of its variables in the frame."""

    grouping: Grouping
    intercept: bool
    slopes: tuple[str, ...] = ()
    centres: Array | None = None  # slopes by levels: what is subtracted from the variables, to keep their digits

    @property
    def shape(self) -> Shape:
        return Shape(self.grouping.size, self.intercept, len(self.slopes))

    def rows(self, batch: Batch) -> FactorRows:
        codes = self.grouping.codes(batch)
        slopes = [as_numbers(batch.value(key)) for key in self.slopes]
        if self.centres is not None:
            slopes = [values - centres[codes] for values, centres in zip(slopes, self.centres)]
        return FactorRows(codes, [None, *slopes] if self.intercept else slopes)


@dataclass(frozen=True)
class Effects:
    """The effects of each level on some columns. They hold no rows.

    `values` are columns by terms by levels for each factor, on centred slopes, and leave out each column's `shift`.
    `total_norms` are the weighted norms of each column about its mean, and NaN after arithmetic.
    """

    factors: Sequence[FactorTerms]
    values: Sequence[Array]
    shift: Array
    total_norms: Array
    converged: bool = True

    def __post_init__(self) -> None:
        # A level's effects lie side by side, so that a row finds them all in one line of the cache.
        object.__setattr__(self, "values", [np.asfortranarray(values) for values in self.values])

    def subtract_from(self, numbers: Array, batch: Batch) -> None:
        numbers -= self.shift[:, None]
        self.subtract_levels_from(numbers, batch)

    def subtract_levels_from(self, numbers: Array, batch: Batch) -> None:
        """All but the shift."""
        for factor, values in zip(self.factors, self.values):
            codes, terms = factor.rows(batch)
            of_rows = values.T.take(codes, axis=0).T
            for position, term in enumerate(terms):
                numbers -= product_of_columns(of_rows[:, position], term)
            if codes.min(initial=0) < 0:
                numbers[:, codes < 0] = np.nan

    def fitted(self, batch: Batch) -> Array:
        """Columns by rows, with NaN for a level that was not seen."""
        negated = np.zeros((len(self.shift), batch.size))
        self.subtract_from(negated, batch)
        return np.asarray(np.negative(negated, out=negated))

    @property
    def by_factor(self) -> list[Array]:
        """Levels by terms by columns, on the slopes' own variables. It is one solution among many."""
        arrays = [values.copy(order="F") for values in self.values]
        for factor, values in zip(self.factors, arrays):
            if factor.centres is not None:
                values[:, 0] -= np.einsum("csl,sl->cl", values[:, 1:], factor.centres)
        with_intercept = [values for factor, values in zip(self.factors, arrays) if factor.intercept]
        if with_intercept:
            with_intercept[0][:, 0] += self.shift[:, None]
        return [values.T for values in arrays]

    def combined(self, vector: Array) -> Effects:
        """The effects on one linear combination of the columns."""
        values = [np.einsum("c,ctl->tl", vector, values)[None] for values in self.values]
        return self._derived(values, np.array([vector @ self.shift]))

    def __add__(self, other: Effects) -> Effects:
        total = self._derived(add_each(tuple(self.values), tuple(other.values)), self.shift + other.shift)
        return replace(total, converged=self.converged and other.converged)

    def __sub__(self, other: Effects) -> Effects:
        return self + other * -1.0

    def __mul__(self, scale: float) -> Effects:
        return self._derived([scale * values for values in self.values], scale * self.shift)

    __rmul__ = __mul__

    def _derived(self, values: Sequence[Array], shift: Array) -> Effects:
        return replace(self, values=values, shift=shift, total_norms=np.full(len(shift), np.nan))


class Projected(NamedTuple):
    effects: Effects
    # The weighted cross-products of the columns less their effects. None if it takes a pass to get their digits.
    within_products: Array | None = None


@dataclass(frozen=True)
class _Pass:
    """What a fold needs to count a frame's rows. It holds none itself, so it can be sent to where they are."""

    design: Design
    offsets: Sequence[str]
    factors: Sequence[FactorTerms]
    rows: int

    def _tally(self, frame: ModelFrame, columns_of: ColumnsOf, *, columns: int, with_gram: bool) -> Tally:
        shapes, rules = [factor.shape for factor in self.factors], policy.current

        def of_share(share: list[slice]) -> Tally:
            tally = Tally(shapes, rows=self.rows, columns=columns, with_gram=with_gram)
            if frame.size == self.rows:  # no batch need wait for other blocks
                tally.totals()
            for span in share:
                batch = Batch(self.design, frame, span, self.offsets)
                tally.add([factor.rows(batch) for factor in self.factors], *columns_of(batch))
            return tally

        block_rows = rules.absorbed_rows(self.design.width + 1)
        sums = math.prod(shape.unknowns for shape in shapes) * (columns + 1)  # at most
        shares = rules.shares(frame.size, block_rows, columns=columns + len(shapes), sums=sums)
        return reduce(Tally.merge, side_by_side(of_share, shares if frame.size else [[]]))

    def gram(self, frame: ModelFrame, *, weighted: bool) -> Tally:
        """D'WD if it is `weighted`, and otherwise D'D of the rows that have weight."""

        def no_columns(batch: Batch) -> tuple[Array, Array | None]:
            weights = batch.weights
            if weights is not None and not weighted:
                weights = np.sign(weights, dtype=float)
            return np.empty((0, batch.size)), weights

        return self._tally(frame, no_columns, columns=0, with_gram=True)

    def sums(self, columns_of: ColumnsOf, less: Effects, frame: ModelFrame, *, with_gram: bool) -> Tally:
        """The sums of the columns, `less` some effects."""

        def what_is_left(batch: Batch) -> tuple[Array, Array | None]:
            numbers, weights = columns_of(batch)
            numbers = numbers - less.shift[:, None]
            less.subtract_levels_from(numbers, batch)
            return numbers, weights

        return self._tally(frame, what_is_left, columns=len(less.shift), with_gram=with_gram)


class Absorber:
    """Projects columns on the absorbed factors of `data`, whose groupings are named by the factors' text."""

    def __init__(self, data: ModelData, design: Design) -> None:
        self.data = data
        absorbed = data.request.formula.absorbed
        self.names = [factor.written.text for factor in absorbed]
        plain = [
            FactorTerms(data.recipe.groupings[name], factor.intercept, tuple(slope.text for slope in factor.slopes))
            for name, factor in zip(self.names, absorbed)
        ]
        self._pass = _Pass(design, list(data.request.offsets), plain, data.census.kept)
        self.factors = [self._centred(factor) for factor in plain]
        self._pass = replace(self._pass, factors=self.factors)
        self._ranks: dict[tuple[int, ...], int] = {}
        self._counted_pattern: Gram | None = None
        self._is_connected: bool | None = None  # under the first weights that were projected with
        self._refuse_distant_slopes()

    def __getstate__(self) -> dict[str, Any]:
        """The tables are as large as the data, and can be counted again."""
        return vars(self) | {"_counted_pattern": None}

    def _fold(self, step: Callable[[ModelFrame], Tally]) -> Totals:
        return self.data.fold(step, Tally.merge).totals()

    def _centred(self, factor: FactorTerms) -> FactorTerms:
        if not (factor.intercept and factor.slopes):
            return factor
        [blocks] = self._fold(partial(replace(self._pass, factors=[factor]).gram, weighted=True)).gram.blocks
        weights, totals = blocks[0, 0], blocks[1:, 0]
        return replace(factor, centres=totals / np.where(weights > 0, weights, 1.0))

    def _pattern_of(self, *factors: FactorTerms) -> Gram:
        return self._fold(partial(replace(self._pass, factors=factors).gram, weighted=False)).gram

    def _refuse_distant_slopes(self) -> None:
        factors = list(zip(self.data.request.formula.absorbed, self.factors))
        if len(factors) == 1 and len(self.factors[0].slopes) <= 1:
            return
        with_intercepts = [(factor, terms) for factor, terms in factors if factor.intercept]
        distant: list[SlopeAlone] = []
        for factor, terms in factors:
            if factor.intercept:
                continue
            centred = self._centred(replace(terms, intercept=True))
            [blocks] = self._pattern_of(centred).blocks
            for slope in SlopeAlone.each_of(factor, blocks, np.asarray(centred.centres)):
                if not slope.is_distant_in_a_level:
                    continue
                for other, other_terms in with_intercepts:
                    pair = (FactorTerms(each.grouping, intercept=True) for each in (terms, other_terms))
                    if slope.is_distant_in_any(components(self._pattern_of(*pair))[0]):
                        raise slope.error(other)
                if slope.is_distant:
                    distant.append(slope)
        for slope in distant:
            if slope.variable.text != distant[0].variable.text:
                raise slope.error(distant[0].factor)

    @property
    def _pattern(self) -> Gram:
        if self._counted_pattern is None:
            self._counted_pattern = self._pattern_of(*self.factors)
        return self._counted_pattern

    @cached_property
    def identified(self) -> list[Array | None]:
        """For each factor with slopes, terms by levels: whether the level's rows tell the term from those before."""
        return [
            Whitening(self._pattern.blocks[position]).identified if factor.slopes else None
            for position, factor in enumerate(self.factors)
        ]

    @property
    def rank(self) -> int:
        """The degrees of freedom that the factors take."""
        return self.rank_without(())

    @cached_property
    def components(self) -> list[Array]:
        """For each factor, the connected component of each level, numbered from 0."""
        if self._is_connected:
            return [np.zeros(factor.shape.levels, dtype=np.intp) for factor in self.factors]
        return components(self._pattern)

    def null_effects(self) -> Effects | None:
        """Effects that cancel in every fitted row, if the factors are redundant in ways that `components` miss."""
        has_slopes = any(factor.slopes for factor in self.factors)
        if len(self.factors) == 1 or (len(self.factors) == 2 and not has_slopes):
            return None
        identified = sum(int(Whitening(blocks).identified.sum()) for blocks in self._pattern.blocks)
        further_intercepts = max(sum(factor.intercept for factor in self.factors) - 1, 0)
        component_count = 1 + max(int(each.max()) for each in self.components)
        if self.rank >= identified - further_intercepts * component_count:
            return None
        values = Equations(self._pattern).null_effects(self.data.census.weighted)
        return None if values is None else Effects(self.factors, values, np.zeros(1), np.full(1, np.nan))

    def rank_without(self, names: Collection[str]) -> int:
        """The rank of the other factors, which is 0 if there are none."""
        factors = tuple(position for position, name in enumerate(self.names) if name not in names)
        if factors not in self._ranks:
            self._ranks[factors] = rank_of(self._pattern, factors)
        return self._ranks[factors]

    def project(self, columns_of: ColumnsOf, start: Effects | None = None) -> Projected:
        """The effects that fit each column best. `columns_of` may be called more than once for a row.

        `start` is a guess, such as the effects under the previous weights. It saves steps.
        """
        shift, is_weighted = self._pilot(columns_of)
        has_unit_weights = not is_weighted and WEIGHTS not in self.data.sample.values
        known = self._counted_pattern if has_unit_weights else None
        shift_alone = Effects((), (), shift, total_norms=np.full(len(shift), np.nan))
        sums, counted = self._fold(partial(self._pass.sums, columns_of, shift_alone, with_gram=known is None))
        gram = known or counted
        if has_unit_weights:
            self._counted_pattern = gram
        if self._is_connected is None:
            self._learn_if_connected(gram)
        equations = Equations(gram, self.identified)
        solution = equations.solve(sums, start.values if start else None)
        effects = Effects(self.factors, solution.by_factor, shift, np.sqrt(sums.squares_about_mean), solution.converged)
        if _has_lost_digits(solution):
            left = self._fold(partial(self._pass.sums, columns_of, effects, with_gram=False)).sums
            correction = equations.solve(left)
            values = add_each(tuple(effects.values), tuple(correction.by_factor))
            effects = replace(effects, values=values, converged=correction.converged)
            return Projected(effects)
        within = solution.within_products
        is_accurate = within.diagonal() > policy.current.subtracted_within_share * solution.cancelled_squares
        return Projected(effects, within if is_accurate.all() else None)

    def _learn_if_connected(self, gram: Gram) -> None:
        """If weighted rows connect two plain factors, neither the rank nor the components need more work."""
        self._is_connected = False
        if len(self.factors) != 2 or any(factor.slopes for factor in self.factors):
            return
        most = sum(factor.shape.levels for factor in self.factors) - 1
        if rank_of(gram, (0, 1)) == most:
            self._is_connected = True
            self._ranks[0, 1] = most

    def _pilot(self, columns_of: ColumnsOf) -> tuple[Array, bool]:
        """From the first rows: a shift that keeps the digits of each column, and whether there are weights."""
        sample = self.data.sample
        batch = Batch(self._pass.design, sample, slice(0, min(sample.size, _PILOT_ROWS)), self._pass.offsets)
        numbers, weights = columns_of(batch)
        counting = numbers if weights is None else numbers[:, weights > 0]
        shift = np.zeros(len(numbers))
        if counting.size and any(factor.intercept for factor in self.factors):
            shift = np.sort(counting)[:, counting.shape[1] // 2].astype(float)
        return shift, weights is not None


def _has_lost_digits(solution: FactorEffects) -> bool:
    """Whether the factors leave so little of some column, beside its sums and its effects, that rounding matters."""
    least_squares_left = policy.current.refined_within_share * solution.cancelled_squares
    return bool((solution.within_products.diagonal() < least_squares_left).any())
