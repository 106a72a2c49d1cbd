"""What every fitted model has. `capabilities` lists what it may have besides."""

from __future__ import annotations

import copy
import math
import operator
from abc import ABC
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar, Self, TypeVar, overload

import numpy as np
import pandas as pd

from olsformula.arrays import Array, Merge, T
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.design.frame import ModelFrame
from olsformula.design.request import WEIGHTS
from olsformula.errors import warn
from olsformula.indexes import text_index
from olsformula.language.formula import Formula
from olsformula.language.values import numbers
from olsformula.models.covariance import Covariance, ModelBased
from olsformula.models.eliminated import estimates_type
from olsformula.models.estimates import Estimates
from olsformula.models.folds import fold_batches, joined
from olsformula.models.links import IDENTITY, Link
from olsformula.solve.solution import Solution

_QUARTILES = np.linspace(0, 1, 5)
# With no more residual degrees of freedom than this, R lists the residuals in place of their quartiles.
FEW_RESIDUAL_DF = 5


@dataclass(frozen=True)
class Model(ABC):
    """The defaults are those of a linear model with independent errors.

    A statistic of rows is a function of a model and a batch, which `fold` and `per_row` run where the rows are.
    One that a summary prints is kept once it is known, so that it outlives the rows.
    """

    data: ModelData
    design: Design
    solution: Solution

    # What the user must know about the search for the estimates, in sentences.
    troubles: tuple[str, ...] = field(default=(), kw_only=True)

    function_name: ClassVar[str]  # what users call to fit it
    residual_types: ClassVar[tuple[str, ...]] = ("response", "working", "pearson", "deviance")  # the default first
    # The cached properties without which the fit cannot be printed. Files may vanish, so from a stream they are not
    # put off until they are asked for.
    computed_at_once: ClassVar[tuple[str, ...]] = ()

    @property
    def description(self) -> str:
        """Two models can be tested against each other only if this is the same."""
        return self.function_name

    @property
    def link(self) -> Link:
        return IDENTITY

    def covariance(self) -> Covariance:
        """The classical covariance of the coefficients, which holds if the model does."""
        return ModelBased(df=self.test_df, deviation=self.dispersion_root)

    def covariance_of_means(self) -> Covariance:
        """The same, with the degrees of freedom that emmeans gives marginal means, if the coefficients have others."""
        return self.covariance()

    def estimates(self, covariance: Covariance) -> Estimates:
        typical_weight = self.typical_weight if self.rank < self.design.width else 1.0
        recipe, design = self.data.recipe.without_vectors(), self.design.without_rows()
        kind = estimates_type(self.solution, covariance)
        return kind(recipe, design, self.solution, covariance, self.link, typical_weight)

    @cached_property
    def typical_weight(self) -> float:
        """The mean weight of a row in the last least-squares step, roughly."""
        if self.design.intercept:
            return float(self.solution.first_norm**2 / self.nobs)
        sample = self.data.sample
        return float(numbers(sample.value(WEIGHTS)).mean()) if WEIGHTS in sample.values else 1.0

    @cached_property
    def column_means(self) -> Array:
        """The unweighted mean of each column of the design."""
        return np.asarray(self.fold(_column_sums, operator.add) / self.data.census.kept)

    @cached_property
    def residual_quartiles(self) -> Array:
        """The extremes and the quartiles of the Pearson residuals."""
        return self.data.quantiles(partial(self.without_rows().of_frame, type(self).pearson_residuals), _QUARTILES)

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
    def absorbed_df(self) -> int:
        """The degrees of freedom taken by effects that have no column."""
        return 0

    @property
    def has_constant(self) -> bool:
        """Whether there is an intercept, or absorbed factors in its place."""
        return self.design.intercept or any(factor.intercept for factor in self.formula.absorbed)

    @property
    def df_residual(self) -> int:
        return self.nobs - self.rank - self.absorbed_df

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
        """This and `dispersion_root` stay finite for a response so large or small that its squares do not."""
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
    def settings(self) -> dict[str, str]:
        """The arguments of the call that only this kind of model has, as text."""
        return {}

    @property
    def has_restricted_likelihood(self) -> bool:
        """Whether the method is REML, whose likelihoods compare only under the same fixed effects."""
        return False

    @property
    def is_perfect(self) -> bool:
        """Whether the residuals are only rounding error, as they are for a constant response."""
        return False

    @property
    def fits_exactly(self) -> bool:
        """`is_perfect`, also where the dispersion is known, and so only a sandwich rests on the residuals."""
        return self.is_perfect

    def per_degree_of_freedom(self, squares: float) -> float:
        return squares / self.df_residual if self.df_residual > 0 else math.nan

    def residuals(self, batch: Batch, kind: str) -> Array:
        """`kind` is one of `residual_types`, or "working"."""
        residuals = batch.response - self.predictor(batch)
        if kind in ("pearson", "deviance") and batch.weights is not None:
            residuals *= np.sqrt(batch.weights)
        return residuals

    def pearson_residuals(self, batch: Batch) -> Array:
        return self.residuals(batch, "pearson")

    def observed(self, batch: Batch) -> Array:
        """The response, on the scale of the fitted values."""
        return batch.response

    def predictor(self, batch: Batch) -> Array:
        """The linear predictor, with any offset."""
        return batch.plus_offset(batch.block.times(self.solution.centred_coefficients))

    def fitted(self, batch: Batch) -> Array:
        with np.errstate(all="ignore"):
            return self.link.inverse(self.predictor(batch))

    def prior_weights(self, batch: Batch) -> Array | None:
        return batch.weights

    def working_weights(self, batch: Batch) -> Array | None:
        """The weight of each row in the last least-squares step, or None if all are 1."""
        return batch.weights

    def as_independent(self) -> Model:
        """A model of the same columns whose solution is a plain weighted projection of the rows."""
        return self

    def with_data(self, data: ModelData) -> Self:
        """The same model, and its cached statistics, with another holder of the same rows."""
        if data is self.data:
            return self
        model = copy.copy(self)
        vars(model)["data"] = data  # `dataclasses.replace` would drop the cached statistics
        return model

    def without_rows(self) -> Self:
        """A copy that holds no data, and so is cheap to send to the workers that hold the rows."""
        return self.with_data(self.data.without_rows())

    def fold(self, step: Callable[[Self, Batch], T], merge: Merge[T]) -> T:
        """Run `step` on each batch of the fitted rows, and merge the results."""
        return fold_batches(self.data, self.design, partial(step, self.without_rows()), merge)

    def of_frame(self, statistic: Callable[[Self, Batch], Array], frame: ModelFrame) -> Array:
        """The statistic of every row of one frame."""
        return joined(self.design, list(self.data.request.offsets), partial(statistic, self), frame)

    def drawn(self, draw: Callable[[Self, Batch], Array], columns: Sequence[str]) -> pd.DataFrame:
        """`per_row` for seeded draws, whose batches must come one after another."""
        frame, request = self.data.whole("simulate"), self.data.request
        draws = np.empty((len(columns), frame.size))
        for batch in self.design.batches(frame, list(request.offsets)):
            draws[:, batch.span] = draw(self, batch)
        table: pd.DataFrame = frame.labelled(draws, request.na_action == "exclude", text_index(columns))
        return table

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
        model = self.without_rows()
        padded = fill is not None and self.data.request.na_action == "exclude"
        header = None if columns is None else text_index(columns)

        def labelled(frame: ModelFrame) -> Any:
            frame = frame.without_zero_weights() if weighted_only else frame
            return frame.labelled(model.of_frame(statistic, frame), padded, header, fill)

        return self.data.per_row(labelled)


M = TypeVar("M", bound=Model)


def warned(model: M) -> M:
    """The model, once the user is warned of its troubles. Inner refits skip this, and so do not repeat them."""
    for trouble in model.troubles:
        warn(trouble)
    return model


def prior_weights_or_ones(model: Model, batch: Batch) -> Array:
    weights = model.prior_weights(batch)
    return np.ones(batch.size) if weights is None else weights


def _column_sums(model: Model, batch: Batch) -> Array:
    return batch.uncentred_block().transposed_times(np.ones(batch.size))
