"""The models one term away from a formula, with their criteria and tests.

The criterion is -2 log-likelihood + k p, for p coefficients and a penalty k: 2 gives AIC. For normal errors
of unknown variance, -2 log-likelihood is n log(RSS / n) and a constant. For other families it is the deviance
over the dispersion, and a constant.

A term moves only if marginality allows: it stays while an interaction contains it, and enters after its parts.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar, cast

import numpy as np

from olsformula.arrays import Array
from olsformula.design.coding import CodedTerm
from olsformula.design.data import ModelData
from olsformula.distributions import chi_square_tail, f_tail
from olsformula.errors import ModelError, listed
from olsformula.inference.results import Column, Columns, Role
from olsformula.inference.selection.submodels import LinearSubmodels, Score, Submodels
from olsformula.inference.squares_unit import AS_GIVEN, SquaresUnit
from olsformula.language.formula import Term, term_label
from olsformula.models.generalized import GeneralizedModel
from olsformula.models.linear import LinearModel

M = TypeVar("M", LinearModel, GeneralizedModel)


def droppable(terms: Sequence[Term], lower: Iterable[Term] = ()) -> list[Term]:
    """The terms that no other contains, but for those of the `lower` scope."""
    fixed = set(map(frozenset, lower))
    interactions = [frozenset(term) for term in terms if len(term) > 1]

    def is_free(variables: frozenset[str]) -> bool:
        return variables not in fixed and not any(variables < other for other in interactions)

    return [term for term in terms if is_free(frozenset(term))]


def addable(terms: Sequence[Term], upper: Sequence[Term]) -> list[Term]:
    """The terms of `upper` that are absent, and contain no other that is."""
    present = set(map(frozenset, terms))
    lowest: dict[frozenset[str], Term] = {}
    for term in upper:  # which come in order of degree
        own = frozenset(term)
        if own not in present and (len(own) == 1 or not any(other < own for other in lowest)):
            lowest[own] = term
    return list(lowest.values())


def require_within(terms: Iterable[Term], others: Iterable[Term], complaint: str) -> None:
    """Refuse, with the `complaint`, any of `terms` that is not among `others`."""
    allowed = set(map(frozenset, others))
    if outside := [term_label(term) for term in terms if frozenset(term) not in allowed]:
        raise ModelError(f"{complaint}: {listed(outside)}")


class _Changes(NamedTuple):
    """The present model and then each neighbour. The first `df` and `change` are NaN."""

    ranks: Array
    deviances: Array
    direction: int  # 1 for additions, -1 for deletions

    @property
    def df(self) -> Array:
        return np.append(np.nan, self.direction * (self.ranks[1:] - self.ranks[0]))

    @property
    def change(self) -> Array:
        return np.where(self.df == 0, 0.0, self.fall_in(self.deviances))

    def fall_in(self, values: Array) -> Array:
        """How far the values fall from the smaller model of each pair to the larger."""
        return np.append(np.nan, np.maximum(self.direction * (values[0] - values[1:]), 0))

    def f_columns(self, rows: int) -> Columns:
        """F tests against the residual mean square of the larger model of each pair."""
        larger = slice(None) if self.direction > 0 else slice(1)
        df = self.df
        residual_df = rows - self.ranks[larger]
        residual_mean_square = self.deviances[larger] / residual_df
        statistics = np.where(df > 0, self.change / df / residual_mean_square, np.nan)
        return {
            "F value": Column(Role.STATISTIC, statistics),
            "Pr(>F)": Column(Role.P_VALUE, f_tail(statistics, df, residual_df)),
        }


class Neighbours(ABC, Generic[M]):
    """`data` has every variable that may come up, and `penalty` is the criterion's price of a parameter."""

    submodels: Submodels

    def __init__(self, model: M, data: ModelData, penalty: float) -> None:
        self.model: M = model
        self.data = data
        self.penalty = penalty
        self._position = {variable: position for position, variable in enumerate(data.request.formula.variables)}

    @abstractmethod
    def criterion(self, terms: Sequence[Term]) -> tuple[int, float]:
        """R's equivalent degrees of freedom, and the AIC that `step` prints. Both count rows of weight zero."""

    @abstractmethod
    def _columns(self, terms: Sequence[Term], changes: _Changes, test: str) -> Columns: ...

    def coded(self, terms: Sequence[Term]) -> list[CodedTerm]:
        """Coded as in a formula of these terms, but named in the order of the data's own variables."""
        by_degree = sorted(terms, key=len)
        coded = dict(zip(by_degree, self.data.coded(by_degree)))
        return [self._in_data_order(coded[term]) for term in terms]

    def _in_data_order(self, coded: CodedTerm) -> CodedTerm:
        if len(coded.term) == 1:
            return coded
        return coded._replace(term=tuple(sorted(coded.term, key=self._position.__getitem__)))

    def deletions(self, terms: Sequence[Term], dropped: Sequence[Term], test: str) -> Columns:
        coded = self.coded(terms)
        by_variables = {frozenset(each.term): each for each in coded}
        scores = self.submodels.without_each(coded, [by_variables[frozenset(term)] for term in dropped])
        return self._table(terms, scores, test, direction=-1)

    def additions(self, terms: Sequence[Term], added: Sequence[Term], test: str) -> Columns:
        """Each new term is coded as if it alone were added."""
        new = []
        for term in added:
            has_factor = any(variable in self.data.recipe.levels for variable in term)
            beside: Sequence[Term] = terms if has_factor else []  # only a factor's coding depends on the other terms
            new.append(self.coded([*beside, term])[-1])
        return self._table(terms, self.submodels.with_each(self.coded(terms), new), test, direction=1)

    def _table(self, terms: Sequence[Term], scores: list[Score], test: str, *, direction: int) -> Columns:
        ranks, deviances = np.array(scores).T
        with np.errstate(all="ignore"):
            return self._columns(terms, _Changes(ranks, deviances, direction), test)


