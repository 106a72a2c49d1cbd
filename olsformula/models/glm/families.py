"""The families of generalised linear models.

A family says that an outcome y of mean mu and prior weight w has the variance phi V(mu) / w, where phi is the
dispersion. Its unit deviance d(y, mu) is twice the log-likelihood lost by predicting mu in place of y, when
phi = w = 1. The deviance is the sum of w d(y, mu). Under the canonical link, d mu / d eta is proportional to V(mu).

To add a family, subclass `Family` or `Counts`. To let users name it, list it in `FAMILIES`.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.design import Batch
from olsformula.design.request import RESPONSE
from olsformula.errors import DataError, ModelError, did_you_mean, listed
from olsformula.language.numerals import number_label
from olsformula.language.parser import parse
from olsformula.language.text import reads_as_quantity
from olsformula.language.tree import Node
from olsformula.language.values import Factor, Matrix, has_words, numbers
from olsformula.models.glm.outcomes import Outcomes, ResponseTotals
from olsformula.models.linear import require_numeric_response
from olsformula.models.links import CAUCHIT, CLOGLOG, IDENTITY, INVERSE, INVERSE_SQUARE, LOG, LOGIT, PROBIT, SQRT, Link

Shape = tuple[int, int]


class Support(NamedTuple):
    """The range of the outcomes. Means lie strictly inside it."""

    low: float
    high: float
    includes_bounds: bool  # whether an outcome can lie on a bound, as a count of 0 does
    description: str


_POSITIVE = Support(0.0, math.inf, includes_bounds=False, description="above 0")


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

    @staticmethod
    def read(given: str) -> Family:
        """The family that R's text names, such as `binomial(link = "probit")`."""
        if not isinstance(given, str):
            raise ModelError(
                "family is text as R writes it, such as 'binomial' or 'Gamma(link = \"log\")', "
                f"not an object of type {type(given).__name__}"
            )
        tree = parse(given)
        written = str(tree.value or tree.head)
        kind = FAMILIES.get(written.lower().replace("_", "."))
        if kind is None:
            names = [each.name for each in FAMILIES.values()]
            advice = did_you_mean(written, names) or f" Choose from {listed(names, len(names))}"
            raise ModelError(f"{given!r} is not a family.{advice}")
        return kind._from_call(tree)

    @classmethod
    def _from_call(cls, call: Node) -> Family:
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


