"""The fit of other sets of terms on the same rows.

For least squares, one factorisation of all the terms that may come up answers for every submodel, without
the rows. A `glm` has weights that change with the model, so each candidate is a fit of its own.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.coding import CodedTerm
from olsformula.design.data import ModelData
from olsformula.models.capabilities import Refittable
from olsformula.solve.factorisation import Factorisation
from olsformula.solve.rank import echelon
from olsformula.solve.triangle import triangle_of


class Score(NamedTuple):
    rank: int
    deviance: float


class Submodels:
    def __init__(self, model: Refittable, data: ModelData | None = None) -> None:
        self.like = model
        self.data = data or model.data
        self._last = model if self.data is model.data else None

    def expect(self, terms: Iterable[CodedTerm]) -> None:
        """Say which terms will come up."""

    def model(self, terms: Sequence[CodedTerm]) -> Refittable:
        if self._last is None or self._last.design.coded != list(terms):
            self._last = self._refit(terms)
        return self._last

    def _refit(self, terms: Sequence[CodedTerm]) -> Refittable:
        """With the model's own contrasts, which for type III tests are not those of its data."""
        variables = self.like.design.variables if self.data is self.like.data else None
        return (self._last or self.like).refit(self.data, self.data.design(terms, variables))

    def score(self, terms: Sequence[CodedTerm]) -> Score:
        last = self._last
        model = last if last and last.design.coded == list(terms) else self._refit(terms)
        return Score(model.rank, model.deviance)

    def _present_score(self, terms: Sequence[CodedTerm]) -> Score:
        """Its model is kept, for its neighbours to start from."""
        model = self.model(terms)
        return Score(model.rank, model.deviance)

    def in_turn(self, terms: Sequence[CodedTerm]) -> list[Score]:
        """The score of the first term, of the first two, and so on."""
        return [self.score(terms[: count + 1]) for count in range(len(terms))]

    def without_each(self, terms: Sequence[CodedTerm], dropped: Sequence[CodedTerm]) -> list[Score]:
        """The score of the terms, and then that without each of `dropped`."""
        smaller = ([term for term in terms if term != gone] for gone in dropped)
        return [self._present_score(terms), *map(self.score, smaller)]

    def with_each(self, terms: Sequence[CodedTerm], added: Sequence[CodedTerm]) -> list[Score]:
        """The score of the terms, and then that with each of `added`."""
        return [self._present_score(terms), *(self.score([*terms, new]) for new in added)]


class LinearSubmodels(Submodels):
    def __init__(self, model: Refittable, data: ModelData | None = None) -> None:
        super().__init__(model, data)
        self._columns: dict[CodedTerm, range] = {}
        self._factor: Factorisation | None = None
        if self.data is model.data:
            self._pool(model)

    def _pool(self, model: Refittable) -> None:
        self._columns = {term.coded: range(term.span.start, term.span.stop) for term in model.design.terms}
        self._factor, self._pool_rss = model.solution.factor, model.deviance

    def expect(self, terms: Iterable[CodedTerm]) -> None:
        new = [term for term in terms if term not in self._columns]
        if new or self._factor is None:
            self._pool(self.model(sorted([*self._columns, *new], key=lambda coded: len(coded.term))))

    def _select(self, terms: Sequence[CodedTerm]) -> tuple[Factorisation, Array]:
        self.expect(terms)
        assert self._factor
        columns = [0] * self.data.request.formula.intercept + [
            column for term in terms for column in self._columns[term]
        ]
        return self._factor, np.array(columns, dtype=np.intp)

    def _factorise(self, terms: Sequence[CodedTerm]) -> Factorisation:
        pool, columns = self._select(terms)
        return pool if list(terms) == list(self._columns) else pool.of_columns(columns)

    def _scored(self, rank: int, rss: float) -> Score:
        assert self._factor
        if rank == self.data.census.weighted:
            return Score(rank, 0.0)
        return Score(rank, max(0.0, rss - self._factor.rss) + self._pool_rss)  # which may have been refined

    def score(self, terms: Sequence[CodedTerm]) -> Score:
        factor = self._factorise(terms)
        return self._scored(factor.rank, factor.rss)

    def _present_score(self, terms: Sequence[CodedTerm]) -> Score:
        return self.score(terms)

    def without_each(self, terms: Sequence[CodedTerm], dropped: Sequence[CodedTerm]) -> list[Score]:
        factor = self._factorise(terms)
        if factor.rank < factor.width:
            return super().without_each(terms, dropped)
        spans, start = {}, int(self.data.request.formula.intercept)
        for term in terms:
            spans[term] = slice(start, start := start + len(self._columns[term]))
        whole = self._scored(factor.rank, factor.rss)
        losses = zip(dropped, extra_squares(factor, [spans[term] for term in dropped]))
        return [whole, *(Score(whole.rank - len(self._columns[term]), whole.deviance + loss) for term, loss in losses)]

    def with_each(self, terms: Sequence[CodedTerm], added: Sequence[CodedTerm]) -> list[Score]:
        self.expect([*terms, *added])
        factor, (pool, columns) = self._factorise(terms), self._select([*terms, *added])
        candidates = columns[factor.width :]
        left_over = triangle_of(pool.columns_and_response(np.append(columns[factor.kept], candidates)))[
            factor.rank :, factor.rank :
        ]
        scores, start = [self._scored(factor.rank, factor.rss)], 0
        for term in added:
            own = np.arange(start, start := start + len(self._columns[term]))
            _, kept, rss = echelon(triangle_of(left_over[:, np.append(own, -1)]), pool.sizes.select(candidates[own]))
            scores.append(self._scored(factor.rank + len(kept), rss))
        return scores


def extra_squares(factor: Factorisation, spans: Sequence[slice]) -> list[float]:
    """What each span of kept columns adds to the fit after all the others: b' V^-1 b."""
    singly = ((factor.inverse @ factor.effects / factor.unit_errors) ** 2).tolist()

    def jointly(span: slice) -> float:
        along = triangle_of(np.vstack([factor.inverse[span], factor.effects]).T)[:-1, -1]
        return float(along @ along)

    return [singly[span.start] if span.stop - span.start == 1 else jointly(span) for span in spans]
