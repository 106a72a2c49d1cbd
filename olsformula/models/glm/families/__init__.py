"""The families of generalised linear models, and the names by which users choose them."""

from olsformula.errors import ModelError, did_you_mean, listed
from olsformula.language.parser import parse
from olsformula.models.glm.families.continuous import Gamma, Gaussian, InverseGaussian
from olsformula.models.glm.families.counts import (
    Counts,
    EstimatedNegativeBinomial,
    NegativeBinomial,
    Poisson,
    QuasiPoisson,
    log_ratio,
)
from olsformula.models.glm.families.family import Family, y_log_ratio
from olsformula.models.glm.families.proportions import Binomial, Proportions, QuasiBinomial

__all__ = [
    "FAMILIES",
    "Binomial",
    "Counts",
    "EstimatedNegativeBinomial",
    "Family",
    "Gamma",
    "Gaussian",
    "InverseGaussian",
    "NegativeBinomial",
    "Poisson",
    "Proportions",
    "QuasiBinomial",
    "QuasiPoisson",
    "family_named",
    "log_ratio",
    "y_log_ratio",
]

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
_BINARY_LINKS = {"logit": "logit", "logistic": "logit", "probit": "probit", "cloglog": "cloglog"}


def family_named(given: str) -> Family:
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
        if written.lower() in _BINARY_LINKS:
            link = _BINARY_LINKS[written.lower()]
            raise ModelError(f"{given!r} is not a family. Write family='binomial(link = \"{link}\")'")
        names = [each.name for each in FAMILIES.values()]
        advice = did_you_mean(written, names) or f" Choose from {listed(names, len(names))}"
        raise ModelError(f"{given!r} is not a family.{advice}")
    return kind.from_call(tree)
