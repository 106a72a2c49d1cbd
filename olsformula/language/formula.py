"""A model formula: its response, terms and other parts, and how `update` changes them.

The text is parsed to a tree, `sections` cuts the tree at its tildes and bars, each dot is replaced by what it
stands for, and each section is expanded by the module of its part.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, TypeAlias

from olsformula.errors import FormulaError
from olsformula.language.absorbed import AbsorbedFactor, absorbed_factors
from olsformula.language.formulaic_text import text_if_formula as text_if_formula
from olsformula.language.instruments import Instruments, listed_apart, listed_in_full, repeats_a_regressor
from olsformula.language.parser import parse
from olsformula.language.parts import Part, refusal
from olsformula.language.random_effects import RandomEffect, random_effects_of, refuse_covariance_structures
from olsformula.language.sections import NO_RESPONSE, Sections, has_tilde, sections_of
from olsformula.language.strata import Strata, strata_of
from olsformula.language.terms import Term as Term
from olsformula.language.terms import TermList, expand, is_error_term, term_tree, without
from olsformula.language.tree import ONE, ZERO, Node, bracketed, branch, chain, name

if TYPE_CHECKING:
    import formulaic

FormulaLike: TypeAlias = "str | formulaic.Formula"


@dataclass(frozen=True, eq=False)
class Formula(TermList):
    """The terms are those that get coefficients, endogenous regressors included.

    `accepts` names the parts that the model can fit. A formula that is made from this one is held to them too.
    """

    sections: Sections
    accepts: frozenset[Part]
    absorbed: tuple[AbsorbedFactor, ...]
    instruments: Instruments | None
    random_effects: tuple[RandomEffect, ...]
    strata: Strata | None

    @property
    def response(self) -> Node:
        """`NO_RESPONSE` if the formula is one-sided."""
        return self.sections.response

    @property
    def right(self) -> Node:
        """The right side as written, up to the first bar outside brackets."""
        return self.sections.right

    @cached_property
    def tree(self) -> Node:
        """The whole formula as written, with each dot replaced."""
        return self.sections.tree()

    @cached_property
    def names(self) -> list[str]:
        """The names and functions that the formula mentions."""
        return list(dict.fromkeys(node.head for node in self.tree.walk() if node.kind in ("name", "call")))

    @cached_property
    def used(self) -> frozenset[str]:
        """The variables of the terms that remain."""
        return frozenset(variable for term in self.terms for variable in term)

    @cached_property
    def part_variables(self) -> dict[str, Node]:
        """The variables that the absorbed factors, instruments, random effects and strata need in each row."""
        variables: dict[str, Node] = {}
        for part in (*self.absorbed, self.instruments, *self.random_effects, self.strata):
            if part:
                variables |= part.variables
        return variables

    def updated(self, change: object, rewrite: Callable[[Node], Node] | None = None) -> Formula:
        """Apply a formula in which `.` stands for this one's section, and simplify the result as R does.

        A section that the change leaves out is kept. `| 0` removes the absorbed factors. `rewrite` is applied
        before terms are added and removed.
        """
        old, new = self.sections, sections_of(parse(formula_text(change)))
        if new.excluded and self.instruments and not old.excluded:
            old = replace(old, after_bar=None)  # fixest's notation takes the place of AER's
        response = old.response if new.response == NO_RESPONSE else _replace_dots(new.response, old.response)
        sections = Sections(
            response,
            right=_replace_dots(new.right, old.right),
            after_bar=_updated_section(old.after_bar, new.after_bar),
            endogenous=_updated_section(old.endogenous, new.endogenous),
            excluded=_updated_section(old.excluded, new.excluded),
        )
        changed = _formula_of(sections, self.accepts)
        if rewrite:
            changed = changed.rewritten(rewrite)
        return changed.with_terms(changed.terms, cautions=changed.cautions)

    def with_terms(self, terms: Iterable[Term], cautions: tuple[str, ...] = ()) -> Formula:
        """The formula that lists these terms, made of this one's variables, and has the same other parts."""
        exogenous = tuple(terms)
        sections = replace(self.sections, after_bar=self._simplified_after_bar())
        if self.instruments and sections.excluded:
            regressors = exogenous
            exogenous = without(regressors, self.instruments.endogenous)
            excluded = expand(sections.excluded)
            sections = replace(
                sections,
                endogenous=_sum_of(without(regressors, exogenous), self.variables),
                excluded=_sum_of(excluded.terms, excluded.variables),
            )
        others = [*self.offsets, *map(bracketed, self.random_terms), *self.error_terms]
        right = _sum_of(exogenous, self.variables, others=others, intercept=self.intercept)
        return _formula_of(replace(sections, right=right), self.accepts, cautions=cautions)

    def with_response(self, response: Node) -> Formula:
        return _formula_of(replace(self.sections, response=response), self.accepts)

    def rewritten(self, rewrite: Callable[[Node], Node]) -> Formula:
        """The formula with `rewrite` applied to each section but the response."""
        old = self.sections
        after_bar, endogenous, excluded = (
            rewrite(part) if part else None for part in (old.after_bar, old.endogenous, old.excluded)
        )
        new = Sections(old.response, rewrite(old.right), after_bar=after_bar, endogenous=endogenous, excluded=excluded)
        return self if new == old else _formula_of(new, self.accepts)

    def term_tree(self, term: Term) -> Node:
        return term_tree(term, self.variables)

    def _simplified_after_bar(self) -> Node | None:
        if self.absorbed:
            return chain("+", [factor.written for factor in self.absorbed])
        if self.instruments and not self.sections.excluded:
            first_stage = self.instruments.first_stage
            return _sum_of(first_stage.terms, first_stage.variables, intercept=first_stage.intercept)
        return None


