"""The fit of other sets of terms on the same rows. Every test and choice of terms gets its submodels here.

In general each submodel is a fit of its own, as for a `glm`, whose weights change with the model.

Least squares needs no refit. Factorise [X y] = QR once, for the columns X of all terms that may come up: the
*pool*. Q is orthonormal, so any columns of R have the cross-products of the same columns of [X y], and R is
tiny. Then, with coefficients b and V = (X'X)^-1:

- any submodel is the factorisation of some columns of R;
- dropping the columns S raises the residual sum of squares by b_S' (V_SS)^-1 b_S;
- adding columns lowers it by the regression of the residuals on what the present columns leave of the new ones.

With one large factor, R is not tiny. The other columns are then taken in the eliminated basis, whose first
coordinates span the factor's dummies. A submodel that has the factor fits those coordinates exactly, and omits them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.coding import CodedTerm
from olsformula.design.data import ModelData
from olsformula.inference.squares_unit import AS_GIVEN, SquaresUnit
from olsformula.models.capabilities import Refittable
from olsformula.solve.factorisation import Factorisation
from olsformula.solve.rank import independent_rows
from olsformula.solve.triangle import triangle_of


class Score(NamedTuple):
    """How large a submodel is, and how well it fits.

    For least squares the deviance is the residual sum of squares, in the `unit` of the submodels.
    """

    rank: int
    deviance: float


class Submodels:
    """Submodels by refitting. `data` may have more variables than the model's own."""

    unit = AS_GIVEN

    def __init__(self, model: Refittable, data: ModelData | None = None) -> None:
        self._original = model
        self.data = data or model.data
        self._current = model if self.data is model.data else None

    def prepare_for(self, terms: Iterable[CodedTerm]) -> None:
        """Do at once whatever work submodels of these terms can share."""

    def move_to(self, terms: Sequence[CodedTerm]) -> Refittable:
        """Fit these terms, and keep that model as the one from which later fits start."""
        self._current = self._fitted(terms)
        return self._current

    def _fitted(self, terms: Sequence[CodedTerm]) -> Refittable:
        if self._current is not None and self._current.design.coded == list(terms):
            return self._current
        # The model's own contrasts, which for type III tests are not those of its data.
        variables = self._original.design.variables if self.data is self._original.data else None
        start = self._current or self._original
        return start.refit(self.data, self.data.design(terms, variables))

    def score(self, terms: Sequence[CodedTerm]) -> Score:
        model = self._fitted(terms)
        return Score(model.rank, model.deviance)

    def in_turn(self, terms: Sequence[CodedTerm]) -> list[Score]:
        """The score of the first term, of the first two, and so on."""
        return [self.score(terms[: count + 1]) for count in range(len(terms))]

    def without_each(self, terms: Sequence[CodedTerm], dropped: Sequence[CodedTerm]) -> list[Score]:
        """The score of the terms, and then that without each of `dropped`."""
        self.move_to(terms)
        return self._scores_without_each(terms, dropped)

    def _scores_without_each(self, terms: Sequence[CodedTerm], dropped: Sequence[CodedTerm]) -> list[Score]:
        scores = [self.score(terms)]
        for gone in dropped:
            scores.append(self.score([term for term in terms if term != gone]))
        return scores

    def with_each(self, terms: Sequence[CodedTerm], added: Sequence[CodedTerm]) -> list[Score]:
        """The score of the terms, and then that with each of `added`."""
        self.move_to(terms)
        return self._scores_with_each(terms, added)

    def _scores_with_each(self, terms: Sequence[CodedTerm], added: Sequence[CodedTerm]) -> list[Score]:
        return [self.score(terms), *(self.score([*terms, new]) for new in added)]


