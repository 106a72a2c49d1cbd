"""A vector of lags stands for one term for each: l(x, 0:2) is l(x, 0) + l(x, 1) + l(x, 2), as in fixest."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from olsformula import limits
from olsformula.errors import DataError
from olsformula.language.convert import as_value
from olsformula.language.evaluate import Scope
from olsformula.language.functions.lags import LAG_FUNCTIONS
from olsformula.language.parser import parse
from olsformula.language.sample import Extent
from olsformula.language.table import FUNCTIONS, is_call_of_ours
from olsformula.language.tree import Node, bracketed, branch, chain, is_chain_of
from olsformula.language.values import Value, numbers


class _NoColumns:
    names = ()
    size = 1

    def column(self, name: str) -> Value:
        raise KeyError(name)


def with_single_lags(node: Node, env: Mapping[str, Any]) -> Node:
    """The formula, or a part of it, with each term of several lags written as their sum."""
    if is_call_of_ours(node, LAG_FUNCTIONS, env):
        return chain("+", _single_lags(node, env))
    if node.kind not in ("chain", "unary", "bracket"):
        return node
    parts = [with_single_lags(part, env) for part in node.parts]
    if parts == list(node.parts):
        return node
    if is_chain_of(node, "+"):  # the new sums join the old one, without brackets
        return chain("+", [each for part in parts for each in (part.parts if is_chain_of(part, "+") else [part])])
    if node.kind != "bracket" and not is_chain_of(node, "~", "|"):
        parts = [bracketed(new) if old.kind == "call" else new for old, new in zip(node.parts, parts)]
    return branch(node.kind, node.head, parts, tags=node.tags, place=node.place)


def _single_lags(call: Node, env: Mapping[str, Any]) -> list[Node]:
    try:
        _, arguments = FUNCTIONS[call.bare_head].match(call.parts, call.tags)
    except DataError:  # evaluating the call reports it
        return [call]
    if "x" not in arguments or "k" not in arguments:
        return [call]
    given = {name: as_value(env[name], name) for name in arguments["k"].names() if name in env}
    lags = numbers(Scope(_NoColumns(), env=given, learned={}, rows=Extent.ALL).value(arguments["k"]))
    if not 0 < len(lags) <= limits.TERMS or not np.isfinite(lags).all():
        raise call.error(f"the lags must be from 1 to {limits.TERMS:,} whole numbers, as in {call.head}(x, 0:2).")
    fill = [arguments["fill"]] if "fill" in arguments else []
    written = [[arguments["x"], parse(f"{lag:.15g}"), *fill] for lag in lags]
    return [branch("call", call.head, parts, tags=[""] * len(parts), place=call.place) for parts in written]