def read_formula(
    formula: object, columns: Iterable[str], *, accepts: Collection[Part] = (), needs_response: bool = True
) -> Formula:
    """Parse and expand a formula, in which `.` stands for the other `columns`. Parts not in `accepts` are refused."""
    text = formula_text(formula)
    has_dot = "." in text and _has_dot(text)
    return _read(text, tuple(columns) if has_dot else (), frozenset(accepts), needs_response)


def formula_text(formula: object) -> str:
    """The text of a formula that is given as text or as a `formulaic.Formula`."""
    text = text_if_formula(formula)
    if not isinstance(text, str):
        raise FormulaError(f'the formula comes first and is text such as "y ~ x", not a {type(text).__name__}')
    return text


def term_label(term: Sequence[str]) -> str:
    return ":".join(term)


@lru_cache(maxsize=256)
def _has_dot(text: str) -> bool:
    return "." in parse(text).names()


@lru_cache(maxsize=256)
def _read(text: str, columns: tuple[str, ...], accepts: frozenset[Part], needs_response: bool) -> Formula:
    tree = parse(text)
    if not has_tilde(tree):
        raise tree.error("a formula needs '~' between the response and the terms, as in y ~ x.")
    sections = sections_of(tree)
    if needs_response and sections.response == NO_RESPONSE:
        raise tree.error("the formula needs a response before '~', as in y ~ x.")
    if _has_dot(text):
        if not columns and "." in [*sections.response.names(), *sections.right.names()]:
            raise tree.error("'.' stands for the other columns of the data, but no data were given.")
        sections = _without_dots(sections, columns, accepts)
    return _formula_of(sections, accepts)


def _without_dots(sections: Sections, columns: Sequence[str], accepts: frozenset[Part]) -> Sections:
    """A dot stands for the columns that have no other role.

    As in lme4 and AER, it does include the grouping factors of random effects, and instruments in AER's notation.
    """
    after_bar = sections.after_bar
    has_dot_after_bar = after_bar is not None and "." in after_bar.names()
    is_aer = not sections.excluded and ("instruments" in accepts or has_dot_after_bar)
    other_roles = [sections.response, sections.endogenous, sections.excluded]
    other_roles += [node for node in sections.right.walk() if is_error_term(node)]
    if not is_aer:
        other_roles.append(after_bar)
    taken = {column for node in other_roles if node for column in node.names()}
    other_columns = chain("+", [name(column) for column in columns if column not in taken] or [ONE])

    if is_aer and after_bar and has_dot_after_bar:
        if "instruments" not in accepts:
            raise refusal("instruments", after_bar, shown=f"'| {after_bar.text}'")
        # In y ~ d + x | . - d + z the dot is the regressors. If they have a dot too, both are the other columns.
        meaning = other_columns if "." in sections.right.names() else sections.right
        after_bar = _replace_dots(after_bar, meaning, in_calls=False)
    right = _replace_dots(sections.right, other_columns, in_calls=False)
    return replace(sections, right=right, after_bar=after_bar)


