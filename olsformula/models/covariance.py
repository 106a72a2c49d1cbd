"""The covariance of a model's coefficients, and the degrees of freedom that go with it.

With R'R = X'WX, the coefficients are b = R^-1 e for the *effects* e = Q'y. Under the model the effects are
uncorrelated and share one variance, so a covariance is stated for them: as M with cov(b) = R^-1 M R^-T.
A combination L b is then (L R^-1) e, and "in the basis" means a row of L R^-1. Nothing here squares the
design's condition number.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol, Self, TypeAlias

from olsformula.arrays import Array, ratio
from olsformula.solve.solution import Solution
from olsformula.solve.triangle import norm

Root: TypeAlias = Array | None  # a matrix S that stands for S S'. None is the identity


class Satterthwaite(Protocol):
    """Degrees of freedom that depend on the combination. Each is given as a row in the basis."""

    def of_each(self, in_basis: Array) -> Array: ...

    def of_joint_test(self, in_basis: Array) -> float: ...

    def without_rows(self, coefficients: Array) -> Satterthwaite:
        """The same with nothing of single rows or clusters, to be saved. `coefficients` are in the basis."""


@dataclass(frozen=True, kw_only=True)
class Covariance(ABC):
    """M, as a sum of multiples of S S' over its `roots` S.

    Attributes:
        df: The degrees of freedom of t tests, or infinity for z tests.
        satterthwaite: Takes the place of `df` where each combination has its own.
        label: A word for a table's cell.
        description: What a report says of standard errors that are not the model's own.
    """

    df: float
    satterthwaite: Satterthwaite | None = None
    label: str = "classical"
    description: str = ""

    may_be_replaced: ClassVar[bool] = False  # see `is_replaced`

    @property
    def is_robust(self) -> bool:
        return bool(self.description)

    @property
    def notes(self) -> tuple[str, ...]:
        """The lines that go under a table that uses this covariance."""
        return (f"Standard errors: {self.description}",) if self.is_robust else ()

    def without_rows(self, solution: Solution) -> Self:
        """The same with nothing of single rows or clusters, to be saved."""
        if self.satterthwaite is None:
            return self
        return replace(self, satterthwaite=self.satterthwaite.without_rows(solution.factor.inverse))

    @property
    @abstractmethod
    def roots(self) -> Sequence[Root]: ...

    @abstractmethod
    def errors(self, under_each_root: Sequence[Array]) -> Array:
        """The standard errors of some combinations, from those that each root alone would give them."""

    @abstractmethod
    def matrix(self, in_basis: Array) -> Array:
        """The covariances of some combinations."""

    @abstractmethod
    def squared_distance(self, axes: Array, departures: Array) -> float:
        """Wald's d' (A M A')^-1 d, for orthonormal rows A. NaN if A M A' is singular."""

    def squared_distance_from_span(self, effects: Array, free: Array) -> float | None:
        """`squared_distance` for all axes but the span of the `free` columns. None if it takes the axes themselves."""
        return None

    def is_replaced(self, under_each_root: Sequence[Array]) -> Array | bool:
        """For which combinations M gives no usable variance, so that `errors` takes another."""
        return False

    def is_replaced_jointly(self, axes: Array) -> bool:
        """The same for `squared_distance`."""
        return False


@dataclass(frozen=True, kw_only=True)
class ModelBased(Covariance):
    """M is the dispersion times the identity. `deviation` is the dispersion's root."""

    deviation: float

    @property
    def roots(self) -> Sequence[Root]:
        return (None,)

    def errors(self, under_each_root: Sequence[Array]) -> Array:
        return under_each_root[0] * self.deviation

    def matrix(self, in_basis: Array) -> Array:
        scaled = in_basis * self.deviation
        return scaled @ scaled.T

    def squared_distance(self, axes: Array, departures: Array) -> float:
        distance = ratio(norm(departures), self.deviation)
        return distance * distance