class Gaussian(Family):
    name = "gaussian"
    links = (IDENTITY, LOG, INVERSE, SQRT)
    canonical_link = IDENTITY
    support = Support(-math.inf, math.inf, includes_bounds=False, description="finite")
    has_dispersion = True
    extra_parameters = 1
    deviance_is_rss = True

    def variance(self, mean: Array) -> Array:
        return np.ones_like(mean)

    def variance_slope(self, mean: Array) -> Array:
        return np.zeros_like(mean)

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        return np.asarray((y - mean) ** 2)

    def log_density(self, outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
        weights = outcomes.weights_or_ones
        twice = np.log(weights / (2 * np.pi * dispersion)) - weights * (outcomes.y - mean) ** 2 / dispersion
        return np.asarray(twice / 2)

    def likelihood_dispersion(self, deviance: float, totals: ResponseTotals) -> float:
        """Weights are precisions here, not counts of rows."""
        return deviance / totals.informative

    def sample(self, random: np.random.Generator, shape: Shape, mean: Array, weights: Array, phi: float) -> Array:
        return np.asarray(mean + random.standard_normal(shape) * np.sqrt(phi / weights))


class Proportions(Family):
    """What the binomial and quasibinomial share. An outcome is the share of a row's trials that succeeded."""

    links = (LOGIT, PROBIT, CLOGLOG, CAUCHIT, LOG, IDENTITY)
    canonical_link = LOGIT
    edge_links = (LOG, IDENTITY)
    support = Support(
        0.0,
        1.0,
        includes_bounds=True,
        description="between 0 and 1, or cbind(successes, failures) with no negative count",
    )
    extra_parameters = 0

    def variance(self, mean: Array) -> Array:
        return np.asarray(mean * (1 - mean))

    def variance_slope(self, mean: Array) -> Array:
        return np.asarray(1 - 2 * mean)

    def information(self, mean: Array, slope: Array) -> Array:
        return slope if self.is_canonical else super().information(mean, slope)

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        failures = 1.0 - y
        if not np.vdot(y, failures):  # every outcome is 0 or 1, so one logarithm will do
            return np.asarray(-2.0 * np.log(np.abs(failures - mean)))
        return np.asarray(2 * (y_log_ratio(y, mean) + y_log_ratio(failures, 1 - mean)))

    def log_density(self, outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
        weights = outcomes.weights_or_ones
        given_trials = weights if outcomes.trials is None else outcomes.trials
        trials, successes = np.rint(given_trials), np.rint(given_trials * outcomes.y)
        failures = trials - successes
        density = successes * np.log(mean) + failures * np.log1p(-mean)
        if trials.max(initial=0) > 1:
            gammaln = scipy.special.gammaln
            density += gammaln(trials + 1) - gammaln(successes + 1) - gammaln(failures + 1)
        return np.asarray(density * weights / np.where(given_trials, given_trials, 1))

    def check_response_type(self, data: ModelData) -> None:
        response, text = data.sample.values[RESPONSE], data.request.formula.response.text
        if isinstance(response, Matrix) and len(response.columns) == 2:
            return
        if not (isinstance(response, Factor) and has_words(response)):
            require_numeric_response(data)
            return
        levels = response.levels
        if len(levels) < 2:
            raise DataError(f"the response {text} has only the outcome {levels[0]!r} in the rows used")
        if response.kind == "text" and len(levels) > 2:
            if reads_as_quantity(levels):
                require_numeric_response(data)  # whose error says how to turn the text into numbers
            raise DataError(
                f"the response {text} has more than two outcomes: {listed(levels)}. Write a condition, "
                f"such as {text} == {levels[0]!r}"
            )

    def outcomes(self, batch: Batch) -> Outcomes:
        value, weights = batch.value(RESPONSE), batch.weights
        if isinstance(value, Factor):  # whose first level is failure
            return Outcomes((value.codes > 0).astype(np.float64), weights)
        if isinstance(value, Matrix) and len(value.columns) == 2:
            successes, failures = value.columns
            trials = successes + failures
            shares = successes / np.where(trials, trials, 1)
            return Outcomes(shares, trials if weights is None else trials * weights, trials)
        if weights is None:
            return Outcomes(numbers(value), None)
        return Outcomes(np.where(weights, numbers(value), 0.0), weights)

    def is_impossible(self, outcomes: Outcomes) -> Array:
        impossible, trials = super().is_impossible(outcomes), outcomes.trials
        if trials is not None:
            impossible |= (trials < 0) | ((trials == 0) & (outcomes.y != 0))
        return impossible

    def starting_means(self, outcomes: Outcomes, totals: ResponseTotals) -> Array:
        """Half a success and half a failure are added. The weights of a 0/1 response may be a survey's, not trials."""
        trials = outcomes.trials
        if trials is None and totals.proportions:
            trials = outcomes.weights
        if trials is None:
            return (outcomes.y + 0.5) / 2
        return np.asarray((trials * outcomes.y + 0.5) / (trials + 1))

    def central_mean(self, totals: ResponseTotals) -> float:
        return 0.5

    def unit(self, totals: ResponseTotals) -> float:
        return 1.0


class Binomial(Proportions):
    name = "binomial"
    has_dispersion = False
    advice_on_fractions = "Give the trials as weights=, or use family='quasibinomial'."

    def fractional_rows(self, outcomes: Outcomes) -> int:
        trials = outcomes.weights if outcomes.trials is None else outcomes.trials
        return _count_fractions(outcomes.y if trials is None else outcomes.y * trials)

    def sample(self, random: np.random.Generator, shape: Shape, mean: Array, weights: Array, phi: float) -> Array:
        if (weights != np.rint(weights)).any():
            raise self._cannot_sample()
        return np.asarray(random.binomial(weights.astype(np.int64), mean, shape) / weights)


class QuasiBinomial(Proportions):
    name = "quasibinomial"
    has_dispersion = True
    is_quasi = True


class Counts(Family):
    """What the families of counts share, whatever their variance."""

    links: ClassVar[tuple[Link, ...]] = (LOG, IDENTITY, SQRT, INVERSE)
    edge_links = (IDENTITY, SQRT)
    support = Support(0.0, math.inf, includes_bounds=True, description="0 or more")

    def starting_means(self, outcomes: Outcomes, totals: ResponseTotals) -> Array:
        """A tenth of a count is added, or less to a response in units so small that it cannot be a count."""
        return outcomes.y + min(0.1, 100 * totals.unit)


class _VarianceEqualsMean(Counts):
    """What the Poisson and quasipoisson share."""

    canonical_link = LOG
    extra_parameters = 0

    def variance(self, mean: Array) -> Array:
        return mean

    def variance_slope(self, mean: Array) -> Array:
        return np.ones_like(mean)

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        return np.asarray(2 * (y_log_ratio(y, mean) - (y - mean)))

    def log_density(self, outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
        y = outcomes.y
        is_whole = np.abs(y - np.rint(y)) < 1e-7
        density = np.where(is_whole, y * np.log(mean) - mean - scipy.special.gammaln(y + 1), -np.inf)
        return np.asarray(density * outcomes.weights_or_ones)


class Poisson(_VarianceEqualsMean):
    name = "poisson"
    has_dispersion = False
    advice_on_fractions = "Use family='quasipoisson'."

    def fractional_rows(self, outcomes: Outcomes) -> int:
        return _count_fractions(outcomes.y)

    def sample(self, random: np.random.Generator, shape: Shape, mean: Array, weights: Array, phi: float) -> Array:
        return random.poisson(mean, shape)


class QuasiPoisson(_VarianceEqualsMean):
    name = "quasipoisson"
    has_dispersion = True
    is_quasi = True


@dataclass(frozen=True)
class NegativeBinomial(Counts):
    """Poisson counts whose means vary by a gamma factor of shape theta. An infinite theta gives the Poisson.

    With theta fixed by the user, R estimates a dispersion as well, though the likelihood has none.
    """

    theta: float

    name = "negative.binomial"
    links = (LOG, SQRT, IDENTITY)
    canonical_link = None
    has_dispersion = True
    extra_parameters = 0

    @classmethod
    def at(cls, theta: float, link: Link) -> Self:
        return cls(link, f'{cls.name}({theta!r}, link = "{link.name}")', theta)

    @classmethod
    def _from_call(cls, call: Node) -> Family:
        arguments = cls._arguments(call, ["theta", "link"])
        try:
            theta = float(arguments["theta"].value or arguments["theta"].text)
        except (KeyError, ValueError):
            theta = math.nan
        if not theta > 0:
            raise ModelError(
                f"the {cls.name} family needs a number above 0 for theta, as in '{cls.name}(2)'. "
                "To estimate theta, use glm_nb(formula, data)"
            )
        return cls(cls._link_among(arguments), call.text, theta)

    @property
    def label(self) -> str:
        return f"Negative Binomial({number_label(round(self.theta, 4))})"

    @property
    def _poisson(self) -> Poisson:
        return Poisson(self.link, Poisson.name)

    def variance(self, mean: Array) -> Array:
        return np.asarray(mean * (1 + mean / self.theta))

    def variance_slope(self, mean: Array) -> Array:
        return np.asarray(1 + 2 * mean / self.theta)

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        """2 y log(y (mu + theta) / (mu (y + theta))) - 2 theta log((y + theta) / (mu + theta))."""
        theta = self.theta
        if math.isinf(theta):
            return self._poisson.unit_deviance(y, mean)
        residuals, shifted_y, shifted_mean = y - mean, y + theta, mean + theta
        nonzero_y = np.where(y, y, 1.0)  # any finite logarithm will do where y is 0
        of_counts = y * log_ratio(nonzero_y * shifted_mean, mean * shifted_y, theta * residuals)
        return np.asarray(2 * (of_counts - theta * log_ratio(shifted_y, shifted_mean, residuals)))

    def log_density(self, outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
        """As in MASS, the gamma function extends it to outcomes that are not whole."""
        y, theta = outcomes.y, self.theta
        if math.isinf(theta):
            density = scipy.special.xlogy(y, mean) - mean - scipy.special.gammaln(y + 1)
        else:
            log_choices = -scipy.special.betaln(y + 1, theta) - np.log(y + theta)
            density = log_choices - theta * np.log1p(mean / theta) - scipy.special.xlog1py(y, theta / mean)
        return np.asarray(density * outcomes.weights_or_ones)

    def likelihood_dispersion(self, deviance: float, totals: ResponseTotals) -> float:
        return 1.0

    def sample(self, random: np.random.Generator, shape: Shape, mean: Array, weights: Array, phi: float) -> Array:
        if math.isfinite(self.theta):
            mean = random.gamma(self.theta, mean / self.theta, shape)
        return random.poisson(mean, shape)


class EstimatedNegativeBinomial(NegativeBinomial):
    """The family of `glm_nb`, in which theta accounts for all the dispersion."""

    has_dispersion = False
    extra_parameters = 1
    advice_on_fractions = "For a rate, model the count with an offset. Otherwise use glm(..., family='quasipoisson')."

    @property
    def studentizes_by_sigma(self) -> bool:
        return math.isfinite(self.theta)

    def fractional_rows(self, outcomes: Outcomes) -> int:
        return _count_fractions(outcomes.y)


class Gamma(Family):
    name = "Gamma"
    links = (INVERSE, IDENTITY, LOG, SQRT)
    canonical_link = INVERSE
    support = _POSITIVE
    has_dispersion = True
    extra_parameters = 1

    def variance(self, mean: Array) -> Array:
        return mean**2

    def variance_slope(self, mean: Array) -> Array:
        return 2 * mean

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        return np.asarray(2 * ((y - mean) / mean - np.log(y / mean)))

    def log_density(self, outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
        scaled = outcomes.y / (mean * dispersion)
        density = np.log(scaled) / dispersion - scaled - np.log(outcomes.y) - math.lgamma(1 / dispersion)
        return np.asarray(density * outcomes.weights_or_ones)

    def sample(self, random: np.random.Generator, shape: Shape, mean: Array, weights: Array, phi: float) -> Array:
        return random.gamma(weights / phi, mean * phi / weights, shape)


class InverseGaussian(Family):
    name = "inverse.gaussian"
    links = (INVERSE_SQUARE, INVERSE, IDENTITY, LOG, SQRT)
    canonical_link = INVERSE_SQUARE
    support = _POSITIVE
    has_dispersion = True
    extra_parameters = 1

    def variance(self, mean: Array) -> Array:
        return mean**3

    def variance_slope(self, mean: Array) -> Array:
        return np.asarray(3 * mean**2)

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        return np.asarray((y - mean) ** 2 / (y * mean**2))

    def log_density(self, outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
        y = outcomes.y
        twice = -np.log(2 * np.pi * dispersion * y**3) - self.unit_deviance(y, mean) / dispersion
        return np.asarray(twice / 2 * outcomes.weights_or_ones)

    def sample(self, random: np.random.Generator, shape: Shape, mean: Array, weights: Array, phi: float) -> Array:
        return random.wald(mean, weights / phi, shape)


_KINDS: tuple[type[Family], ...] = (
    Gaussian,
    Binomial,
    Poisson,
    Gamma,
    InverseGaussian,
    QuasiBinomial,
    QuasiPoisson,
    NegativeBinomial,
)
FAMILIES = {kind.name.lower(): kind for kind in _KINDS}


def y_log_ratio(y: Array, mean: Array) -> Array:
    """y log(y / mean), which is 0 where y is."""
    return np.asarray(y * np.log(np.maximum(y, 1e-300) / np.where(y, mean, 1.0)))


def log_ratio(top: Array, bottom: Array, difference: Array) -> Array:
    """log(top / bottom), given top - bottom. It keeps its digits whether the ratio is near 1 or far from it."""
    return np.asarray(np.copysign(np.log1p(np.abs(difference) / np.minimum(top, bottom)), difference))


def _count_fractions(counts: Array) -> int:
    return int(np.count_nonzero(np.abs(counts - np.rint(counts)) > 1e-3))
