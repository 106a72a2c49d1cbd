"""Random effects, in lme4's notation.

(x | g)      an intercept and a slope for each level of g, which may be correlated
(0 + x | g)  the slope alone
(x || g)     (1 | g) + (0 + x | g), which are independent
(1 | a:b)    an intercept for each combination of levels
(1 | a/b)    (1 | b:a) + (1 | a), with the labels and in the order that lme4 gives them
"""

from collections.abc import Iterable
from dataclasses import dataclass

from olsformula.language.conditions import may_be_random_effect
from olsformula.language.terms import TermList, expand, term_tree
from olsformula.language.tree import ONE, ZERO, Node, by_text, chain, is_chain_of

_COVARIANCE_STRUCTURES = ("us", "diag", "cs", "ar1")


@dataclass(frozen=True)
class RandomEffect:
    """The `effects` vary between the combinations of `factors`, with one covariance matrix."""

    effects: TermList
    factors: tuple[Node, ...]

    @property
    def group_label(self) -> str:
        return ":".join(factor.text for factor in self.factors)

    @property
    def variables(self) -> dict[str, Node]:
        return self.effects.variables | by_text(self.factors)


def random_effects_of(bar: Node) -> list[RandomEffect]:
    """All that one bracket with a bar stands for."""
    left, right = bar.parts
    effects = expand(left)
    if not effects.terms and not effects.intercept:
        raise left.error("this random effect has neither an intercept nor a slope.")
    if effects.offsets:
        raise left.error("an offset cannot be a random effect.")
    blocks = _independent(effects) if bar.tags[0] == "||" else [effects]
    groupings = _groupings(right)
    return [RandomEffect(block, factors) for block in blocks for factors in groupings]


def refuse_covariance_structures(variables: Iterable[Node]) -> None:
    """lme4 names them by a call around the bar, which would otherwise be read as a function of a logical 'or'."""
    for node in variables:
        if node.kind == "call" and node.head in _COVARIANCE_STRUCTURES and any(map(may_be_random_effect, node.parts)):
            raise node.error(
                f"lmer has no covariance structure {node.head}(). Write (x | g) for effects with any correlations, "
                "or (x || g) for independent ones. For equally correlated levels of a factor f, write (1 | g/f). "
                "For autocorrelated errors, use gls."
            )


def _independent(effects: TermList) -> list[TermList]:
    slopes = [expand(chain("+", [ZERO, term_tree(term, effects.variables)])) for term in effects.terms]
    return [expand(ONE), *slopes] if effects.intercept else slopes


def _groupings(side: Node) -> list[tuple[Node, ...]]:
    groups = expand(side)
    if not groups.terms:
        raise side.error("a grouping factor must follow the bar, as in (1 | g).")
    groupings = [tuple(groups.variables[variable] for variable in term) for term in groups.terms]
    while side.kind == "bracket":
        side = side.parts[0]
    if is_chain_of(side, "/"):  # the innermost factor comes first
        return [factors[::-1] for factors in reversed(groupings)]
    return groupings
