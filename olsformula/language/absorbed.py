"""Absorbed factors, in fixest's notation.

g        an intercept for each level of g
a^b      an intercept for each combination of levels
g[t, u]  an intercept, and a slope in t and in u, for each level
g[[t]]   the slope alone
"""

from dataclasses import dataclass

from olsformula.language.tree import DOUBLE_INDEX, Node, by_text, is_chain_of


@dataclass(frozen=True)
class AbsorbedFactor:
    """The levels are the combinations of `factors`. Each has its own `slopes`, and perhaps an intercept."""

    written: Node
    factors: tuple[Node, ...]
    slopes: tuple[Node, ...]
    intercept: bool

    @property
    def variables(self) -> dict[str, Node]:
        return by_text([*self.factors, *self.slopes])


def absorbed_factors(side: Node) -> tuple[AbsorbedFactor, ...]:
    """The factors of a sum, in order. A 0 or a 1 stands for none."""
    return tuple(_absorbed_factor(node) for node in _summands(side).values())


def _summands(side: Node) -> dict[str, Node]:
    if side.kind == "bracket":
        return _summands(side.parts[0])
    if side.kind == "constant" and side.value in (0, 1):
        return {}
    if not is_chain_of(side, "+", "-"):
        return {side.text: side}
    summands = _summands(side.parts[0])
    for operator, part in zip(side.tags, side.parts[1:]):
        if operator == "+":
            summands |= _summands(part)
        else:
            for removed in _summands(part):
                summands.pop(removed, None)
    return summands


def _absorbed_factor(written: Node) -> AbsorbedFactor:
    factors = _combined(written)
    slopes: list[Node] = []
    last = factors[-1]  # an index binds more tightly than ^, so in a^b[t] it hangs on b
    if last.kind == "index":
        owner, *slopes = last.parts
        factors = [*factors[:-1], *_combined(owner)]
        if not slopes or any(slope.kind not in ("name", "call") for slope in slopes):
            raise last.error("varying slopes are variables with commas between them, as in g[t] or g[t, u].")
    for factor in factors:
        if factor.kind not in ("name", "call") or factor.head == ".":
            raise factor.error(
                f"{factor.text} cannot be absorbed. Write g for a factor, a^b for a combination, "
                "and g[t] for a varying slope."
            )
    return AbsorbedFactor(written, tuple(factors), tuple(slopes), intercept=last.head != DOUBLE_INDEX)


def _combined(node: Node) -> list[Node]:
    """The a, b and c of a^b^c."""
    if node.kind == "bracket" or is_chain_of(node, "^"):
        return [factor for part in node.parts for factor in _combined(part)]
    return [node]