class _Pool:
    """A least-squares fit, from which any submodel of its terms follows."""

    def __init__(self, model: Refittable, unit: SquaresUnit) -> None:
        self.unit = unit
        self.solution = model.solution
        is_full_rank = model.rank == model.design.width
        self.eliminated = model.solution.eliminated if is_full_rank else None
        self.columns = {term.coded: range(term.span.start, term.span.stop) for term in model.design.terms}
        self.has_intercept = model.design.intercept
        self._rss = unit.squared(model.deviance_root)
        self._rows = model.data.census.weighted
        self._latest: tuple[list[CodedTerm], Factorisation] | None = None

    @property
    def factor(self) -> Factorisation:
        return self.solution.factor

    def positions(self, terms: Sequence[CodedTerm]) -> Array:
        """Where the intercept and the columns of these terms lie in the pool."""
        positions = [0] if self.has_intercept else []
        for term in terms:
            positions += self.columns[term]
        return np.array(positions, dtype=np.intp)

    def spans(self, terms: Sequence[CodedTerm], *, start: int) -> list[slice]:
        """Where each term lies, if they stand side by side from the column `start`."""
        spans = []
        for term in terms:
            stop = start + len(self.columns[term])
            spans.append(slice(start, stop))
            start = stop
        return spans

    def factorise(self, terms: Sequence[CodedTerm]) -> Factorisation:
        """The latest is kept, as a search asks for the same terms for their criterion, deletions and additions."""
        terms = list(terms)
        if terms == list(self.columns):
            return self.factor
        if self._latest is None or terms != self._latest[0]:
            self._latest = terms, self.factor.of_columns(self.positions(terms))
        return self._latest[1]

    def score_of(self, terms: Sequence[CodedTerm]) -> Score:
        if self.eliminated is None:
            factor = self.factorise(terms)
            return self.score(factor.rank, factor.residual_norm)
        positions = self.positions(terms)
        return self._with_excess(len(positions), self.unit.squared(self.eliminated.lost_norm(positions)))

    def score(self, rank: int, residual_norm: float) -> Score:
        """The pool's own sum of squares may have been refined beyond its factor's, so only the excess is new."""
        return self._with_excess(rank, self.unit.squared(residual_norm) - self.unit.squared(self.factor.residual_norm))

    def _with_excess(self, rank: int, excess: float) -> Score:
        if rank == self._rows:
            return Score(rank, 0.0)
        return Score(rank, self._rss + max(0.0, excess))


class LinearSubmodels(Submodels):
    """Submodels from one factorisation, which is made anew only when a term comes up that it lacks."""

    def __init__(self, model: Refittable, data: ModelData | None = None, unit: SquaresUnit | None = None) -> None:
        super().__init__(model, data)
        self.unit = unit or SquaresUnit.of(model)
        self._pool = _Pool(model, self.unit) if self.data is model.data else None

    def prepare_for(self, terms: Iterable[CodedTerm]) -> None:
        self._extend_pool(terms)

    def _extend_pool(self, terms: Iterable[CodedTerm]) -> _Pool:
        pooled = self._pool.columns if self._pool else {}
        new = [term for term in terms if term not in pooled]
        if new or self._pool is None:
            by_degree = sorted([*pooled, *new], key=lambda coded: len(coded.term))
            self._pool = _Pool(self.move_to(by_degree), self.unit)
        return self._pool

    def score(self, terms: Sequence[CodedTerm]) -> Score:
        return self._extend_pool(terms).score_of(terms)

    def without_each(self, terms: Sequence[CodedTerm], dropped: Sequence[CodedTerm]) -> list[Score]:
        pool = self._extend_pool(terms)
        if pool.eliminated is not None:
            return self._scores_without_each(terms, dropped)
        factor = pool.factorise(terms)
        if factor.rank < factor.width:  # an aliased column may take the place of a dropped one
            return self._scores_without_each(terms, dropped)
        span_of = dict(zip(terms, pool.spans(terms, start=int(pool.has_intercept))))
        spans = [span_of[term] for term in dropped]
        whole = pool.score(factor.rank, factor.residual_norm)
        scores = [whole]
        for span, squares in zip(spans, extra_squares(factor, spans, self.unit)):
            scores.append(Score(whole.rank - (span.stop - span.start), whole.deviance + squares))
        return scores

    def with_each(self, terms: Sequence[CodedTerm], added: Sequence[CodedTerm]) -> list[Score]:
        pool = self._extend_pool([*terms, *added])
        if pool.eliminated is not None:
            return self._scores_with_each(terms, added)
        factor = pool.factorise(terms)
        positions = pool.positions([*terms, *added])
        present, candidates = positions[factor.kept], positions[factor.width :]
        triangle = triangle_of(pool.factor.columns_and_response(np.append(present, candidates)))
        left_over = triangle[factor.rank :, factor.rank :]  # of the candidates and the response
        scores = [pool.score(factor.rank, factor.residual_norm)]
        for span in pool.spans(added, start=0):
            own_and_response = left_over[:, [*range(span.start, span.stop), -1]]
            sizes = pool.factor.sizes.select(candidates[span])
            _, kept, residual_norm = independent_rows(triangle_of(own_and_response), sizes)
            scores.append(pool.score(factor.rank + len(kept), residual_norm))
        return scores


def extra_squares(factor: Factorisation, spans: Sequence[slice], unit: SquaresUnit) -> list[float]:
    """What each span S of kept columns adds to the fit after all the others: b_S' (V_SS)^-1 b_S."""
    effects = factor.effects / unit.root
    coefficients = factor.inverse @ effects
    singly = ((coefficients / factor.unit_errors) ** 2).tolist()

    def jointly(span: slice) -> float:
        """The squared length of the effects' projection on the rows S of R^-1, which spares inverting V_SS."""
        projection = triangle_of(np.vstack([factor.inverse[span], effects]).T)[:-1, -1]
        return float(projection @ projection)

    return [singly[span.start] if span.stop - span.start == 1 else jointly(span) for span in spans]
