"""The error strata of an analysis of variance: Error(block/a) has the strata block and block:a."""

from collections.abc import Sequence
from dataclasses import dataclass

from olsformula.language.terms import Term, expand
from olsformula.language.tree import Node


@dataclass(frozen=True)
class Strata:
    """One term for each stratum, the coarsest first. The stratum within the finest units is not listed."""

    terms: tuple[Term, ...]
    variables: dict[str, Node]
    intercept: bool


def strata_of(calls: Sequence[Node]) -> Strata | None:
    """The strata of a formula that has these calls of Error()."""
    if not calls:
        return None
    if len(calls) > 1:
        raise calls[1].error("a formula has only one Error(). Join the strata inside it, as in Error(a + b).")
    call = calls[0]
    if len(call.parts) != 1 or not (units := expand(call.parts[0])).terms:
        raise call.error("Error() takes the terms that name the units, as in Error(block/a).")
    return Strata(units.terms, units.variables, units.intercept)
