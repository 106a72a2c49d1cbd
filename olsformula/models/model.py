"""What inference needs of a fitted model, whatever its kind."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from typing import Any, ClassVar, Self, overload

import numpy as np
import pandas as pd

from olsformula.arrays import Array, Merge, T
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.design.frame import ModelFrame
from olsformula.language.formula import Formula
from olsformula.solve.block import Block
from olsformula.solve.problem import Fold, Problem
from olsformula.solve.solution import Solution

_OBJECT = np.dtype(object)


def fold_batches(data: ModelData, design: Design, step: Callable[[Batch], T], merge: Merge[T]) -> T:
    offsets = list(data.request.offsets)
    return data.fold(lambda frame: reduce(merge, map(step, design.batches(frame, offsets))), merge)


def block_fold(data: ModelData, design: Design, pose: Callable[[Batch], Block]) -> Fold:
    return lambda step, merge: fold_batches(data, design, lambda batch: step(pose(batch)), merge)


def problem_of(data: ModelData, design: Design, fold: Fold) -> Problem:
    return Problem(fold, design.layout, design.centring, design.intercept, design.powers, data.known_rows)


def joined(design: Design, offsets: Sequence[str], statistic: Callable[[Batch], Array], frame: ModelFrame) -> Array:
    """A statistic of all the frame's rows, which run along the last axis."""
    if frame.size <= design.layout.block_rows:
        only = Batch(design, frame, slice(0, frame.size), offsets)
        return np.array(statistic(only), np.float64)  # never a view of the data
    whole = None
    for batch in design.batches(frame, offsets):
        values = statistic(batch)
        if whole is None:
            whole = np.empty((*values.shape[:-1], frame.size))
        whole[..., batch.span] = values
    assert whole is not None
    return whole


@dataclass(frozen=True)
class Model(ABC):
    """A statistic of rows is a function of a model and a batch. `fold` and `per_row` run it where the rows are."""

    data: ModelData
    design: Design
    solution: Solution

    kind: ClassVar[str]
    residual_types: ClassVar[tuple[str, ...]]  # the first is the default

    @property
    def formula(self) -> Formula:
        return self.data.request.formula

    @property
    def nobs(self) -> int:
        return self.data.census.weighted

    @property
    def rank(self) -> int:
        return len(self.solution.kept)

    @property
    def df_residual(self) -> int:
        return self.nobs - self.rank

    @property
    def kept_names(self) -> list[str]:
        names = self.design.names
        return names if self.rank == len(names) else [names[column] for column in self.solution.kept.tolist()]

    @property
    def deviance(self) -> float:
        return self.solution.rss if self.df_residual else 0.0

    @property
    def dispersion(self) -> float:
        """The factor by which (X'WX)^-1 becomes the coefficients' covariance."""
        return self.per_degree_of_freedom(self.solution.rss)

    @property
    def deviance_root(self) -> float:
        """This and `dispersion_root` hold in units so large or small that their squares do not."""
        return math.sqrt(self.deviance)

    @property
    def dispersion_root(self) -> float:
        return math.sqrt(self.dispersion)

    @property
    def sigma(self) -> float:
        return self.deviance_root * math.sqrt(self.per_degree_of_freedom(1.0))

    @property
    def test_df(self) -> float:
        """The degrees of freedom of t tests. Infinite for z tests."""
        return self.df_residual

    @property
    def parameter_count(self) -> int:
        return self.rank + 1

    @property
    def likelihood_rows(self) -> int:
        """The sample size in BIC."""
        return self.nobs

    @property
    def settings(self) -> dict[str, str]:
        """The arguments of the call that only this kind of model has, as text."""
        return {}

    def per_degree_of_freedom(self, squares: float) -> float:
        return squares / self.df_residual if self.df_residual > 0 else math.nan

    @abstractmethod
    def loglik(self) -> float: ...

    @abstractmethod
    def refit(self, data: ModelData, design: Design) -> Self:
        """A model of the same kind and settings."""

    @abstractmethod
    def residuals(self, batch: Batch, kind: str) -> Array: ...

    def predictor(self, batch: Batch) -> Array:
        return batch.plus_offset(batch.block.times(self.solution.centred_coefficients))

    def fitted(self, batch: Batch) -> Array:
        return self.predictor(batch)

    def prior_weights(self, batch: Batch) -> Array | None:
        return batch.weights

    def working_weights(self, batch: Batch) -> Array | None:
        """The weight of each row in the last least-squares step, or None if all are 1."""
        return batch.weights

    def scores(self, batch: Batch) -> Array:
        """u, where X'u = 0 is the equation that the estimate solves."""
        weights, residuals = self.working_weights(batch), self.residuals(batch, "working")
        return residuals if weights is None else residuals * weights

    def without_rows(self) -> Self:
        """Without its rows, to be sent to where they are."""
        return self if self.data.in_memory else replace(self, data=self.data.detached())

    def fold(self, step: Callable[[Self, Batch], T], merge: Merge[T]) -> T:
        return fold_batches(self.data, self.design, partial(step, self.without_rows()), merge)

    def of_frame(self, statistic: Callable[[Self, Batch], Array], frame: ModelFrame) -> Array:
        return joined(self.design, list(self.data.request.offsets), partial(statistic, self), frame)

    @overload
    def per_row(
        self, statistic: Callable[[Self, Batch], Array], *, fill: float | None = ..., weighted_only: bool = ...
    ) -> pd.Series[float]: ...

    @overload
    def per_row(
        self,
        statistic: Callable[[Self, Batch], Array],
        columns: Sequence[str],
        *,
        fill: float | None = ...,
        weighted_only: bool = ...,
    ) -> pd.DataFrame: ...

    def per_row(
        self,
        statistic: Callable[[Self, Batch], Array],
        columns: Sequence[str] | None = None,
        *,
        fill: Any = np.nan,
        weighted_only: bool = False,
    ) -> Any:
        """A Series, or a DataFrame with these columns, on the data's own index.

        Under na_action="exclude" the incomplete rows get `fill`, unless that is None.
        """
        model, padded = self.without_rows(), fill is not None and self.data.request.na_action == "exclude"
        header = None if columns is None else text_index(columns)

        def labelled(frame: ModelFrame) -> Any:
            frame = frame.without_zero_weights() if weighted_only else frame
            return frame.labelled(model.of_frame(statistic, frame), padded, header, fill)

        return self.data.per_row(labelled)


def text_index(labels: Sequence[str]) -> pd.Index[str]:
    """Building an index costs a tenth of a small fit, and inferring a string type more, so short ones are shared."""
    return (_object_index if len(labels) > 64 else _shared_index)(tuple(labels)).view()


def _object_index(labels: tuple[str, ...]) -> pd.Index[str]:
    return pd.Index(labels, dtype=_OBJECT)


_shared_index = lru_cache(maxsize=256)(_object_index)
