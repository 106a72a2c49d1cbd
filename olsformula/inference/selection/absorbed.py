"""The choice of terms beside absorbed factors, whose degrees of freedom every submodel counts."""

from __future__ import annotations

from collections.abc import Sequence

from olsformula.design.coding import CodedTerm
from olsformula.design.data import ModelData
from olsformula.inference.selection.neighbours import LeastSquaresNeighbours
from olsformula.inference.selection.submodels import Score, Submodels
from olsformula.models.linear import LinearModel


class AbsorbedSubmodels(Submodels):
    def score(self, terms: Sequence[CodedTerm]) -> Score:
        model = self._fitted(terms)
        return Score(model.rank + model.absorbed_df, model.deviance)


class AbsorbedNeighbours(LeastSquaresNeighbours):
    def __init__(self, model: LinearModel, data: ModelData, penalty: float) -> None:
        super().__init__(model, data, penalty)
        self.submodels = AbsorbedSubmodels(model, data)
