"""Cut a formula at its tildes and outer bars, and put it together again.

    response ~ right | after_bar | endogenous ~ excluded

This is syntax alone. Whether `after_bar` holds absorbed factors or instruments is decided in `formula`.
"""

from dataclasses import dataclass

from olsformula.language.tree import Node, chain, is_chain_of, unary

NO_RESPONSE = Node("empty", "")


@dataclass(frozen=True)
class Sections:
    """`endogenous` and `excluded` are fixest's `d ~ z`, so a formula has both or neither."""

    response: Node
    right: Node
    after_bar: Node | None = None
    endogenous: Node | None = None
    excluded: Node | None = None

    def tree(self) -> Node:
        between_bars = [node for node in (self.right, self.after_bar, self.endogenous) if node]
        middle = chain("|", between_bars)
        sides = [unary("~", middle)] if self.response == NO_RESPONSE else [self.response, middle]
        if self.excluded:
            sides.append(self.excluded)
        return chain("~", sides)


def has_tilde(tree: Node) -> bool:
    return _is_one_sided(tree) or is_chain_of(tree, "~")


def sections_of(tree: Node) -> Sections:
    """An expression without a tilde is read as a right side."""
    response, middle, *after_second_tilde = _between_tildes(tree)
    right, *after_bars = _between_bars(middle)
    endogenous = excluded = None
    if after_second_tilde:
        if len(after_second_tilde) > 1 or not after_bars:
            raise tree.error("a formula has only one '~'.")
        endogenous, excluded = after_bars.pop(), after_second_tilde[0]
        if is_chain_of(excluded, "|", "||"):
            raise excluded.error("the instruments come last, as in y ~ x | firm | d ~ z.")
    if len(after_bars) > 1:
        raise middle.error("there are too many '|'. Join factors with '+', or put logic inside I().")
    after_bar = after_bars[0] if after_bars else None
    return Sections(response, right, after_bar=after_bar, endogenous=endogenous, excluded=excluded)


def _is_one_sided(tree: Node) -> bool:
    return tree.kind == "unary" and tree.head == "~"


def _between_tildes(tree: Node) -> list[Node]:
    if not has_tilde(tree):
        return [NO_RESPONSE, tree]
    first, *others = tree.parts if tree.kind == "chain" else [tree]
    if _is_one_sided(first):
        return [NO_RESPONSE, first.parts[0], *others]
    return [first, *others]


def _between_bars(side: Node) -> list[Node]:
    if not is_chain_of(side, "|", "||"):
        return [side]
    if "||" in side.tags:
        raise side.error("'||' needs brackets in a random effect, as in (x || g). Put logic inside I().")
    return list(side.parts)
