"""The way back from the scale of the linear predictor to that of the response.

A mean m becomes h(m), for the inverse h of the link or of the response's transformation. Its error becomes
|h'(m)| times as large, and the ends of its interval are carried over by h. Tests stay where they were.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from olsformula.arrays import Array
from olsformula.design.recipe import Recipe
from olsformula.errors import OlsFormulaError
from olsformula.language.functions.vectors import as_columns
from olsformula.language.numerals import format_number
from olsformula.language.sample import Extent
from olsformula.language.tree import Node
from olsformula.models.links import IDENTITY, Link, link_named
from olsformula.sources.memory import DictTable

_LOG_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0}
_LINK_OF_FUNCTION = {"logit": "logit", "qlogis": "logit", "qnorm": "probit"}
_ENDS = "the ends of the response"  # a name for them in a formula


@dataclass(frozen=True)
class Scale:
    """A predictor is `multiplier` times f(y + `shift`), where f is a power, a link, or the arcsine of the root."""

    name: str
    function: float | str  # the exponent, the link's name, or "asin.sqrt"
    multiplier: float = 1.0
    shift: float = 0.0
    then: Scale | None = None  # a transformation that was applied first, as in log(sqrt(y)), or under a link
    reaches_column: bool = False  # whether h gives a column itself. For log(y / 100) it gives only y / 100

    def inverse(self, predictor: Array) -> tuple[Array, Array]:
        """h and h'."""
        with np.errstate(all="ignore"):
            values, slopes = self._undone(predictor / self.multiplier)
        values, slopes = values - self.shift, slopes / self.multiplier
        if self.then is None:
            return values, slopes
        values, further_slopes = self.then.inverse(values)
        return values, slopes * further_slopes

    def interval(self, predictor: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
        """An end that lies past a pole of h, as 0 is of 1/y, becomes infinite."""
        values, slopes = self.inverse(predictor)
        from_lower, from_upper = self.inverse(lower)[0], self.inverse(upper)[0]
        lower, upper = np.where(slopes < 0, [from_upper, from_lower], [from_lower, from_upper])
        return np.where(lower > values, -np.inf, lower), np.where(upper < values, np.inf, upper)

    def of_contrasts(self) -> Scale | None:
        """The scale on which differences are logarithms of ratios, if there is one."""
        if self.shift or self.function not in ("log", "logit"):
            return None
        first = self.then
        if first is None:
            name = "log odds ratio" if self.function == "logit" else self.name
            return Scale(name, "log", self.multiplier)
        if self.function == "logit" or isinstance(first.function, str) or first.shift or first.then is not None:
            return None
        return Scale(self.name, "log", self.multiplier * first.function)  # the logarithm of a power

    def _undone(self, transformed: Array) -> tuple[Array, Array]:
        if self.function == "log":  # the link's own has a floor, which a ratio must not
            return np.exp(transformed), np.exp(transformed)
        if self.function == "asin.sqrt":
            angle = transformed.clip(0, math.pi / 2)
            return np.sin(angle) ** 2, np.sin(2 * angle)
        if isinstance(self.function, str):
            link = link_named(self.function)
            values = link.inverse(transformed)
            return values, link.slope(transformed, values)
        root = 1 / self.function
        if self.function % 2 == 1:  # an odd power keeps the sign
            sizes = np.abs(transformed)
            return np.sign(transformed) * sizes**root, root * sizes ** (root - 1)
        possible = np.maximum(transformed, 0)
        return possible**root, root * possible ** (root - 1)


def scale_of(link: Link, response: Node, recipe: Recipe) -> Scale | None:
    """None if the predictor is on the scale of the response, or its transformation is not known."""
    transformation = _transformation(response, recipe)
    if link is IDENTITY:
        return transformation
    exponents = {"sqrt": 0.5, "1/mu^2": -2.0}
    return _after(transformation, Scale(link.name, exponents.get(link.name, link.name)))


def is_function_call(response: Node) -> bool:
    return _bare(response).kind == "call"


def _after(first: Scale | None, second: Scale) -> Scale:
    if first is None:
        return second
    return replace(second, name=f"{first.name}[{second.name}]", then=first, reaches_column=first.reaches_column)


def _transformation(node: Node, recipe: Recipe) -> Scale | None:
    """What an expression does to the response. None if it does nothing, or nothing that is known."""
    node = _bare(node)
    if node.kind == "call":
        return _function(node, recipe)
    if node.kind == "unary" and node.head == "-":
        return _times(-1.0, _transformation(node.parts[0], recipe))
    if node.kind != "chain" or len(node.parts) != 2:
        return None
    (left, right), (operator,) = node.parts, node.tags
    first, second = _number(left), _number(right)
    if operator in ("^", "**") and second and second != 1:
        return _shifted(Scale(f"mu^{second:g}", second), left, recipe)
    if operator == "/" and first:
        return _times(first, _reciprocal(right, recipe))
    if operator == "*" and first:
        return _times(first, _transformation(right, recipe))
    if operator == "*" and second:
        return _times(second, _transformation(left, recipe))
    if operator == "/" and second:
        return _times(1 / second, _transformation(left, recipe))
    return None


def _reciprocal(denominator: Node, recipe: Recipe) -> Scale:
    denominator = _bare(denominator)
    if denominator.kind == "call" and denominator.head == "sqrt":
        return _shifted(Scale("1/sqrt(mu)", -0.5), denominator.parts[0], recipe)
    return _shifted(Scale("inverse", -1.0), denominator, recipe)


def _function(call: Node, recipe: Recipe) -> Scale | None:
    if call.head == "scale":
        return _standardised(call, recipe)
    if call.head == "log" and len(call.parts) == 2 and (base := _number(call.parts[1])):
        return _shifted(Scale(f"log (base {base:g})", "log", 1 / math.log(base)), call.parts[0], recipe)
    if len(call.parts) != 1:
        return None
    argument = _bare(call.parts[0])
    if call.head in _LOG_BASES:
        return _shifted(Scale(call.head, "log", 1 / math.log(_LOG_BASES[call.head])), argument, recipe)
    if call.head == "log1p":
        return _with_inner_function(Scale("log1p", "log", shift=1.0), argument, recipe)
    if call.head == "sqrt":
        return _shifted(Scale("sqrt", 0.5), argument, recipe)
    if call.head == "asin" and argument.kind == "call" and argument.head == "sqrt":
        return Scale("asin(sqrt(mu))", "asin.sqrt", reaches_column=_is_column(argument.parts[0]))
    if call.head in _LINK_OF_FUNCTION:
        link = _LINK_OF_FUNCTION[call.head]
        return Scale(link, link, reaches_column=_is_column(argument))
    return None


def _standardised(call: Node, recipe: Recipe) -> Scale | None:
    """scale() is a straight line, which its values at the two ends of the data determine."""
    moments = recipe.learned.get((call.text, 1))
    if moments is None or call.tags[0] not in ("", "x") or not moments.least < moments.most:
        return None
    ends = np.array([moments.least, moments.most])
    at_ends = replace(call, parts=(Node("name", _ENDS, _ENDS), *call.parts[1:]))
    knowing_ends = replace(recipe, constants={**recipe.constants, _ENDS: ends})
    try:
        scaled = knowing_ends.scope(DictTable({_ENDS: ends}), Extent.NEW).value(at_ends)
    except OlsFormulaError:  # its centre or spread is read from the rows
        return None
    low, high = as_columns(scaled).columns[0].tolist()
    spread = (moments.most - moments.least) / (high - low)
    centre = moments.least - low * spread
    line = Scale(f"scale({_rounded(centre)}, {_rounded(spread)})", 1.0, 1 / spread, -centre)
    return _with_inner_function(line, call.parts[0], recipe)


def _rounded(value: float) -> str:
    return format_number(float(f"{value:.3g}"), 3)


def _with_inner_function(scale: Scale, argument: Node, recipe: Recipe) -> Scale:
    """With the function, if any, that its argument applies first."""
    inner = _transformation(argument, recipe) if is_function_call(argument) else None
    return _after(inner, replace(scale, reaches_column=_is_column(argument)))


def _times(multiplier: float, scale: Scale | None) -> Scale | None:
    if scale is None or multiplier == 1:
        return scale
    return replace(scale, name=f"{multiplier:g}*{scale.name}", multiplier=multiplier * scale.multiplier)


def _shifted(scale: Scale, argument: Node, recipe: Recipe) -> Scale:
    """With the constant in an argument such as y + 1."""
    argument = _bare(argument)
    if argument.kind != "chain" or not set(argument.tags) <= {"+", "-"}:
        return _with_inner_function(scale, argument, recipe)
    signs = [-1 if operator == "-" else 1 for operator in ("+", *argument.tags)]
    shift = sum(sign * (_number(part) or 0.0) for sign, part in zip(signs, argument.parts))
    is_subtracted = any(sign < 0 and _number(part) is None for sign, part in zip(signs, argument.parts))
    if not shift or is_subtracted:
        return scale
    sign = "+" if shift > 0 else "-"
    shifted = replace(scale, name=f"{scale.name}(mu {sign} {abs(shift):g})", shift=shift)
    variables = [part for part in argument.parts if _number(part) is None]
    return _with_inner_function(shifted, variables[0], recipe) if len(variables) == 1 else shifted


def _is_column(node: Node) -> bool:
    return _bare(node).kind == "name"


def _bare(node: Node) -> Node:
    """Without the brackets and the I() around it."""
    while node.kind == "bracket" or (node.kind == "call" and node.head == "I"):
        node = node.parts[0]
    return node


def _number(node: Node) -> float | None:
    """The value of a literal such as 2, -0.5 or (1/3)."""
    node = _bare(node)
    if node.kind == "constant" and isinstance(node.value, int | float):
        return float(node.value)
    if node.kind == "unary" and node.head == "-" and (size := _number(node.parts[0])) is not None:
        return -size
    if node.kind == "chain" and node.tags == ("/",):
        numerator, denominator = map(_number, node.parts)
        if numerator is not None and denominator:
            return numerator / denominator
    return None
