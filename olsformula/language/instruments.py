"""Instruments, which have two notations and one meaning.

    y ~ d + x | z + x    AER lists all the regressors, and then all the instruments
    y ~ x | d ~ z        fixest lists the exogenous regressors, the endogenous ones, and the excluded instruments

In both, the formula's terms are all the regressors, d and x.
"""

from dataclasses import dataclass

from olsformula.errors import FormulaError
from olsformula.language.terms import Term, TermList, expand, without
from olsformula.language.tree import Node, chain


@dataclass(frozen=True)
class Instruments:
    """`first_stage` lists all the instruments: the exogenous regressors and the `excluded` terms."""

    first_stage: TermList
    endogenous: tuple[Term, ...]
    excluded: tuple[Term, ...]

    @property
    def variables(self) -> dict[str, Node]:
        return self.first_stage.variables

    def refuse_response(self, response: Node) -> None:
        """The response holds the error, so it is never a valid instrument."""
        for term in self.excluded:
            for key in term:
                if self.variables[key] == response:
                    raise self.variables[key].error("the response cannot be an instrument. Remove it from this side.")


def listed_in_full(regressors: TermList, side: Node) -> Instruments:
    """AER's notation."""
    return _compared(regressors, expand(side))


def listed_apart(regressors: TermList, exogenous: Node, endogenous: Node, excluded: Node) -> Instruments:
    """fixest's notation."""
    instruments = _compared(regressors, expand(chain("+", [excluded, exogenous])))
    declared = expand(endogenous).terms
    if not declared:
        raise endogenous.error("no endogenous regressor stands before the second '~', as d does in y ~ x | d ~ z.")
    if without(declared, instruments.endogenous):
        raise endogenous.error("an endogenous regressor cannot also be exogenous, or be an instrument.")
    return instruments


def repeats_a_regressor(regressors: TermList, after_bar: Node) -> bool:
    """Whether a term stands on both sides of the bar, which only makes sense in AER's notation."""
    try:
        terms = expand(after_bar).terms
    except FormulaError:  # absorbed factors such as a^b are not terms
        return False
    return without(terms, regressors.terms) != terms


def _compared(regressors: TermList, first_stage: TermList) -> Instruments:
    return Instruments(
        first_stage,
        endogenous=without(regressors.terms, first_stage.terms),
        excluded=without(first_stage.terms, regressors.terms),
    )
