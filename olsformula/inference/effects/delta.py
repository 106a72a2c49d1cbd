"""The delta method: g(b) has about the variance of J b, where J is the gradient of g at the estimates."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from olsformula.design.design import INTERCEPT
from olsformula.design.variables import find_label, plain_spelling
from olsformula.errors import FormulaError, ModelError, did_you_mean, listed
from olsformula.inference.effects.derivatives import Differentiation
from olsformula.language.evaluate import BUILT_IN, Scope
from olsformula.language.parser import parse
from olsformula.language.sample import Extent
from olsformula.language.tree import NAME_PATTERN, Node, quoted
from olsformula.language.values import numbers
from olsformula.models.combinations import Combinations
from olsformula.models.estimates import Estimates
from olsformula.sources.memory import DictTable

_TOKEN = re.compile(rf"`(?:\\.|[^`\\])*`|{NAME_PATTERN}|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|.", re.DOTALL)
_CONTINUES_A_LABEL = re.compile(r"[\w.:(]")


def delta_method(estimates: Estimates, expressions: Sequence[str], constants: Mapping[str, Any]) -> Combinations:
    """An expression that uses an aliased coefficient is NaN, unless the data determine it all the same."""
    labels = estimates.design.names
    values = np.empty(len(expressions))
    jacobian = np.zeros((len(expressions), len(labels)))
    for row, text in enumerate(expressions):
        backticked = _with_backticks(text, labels)
        if _is_comparison(backticked):
            raise ModelError(
                f"{text!r} is a comparison, which has no standard error. Give the difference of its two sides"
            )
        tree = parse(backticked)
        columns = _columns(tree, labels, constants)
        if not columns:
            raise ModelError(f"{text!r} holds no coefficient. They are {listed(labels, 12)}")
        table = DictTable({name: estimates.solution.coefficients[[column]] for name, column in columns.items()})
        with np.errstate(all="ignore"):
            value = numbers(Scope(table, constants, {}, Extent.ALL).value(tree))
            if len(value) != 1:
                raise ModelError(f"{text!r} gives {len(value)} numbers. Give a list of expressions, one for each")
            values[row] = value[0]
            is_smooth = False
            for name, column in columns.items():
                scope = Scope(table, constants, {}, Extent.ALL)
                derivative = Differentiation(scope, name, is_row_by_row=False).of(tree)
                if derivative is not None:
                    jacobian[row, column] += derivative.item()
                    is_smooth = True
        if not is_smooth:
            raise ModelError(f"{text!r} changes only in steps, so the delta method does not apply. Use boot")
        # An aliased coefficient is held at zero, where a function of it can be flat, as its square is.
        if any(column not in estimates.solution.kept and not jacobian[row, column] for column in columns.values()):
            values[row] = np.nan
    return estimates.linearised(values, jacobian)


def _is_comparison(text: str) -> bool:
    """Whether =, < or > stands outside all brackets and backticks."""
    depth = 0
    for token in _TOKEN.findall(text):
        if token == "(":
            depth += 1
        elif token == ")":
            depth -= 1
        elif depth == 0 and token in ("=", "<", ">"):
            return True
    return False


def _columns(tree: Node, labels: Sequence[str], constants: Mapping[str, Any]) -> dict[str, int]:
    """The position of the coefficient that each name of the expression stands for."""
    columns = {}
    for name in tree.names():
        if name in labels and name in constants:
            raise ModelError(f"{name!r} is both a coefficient and a constant. Rename the constant")
        if name not in labels and (name in constants or name in BUILT_IN):
            continue
        if name == "Intercept" and name not in labels:
            label = find_label(INTERCEPT, labels, "there is no coefficient")
        else:
            label = _label(name, labels)
        if labels.count(label) > 1:
            raise ModelError(f"two coefficients have the label {label!r}. Rename one's column")
        columns[name] = labels.index(label)
    return columns


def _label(name: str, labels: Sequence[str]) -> str:
    try:
        return find_label(name, labels, "there is no coefficient")
    except ValueError:
        advice = did_you_mean(name, labels) or f" They are {listed(labels, 12)}. Give other values in constants=."
        raise FormulaError(f"there is no coefficient {name!r}.{advice}") from None


def _with_backticks(text: str, labels: Sequence[str]) -> str:
    """The text with each label made one name. Labels hold any signs, so each is found whole, the longest first."""
    plain_text = plain_spelling(text)
    spellings = {label: label for label in labels}
    for label in labels:
        spellings.setdefault(":".join(reversed(label.split(":"))), label)
    present = sorted((each for each in spellings if plain_spelling(each) in plain_text), key=len, reverse=True)
    patterns = [(_pattern(each), spellings[each]) for each in present]
    pieces = []
    position = 0
    while token := _TOKEN.match(text, position):
        piece, end = token.group(), token.end()
        follows_a_name = position > 0 and text[position - 1].isalnum()
        for pattern, label in patterns:
            found = None if follows_a_name else pattern.match(text, position)
            if found and not _CONTINUES_A_LABEL.match(text, found.end()):
                piece, end = quoted(label, "`"), found.end()
                if label == INTERCEPT:  # its brackets may be a call's, as in exp (Intercept)
                    piece = f"({piece})"
                break
        pieces.append(piece)
        position = end
    return "".join(pieces)


def _pattern(label: str) -> re.Pattern[str]:
    """Matches the label with any spacing, with either kind of quotes, and with ** for ^."""
    alternatives = {"^": r"(?:\^|\*\*)", '"': "[\"']"}
    signs = [alternatives.get(sign, re.escape(sign)) for sign in label if sign != " "]
    return re.compile(" *".join(signs))
