"""What every family of generalised linear models declares.

A family says that an outcome y of mean mu and prior weight w has the variance phi V(mu) / w, where phi is the
dispersion. Its unit deviance d(y, mu) is twice the log-likelihood lost by predicting mu in place of y, when
phi = w = 1. The deviance is the sum of w d(y, mu). Under the canonical link, d mu / d eta is proportional to V(mu).

To add a family, subclass `Family` or `Counts`. To let users name it, list it in `FAMILIES`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.design import Batch
from olsformula.design.request import RESPONSE
from olsformula.errors import ModelError, listed
from olsformula.language.tree import Node
from olsformula.language.values import numbers
from olsformula.models.glm.outcomes import Outcomes, ResponseTotals
from olsformula.models.linear import require_numeric_response
from olsformula.models.links import Link

Shape = tuple[int, int]

_WHOLE_WITHIN = 1e-3  # a count this near a whole number gets no warning


class Support(NamedTuple):
    """The range of the outcomes. Means lie strictly inside it."""

    low: float
    high: float
    includes_bounds: bool  # whether an outcome can lie on a bound, as a count of 0 does
    description: str


@dataclass(frozen=True)
class Family(ABC):
    """A distribution with its link. A parameter that is held fixed, such as a shape, is a field of the subclass."""

    link: Link
    text: str  # as the user wrote it

    name: ClassVar[str]
    links: ClassVar[tuple[Link, ...]]  # those allowed, with the default first
    canonical_link: ClassVar[Link | None]  # None if it is not among them
    edge_links: ClassVar[tuple[Link, ...]] = ()  # under which the best fit can put a mean on a bound
    support: ClassVar[Support]
    has_dispersion: ClassVar[bool]  # whether phi is estimated, rather than 1
    extra_parameters: ClassVar[int]  # that the likelihood estimates besides the coefficients
    is_quasi: ClassVar[bool] = False  # whether there is only a mean and a variance, with no likelihood
    deviance_is_rss: ClassVar[bool] = False
    advice_on_fractions: ClassVar[str] = ""

    @classmethod
    def from_call(cls, call: Node) -> Family:
        return cls(cls._link_among(cls._arguments(call, ["link"])), call.text)

    @classmethod
    def _arguments(cls, call: Node, names: list[str]) -> dict[str, Node]:
        """The call's arguments, matched to these names as R would: by name, and then in order."""
        tags = call.tags or ("",) * len(call.parts)
        unused = iter([name for name in names if name not in tags])
        arguments = {tag or next(unused, ""): part for tag, part in zip(tags, call.parts)}
        if len(arguments) < len(call.parts) or not set(arguments) <= set(names):
            allowed = " and ".join(f"{name} =" for name in names)
            raise ModelError(f"{call.text!r} is not a family. Write {cls.name}, with {allowed} at most")
        return arguments

    @classmethod
    def _link_among(cls, arguments: dict[str, Node]) -> Link:
        if "link" not in arguments:
            return cls.links[0]
        allowed = {link.name: link for link in cls.links}
        wanted = str(arguments["link"].value or arguments["link"].text)
        if wanted not in allowed:
            raise ModelError(f"the {cls.name} family has no link {wanted!r}. Choose from {listed(allowed, 7)}")
        return allowed[wanted]

    @property
    def label(self) -> str:
        """The name that R prints, with any fixed parameter."""
        return self.name

    @property
    def is_canonical(self) -> bool:
        return self.link is self.canonical_link

    @property
    def has_edge(self) -> bool:
        """Whether finite coefficients can put a mean on a bound, and do so at a finite deviance."""
        return self.link in self.edge_links

    @property
    def studentizes_by_sigma(self) -> bool:
        """Whether `rstudent` divides by the residual standard error, as R's does but for the binomial and Poisson."""
        return self.has_dispersion

    # The distribution

    @abstractmethod
    def variance(self, mean: Array) -> Array:
        """V(mu)."""

    @abstractmethod
    def variance_slope(self, mean: Array) -> Array:
        """dV / d mu."""

    @abstractmethod
    def unit_deviance(self, y: Array, mean: Array) -> Array:
        """d(y, mu)."""

    @abstractmethod
    def log_density(self, outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
        """Each row's term of the log-likelihood, with its weight. It is not used where that is 0."""

    def information(self, mean: Array, slope: Array) -> Array:
        """The expected information on the predictor in a row of weight 1: (d mu / d eta)^2 / V."""
        return np.asarray(slope * (slope / self.variance(mean)))

    def likelihood_dispersion(self, deviance: float, totals: ResponseTotals) -> float:
        """The phi at which the likelihood is reported."""
        return deviance / totals.weight if self.has_dispersion else 1.0

    def sample(self, random: np.random.Generator, shape: Shape, mean: Array, weights: Array, phi: float) -> Array:
        """Outcomes drawn at random, with a column for each mean."""
        raise self._cannot_sample()

    def _cannot_sample(self) -> ModelError:
        return ModelError(
            f"this {self.name} fit has no distribution to draw from: it needs a full family and whole trials"
        )

    # The response

    def check_response_type(self, data: ModelData) -> None:
        require_numeric_response(data)

    def outcomes(self, batch: Batch) -> Outcomes:
        return Outcomes(numbers(batch.value(RESPONSE)), batch.weights)

    def is_impossible(self, outcomes: Outcomes) -> Array:
        """For each row, whether its outcome lies outside the support."""
        y, support = outcomes.y, self.support
        too_low = y < support.low if support.includes_bounds else y <= support.low
        return np.asarray(too_low | (y > support.high))

    def fractional_rows(self, outcomes: Outcomes) -> int:
        """The number of rows that should hold a whole count, and do not."""
        return 0

    # Where the iteration starts

    def starting_means(self, outcomes: Outcomes, totals: ResponseTotals) -> Array:
        return outcomes.y

    def central_mean(self, totals: ResponseTotals) -> float:
        """A mean that is well inside the support."""
        return abs(totals.mean) or 1.0

    def unit(self, totals: ResponseTotals) -> float:
        """The scale on which a mean counts as near a bound."""
        return totals.unit


def y_log_ratio(y: Array, mean: Array) -> Array:
    """y log(y / mean), which is 0 where y is."""
    return np.asarray(y * np.log(np.maximum(y, 1e-300) / np.where(y, mean, 1.0)))


def count_fractions(counts: Array) -> int:
    return int(np.count_nonzero(np.abs(counts - np.rint(counts)) > _WHOLE_WITHIN))
