"""Whether leaving a row out of least squares changes its residual e to exactly e / (1 - h).

That holds if the other rows' columns span the same space as before. So the formula may learn nothing from the
sample but levels, or the centre and scale of a variable whose shift other terms take up. Knots change the space.
"""

from __future__ import annotations

from olsformula.language.tree import Node
from olsformula.models.model import Model

_LEARN_LEVELS = ("factor", "as.factor", "ordered", "as.ordered", "C", "relevel", "interaction")
_LEARN_CENTRE_AND_SCALE = ("poly", "polym", "scale", "center", "standardize")


def learning_calls(model: Model, node: Node) -> list[Node]:
    """The calls within an expression whose values depend on the whole sample."""
    texts = {text for text, slot in model.data.recipe.learned if slot >= 0}
    return [part for part in node.walk() if part.text in texts]


def span_is_fixed(model: Model) -> bool:
    for key, node in model.data.request.variables.items():
        learners = learning_calls(model, node)
        if not learners:
            continue
        if len(learners) > 1 or learners[0] is not node or key not in model.formula.used:
            return False
        function = node.bare_head
        if function in _LEARN_LEVELS:
            continue
        if function not in _LEARN_CENTRE_AND_SCALE or not _shift_is_taken_up(model, key):
            return False
    return True


def _shift_is_taken_up(model: Model, key: str) -> bool:
    """Whether each term with the variable is also in the model without it."""
    terms = {frozenset(coded.term) for coded in model.design.coded}
    if model.design.constant:
        terms.add(frozenset())
    return all(term - {key} in terms for term in terms)