def _normal_minus_two_loglik(sums_of_squares: Array | float, rows: int, unit: SquaresUnit = AS_GIVEN) -> Array:
    """Minus twice the log-likelihood of normal errors, less a constant."""
    with np.errstate(divide="ignore"):
        return np.asarray(rows * (np.log(sums_of_squares / rows) + unit.log))


class LeastSquaresNeighbours(Neighbours[LinearModel]):
    def __init__(self, model: LinearModel, data: ModelData, penalty: float) -> None:
        super().__init__(model, data, penalty)
        self.submodels = LinearSubmodels(model, data)

    def criterion(self, terms: Sequence[Term]) -> tuple[int, float]:
        score = self.submodels.score(self.coded(terms))
        census = self.data.census
        df = score.rank + census.kept - census.weighted
        minus_two_loglik = float(_normal_minus_two_loglik(score.deviance, census.kept, self.submodels.unit))
        return df, minus_two_loglik + self.penalty * df

    def _columns(self, terms: Sequence[Term], changes: _Changes, test: str) -> Columns:
        census, unit = self.data.census, self.submodels.unit
        columns = {
            "Df": Column(Role.DF, changes.df),
            "Sum of Sq": Column(Role.SUM_OF_SQUARES, unit.restored(changes.change)),
            "RSS": Column(Role.SUM_OF_SQUARES, unit.restored(changes.deviances)),
        }
        penalised = _normal_minus_two_loglik(changes.deviances, census.kept, unit) + self.penalty * changes.ranks
        columns["AIC"] = Column(Role.CRITERION, penalised)
        if test == "F":
            columns |= changes.f_columns(census.weighted)
        elif test == "Chisq":
            minus_two_loglik = _normal_minus_two_loglik(changes.deviances, census.weighted)
            columns["Pr(>Chi)"] = Column(Role.P_VALUE, chi_square_tail(changes.fall_in(minus_two_loglik), changes.df))
        return columns


class DevianceNeighbours(Neighbours[GeneralizedModel]):
    """The present model supplies the dispersion and the likelihood."""

    def __init__(self, model: GeneralizedModel, data: ModelData, penalty: float) -> None:
        super().__init__(model, data, penalty)
        self.submodels = Submodels(model, data)

    def _move_to(self, terms: Sequence[Term]) -> GeneralizedModel:
        return cast(GeneralizedModel, self.submodels.move_to(self.coded(terms)))

    def criterion(self, terms: Sequence[Term]) -> tuple[int, float]:
        model = self._move_to(terms)
        df = model.rank + model.absorbed_df + self.data.census.kept - model.nobs
        return df, model.aic() + (self.penalty - 2) * df

    def _columns(self, terms: Sequence[Term], changes: _Changes, test: str) -> Columns:
        model = self._move_to(terms)

        def minus_two_loglik(rows: int) -> Array:
            if model.family.deviance_is_rss:
                return _normal_minus_two_loglik(changes.deviances, rows)
            return changes.deviances / model.dispersion

        columns = {"Df": Column(Role.DF, changes.df), "Deviance": Column(Role.DEVIANCE, changes.deviances)}
        if not model.family.is_quasi:
            penalised = minus_two_loglik(self.data.census.kept) + self.penalty * changes.ranks
            _, present = self.criterion(terms)
            columns["AIC"] = Column(Role.CRITERION, penalised - penalised[0] + present)
        if test == "F":
            columns |= changes.f_columns(model.nobs - model.absorbed_df)
        elif test == "Chisq":
            statistics = changes.fall_in(minus_two_loglik(model.nobs))
            name = "LRT" if model.dispersion == 1 else "scaled dev."
            columns[name] = Column(Role.LIKELIHOOD_RATIO, statistics)
            columns["Pr(>Chi)"] = Column(Role.P_VALUE, chi_square_tail(statistics, changes.df))
        return columns
