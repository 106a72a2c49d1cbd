"""Read the error structures of `gls`, as nlme writes them: corAR1(form = ~ time | group), varPower(form = ~ x)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import ModelError, did_you_mean, listed
from olsformula.language.parser import parse
from olsformula.language.tree import Node

CORRELATIONS = ("corAR1", "corCompSymm")
VARIANCES = ("varPower", "varExp", "varIdent", "varFixed")
FITTED = "fitted(.)"


class Structure(NamedTuple):
    """One correlation structure or variance function: name(value, form = ~ covariate | groups)."""

    name: str
    covariate: Node | None
    groups: tuple[Node, ...]
    value: float | None = None  # where the search starts, or stays if it is fixed
    is_fixed: bool = False

    @property
    def form(self) -> str:
        covariate = self.covariate.text if self.covariate else "1"
        separator = "/" if self.name in CORRELATIONS else " * "
        if not self.groups:
            return f"~{covariate}"
        return f"~{covariate} | {separator.join(group.text for group in self.groups)}"

    @property
    def uses_fitted(self) -> bool:
        return self.covariate is not None and self.covariate.text == FITTED

    @property
    def text(self) -> str:
        given = "" if self.value is None else f"{self.value:g}, "
        fixed = ", fixed = TRUE" if self.is_fixed else ""
        return f"{self.name}({given}form = {self.form}{fixed})"


class ErrorStructure(NamedTuple):
    correlation: Structure | None
    variances: tuple[Structure, ...]
    known: Array | None  # the covariance, up to a factor, of all rows of the data or of those used

    @staticmethod
    def read(correlation: Any, weights: str | Sequence[str] | None) -> ErrorStructure:
        if weights is None:
            weights = []
        texts = list(weights) if isinstance(weights, list | tuple) else [weights]
        if not all(isinstance(text, str) for text in texts):
            raise ModelError(
                "gls takes weights as a variance function, "
                "such as 'varFixed(~ v)' for a variance that is proportional to v"
            )
        variances: tuple[Structure, ...] = ()
        for tree in map(parse, texts):
            calls = tree.parts if tree.head.endswith("varComb") else [tree]
            variances += tuple(_read(call, VARIANCES) for call in calls)
        if correlation is None or isinstance(correlation, str):
            structure = _read(parse(correlation), CORRELATIONS) if correlation else None
            return ErrorStructure(structure, variances, known=None)
        try:
            return ErrorStructure(None, variances, np.array(correlation, dtype=float))
        except (TypeError, ValueError):
            raise ModelError("correlation is one structure, such as 'corAR1()', or a covariance matrix") from None

    @property
    def parts(self) -> list[Structure]:
        return [part for part in (self.correlation, *self.variances) if part is not None]

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The variables that the structures need."""
        found = (node for part in self.parts for node in (part.covariate, *part.groups) if node and node.text != FITTED)
        return tuple(dict.fromkeys(found))

    def includes(self, other: ErrorStructure) -> bool:
        """Whether the other is this one with some parameters held fixed."""
        if not np.array_equal(np.asarray(self.known), np.asarray(other.known)):
            return False
        held = {part for part in self.parts if part.is_fixed or part.name == "varFixed"}
        free = {(part.name, part.form) for part in self.parts if not part.is_fixed}
        return held <= set(other.parts) and all(part in held or (part.name, part.form) in free for part in other.parts)


def _read(tree: Node, names: tuple[str, ...]) -> Structure:
    if _is_formula(tree) and "varFixed" in names:
        return _checked(tree, Structure("varFixed", *_form(tree)))
    name = tree.bare_head
    if name not in names:
        advice = did_you_mean(name, names) or f" Choose from {listed(names)}."
        raise tree.error(f"this is not a structure that gls has.{advice}")
    structure = Structure(name, parse(FITTED) if name in ("varPower", "varExp") else None, ())
    for part, tag in zip(tree.parts, tree.tags):
        if _is_formula(part):
            covariate, groups = _form(part)
            structure = structure._replace(covariate=covariate, groups=groups)
        elif tag == "fixed" and part.text in ("TRUE", "T", "FALSE", "F"):
            structure = structure._replace(is_fixed=part.text.startswith("T"))
        elif (
            tag in ("", "value", "fixed")
            and structure.value is None
            and name not in ("varIdent", "varFixed")
            and (value := _number(part)) is not None
        ):
            structure = structure._replace(value=value, is_fixed=structure.is_fixed or tag == "fixed")
        else:
            raise part.error(f"{name} takes form = ~ ..., and most structures also one number as value or as fixed.")
    return _checked(tree, structure)


def _is_formula(node: Node) -> bool:
    return node.kind == "unary" and node.head == "~"


def _number(node: Node) -> float | None:
    """The value of a numeral, which may have a minus sign. None for anything else."""
    if node.kind == "unary" and node.head == "-":
        size = node.parts[0].value
        return -size if isinstance(size, float) else None
    return node.value if isinstance(node.value, float) else None


def _form(formula: Node) -> tuple[Node | None, tuple[Node, ...]]:
    """The covariate and the groups of ~ covariate | groups."""
    covariate = formula.parts[0]
    groups: tuple[Node, ...] = ()
    if covariate.kind == "chain" and covariate.tags == ("|",):
        covariate, grouping = covariate.parts
        groups = grouping.parts if grouping.kind == "chain" else (grouping,)
    return (None if covariate.text == "1" else covariate), groups


def _checked(tree: Node, structure: Structure) -> Structure:
    name = structure.name
    if name in ("varIdent", "corCompSymm") and not structure.groups:
        raise tree.error(f"{name} needs groups, as in {name}(form = ~ 1 | g).")
    if name in ("varFixed", "varPower", "varExp") and not structure.covariate:
        raise tree.error(f"{name} needs a covariate, as in {name}(form = ~ x).")
    if name == "varFixed" and structure.groups:
        raise tree.error("varFixed has no parameter that could differ between groups. Add varIdent(form = ~ 1 | g).")
    if name in VARIANCES and structure.is_fixed and structure.value is None:
        raise tree.error("there is no value to fix. varPower and varExp take one, as in fixed = 0.5.")
    if name in CORRELATIONS and not abs(structure.value or 0) < 1:
        raise tree.error("a correlation must lie between -1 and 1.")
    return structure._replace(covariate=None) if name in ("varIdent", "corCompSymm") else structure
