"""The parts that a formula may have beside its response and terms, and which function fits each.

A model names the parts that it accepts. Any other part is refused in the words of the table below.
"""

from typing import Literal, NamedTuple

from olsformula.errors import FormulaError
from olsformula.language.tree import Node

Part = Literal["absorbed", "instruments", "random_effects", "strata"]


class _Advice(NamedTuple):
    meaning: str
    function: str
    alternative: str


_ADVICE: dict[Part, _Advice] = {
    "absorbed": _Advice(
        meaning="asks for absorbed factors (fixed effects)",
        function="ols or glm",
        alternative="Adding each factor with '+', as in y ~ x + factor(g), gives the same slopes. "
        "If you mean a logical 'or', put it inside I().",
    ),
    "instruments": _Advice(
        meaning="gives instruments",
        function="ivreg",
        alternative="Two stages fitted by hand give the same estimates, but wrong standard errors.",
    ),
    "random_effects": _Advice(
        meaning="is a random effect",
        function="lmer",
        alternative="It fits a normal response: there is no glmer. "
        "You can also add the groups as a factor, or cluster the errors by them.",
    ),
    "strata": _Advice(
        meaning="gives error strata",
        function="aov",
        alternative="To test a term that varies only between units, fit the means of the units.",
    ),
}


def refusal(part: Part, node: Node, shown: str, hint: str = "") -> FormulaError:
    """The error for a part that the model does not accept. It quotes `shown` and underlines `node`."""
    advice = _ADVICE[part]
    message = (
        f"{shown} {advice.meaning}, which this model cannot fit. Use {advice.function}. {advice.alternative} {hint}"
    )
    return node.error(message.rstrip())