def _updated_section(old: Node | None, change: Node | None) -> Node | None:
    if change is None:
        return old
    return _replace_dots(change, old or ZERO)


def _replace_dots(node: Node, meaning: Node, *, in_calls: bool = True, is_operand: bool = False) -> Node:
    """Put `meaning` for each dot, in brackets where operators around it would split it."""
    if node.kind == "name" and node.head == ".":
        return bracketed(meaning) if is_operand else meaning
    if not node.parts or (node.kind == "call" and not in_calls):
        return node
    has_operands = node.kind not in ("call", "bracket")
    parts = [_replace_dots(part, meaning, in_calls=in_calls, is_operand=has_operands) for part in node.parts]
    return branch(node.kind, node.head, parts, tags=node.tags, place=node.place)


def _sum_of(
    terms: Iterable[Term], variables: dict[str, Node], *, others: Sequence[Node] = (), intercept: bool = True
) -> Node:
    """The side that lists the terms, the simplest first, and then the others."""
    summands = [term_tree(term, variables) for term in sorted(terms, key=len)]
    summands = [*summands, *others] or [ONE]
    if intercept:
        return chain("+", summands)
    pluses = ["+"] * (len(summands) - 1)
    return branch("chain", "", [*summands, ONE], tags=[*pluses, "-"])


def _formula_of(sections: Sections, accepts: frozenset[Part], cautions: tuple[str, ...] = ()) -> Formula:
    """Expand each section. All formulas are made here, so none can have a part that its model does not accept."""
    response = None if sections.response == NO_RESPONSE else sections.response
    side = chain("+", [sections.endogenous, sections.right]) if sections.endogenous else sections.right
    regressors = expand(side, response=response, accepts=accepts)
    if "random_effects" in accepts:
        refuse_covariance_structures(regressors.variables.values())
    instruments = _instruments(sections, regressors, accepts)
    if instruments and response:
        instruments.refuse_response(response)
    is_aer = instruments is not None and not sections.excluded
    return Formula(
        variables=regressors.variables,
        terms=regressors.terms,
        intercept=regressors.intercept,
        offsets=regressors.offsets,
        random_terms=regressors.random_terms,
        error_terms=regressors.error_terms,
        cautions=cautions + regressors.cautions,
        sections=sections,
        accepts=accepts,
        absorbed=() if is_aer else _absorbed(sections.after_bar, accepts),
        instruments=instruments,
        random_effects=tuple(effect for bar in regressors.random_terms for effect in random_effects_of(bar)),
        strata=strata_of(regressors.error_terms),
    )


def _instruments(sections: Sections, regressors: TermList, accepts: frozenset[Part]) -> Instruments | None:
    """A lone bar gives instruments to a model that accepts them, and absorbed factors to any other."""
    after_bar, endogenous, excluded = sections.after_bar, sections.endogenous, sections.excluded
    if endogenous and excluded:
        if "instruments" not in accepts:
            raise refusal("instruments", excluded, shown=f"'{endogenous.text} ~ {excluded.text}'")
        return listed_apart(regressors, exogenous=sections.right, endogenous=endogenous, excluded=excluded)
    if after_bar is None:
        return None
    if "instruments" in accepts:
        return listed_in_full(regressors, after_bar)
    if repeats_a_regressor(regressors, after_bar):
        hint = "It is read so because a term stands on both sides of the bar."
        raise refusal("instruments", after_bar, shown=f"'| {after_bar.text}'", hint=hint)
    return None


def _absorbed(after_bar: Node | None, accepts: frozenset[Part]) -> tuple[AbsorbedFactor, ...]:
    if after_bar is None:
        return ()
    if "absorbed" not in accepts:
        hint = "A random effect needs brackets, as in (1 | g)." if "random_effects" in accepts else ""
        raise refusal("absorbed", after_bar, shown=f"'| {after_bar.text}'", hint=hint)
    return absorbed_factors(after_bar)
