"""The choice of terms beside absorbed factors, whose degrees of freedom every submodel counts."""

from __future__ import annotations

from collections.abc import Sequence

from olsformula.design.coding import CodedTerm
from olsformula.design.data import ModelData
from olsformula.inference.selection.neighbours import LeastSquaresNeighbours
from olsformula.inference.selection.submodels import LinearSubmodels, Score, Submodels
from olsformula.inference.squares_unit import SquaresUnit
from olsformula.models.capabilities import Refittable
from olsformula.models.linear import LinearModel


class AbsorbedSubmodels(Submodels):
    def __init__(self, model: Refittable, data: ModelData | None = None) -> None:
        super().__init__(model, data)
        self.unit = SquaresUnit.of(model)

    def score(self, terms: Sequence[CodedTerm]) -> Score:
        model = self._fitted(terms)
        return Score(model.rank + model.absorbed_df, self.unit.squared(model.deviance_root))

    def without_each(self, terms: Sequence[CodedTerm], dropped: Sequence[CodedTerm]) -> list[Score]:
        model = self.move_to(terms)
        if model.rank < model.design.width:  # a column that was absorbed together with a dropped one comes back
            return self._scores_without_each(terms, dropped)
        scores = LinearSubmodels(model, unit=self.unit).without_each(terms, dropped)
        return [Score(score.rank + model.absorbed_df, score.deviance) for score in scores]


class AbsorbedNeighbours(LeastSquaresNeighbours):
    def __init__(self, model: LinearModel, data: ModelData, penalty: float) -> None:
        super().__init__(model, data, penalty)
        self.submodels = AbsorbedSubmodels(model, data)
