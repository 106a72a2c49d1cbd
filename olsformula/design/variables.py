"""What the fit knows of each variable: its columns, or its levels and contrasts."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import pandas as pd

from olsformula import limits
from olsformula.design.census import Census
from olsformula.design.frame import ModelFrame
from olsformula.design.request import Request
from olsformula.errors import DataError, did_you_mean, finite_numbers, listed, warn
from olsformula.language.convert import as_value, label
from olsformula.language.evaluate import Scope
from olsformula.language.functions.contrasts import as_contrast, scheme_named
from olsformula.language.functions.factors import LevelCount
from olsformula.language.functions.indicators import is_indicator_call
from olsformula.language.labels import same_label_key
from olsformula.language.parser import parse
from olsformula.language.sample import Extent
from olsformula.language.text import are_misread_numbers, look_alikes, reads_as_quantity, why_not_numbers
from olsformula.language.tree import Node, name
from olsformula.language.values import LOGICAL_LEVELS, Contrast, Factor, Matrix
from olsformula.sources.table import Table

_MOST_NUMERALS_AS_LEVELS = 10


class Variable(NamedTuple):
    """Numeric with the suffixes of its columns, or a factor with levels."""

    suffixes: Sequence[str] = ("",)
    levels: tuple[str, ...] = ()
    contrast: Contrast = Contrast("treatment")
    is_power: bool = False
    has_own_labels: bool = False  # the suffixes are the whole labels, as those of i() are
    own_contrast: Contrast | None = None  # the one that contrasts= replaced, which random effects keep


def describe_variables(request: Request, frame: ModelFrame, census: Census | None) -> dict[str, Variable]:
    """`census` is needed only if there are factors."""
    described = {}
    for key, node in request.column_variables.items():
        value = frame.values[key]
        if isinstance(value, Factor) and census:
            contrast = value.contrast or Contrast("poly" if value.kind == "ordered" else "treatment")
            levels = _levels(node, census.levels[key], census.kept, is_for_a_fit=request.is_for_a_fit)
            described[key] = Variable(levels=levels, contrast=contrast)
        elif isinstance(value, Matrix) and is_indicator_call(node, request.env):
            described[key] = Variable(value.names or (), has_own_labels=True)
        elif isinstance(value, Matrix) and len(value.columns) != 1:
            suffixes = value.names or [str(column + 1) for column in range(len(value.columns))]
            described[key] = Variable(suffixes, is_power=_is_power(node))
        else:
            described[key] = Variable(is_power=bool(node.parts) and _is_power(node))
    for key, contrast in request.contrasts.items():
        if key in described:
            if not described[key].levels:
                raise DataError(f"contrasts apply to factors, but {key} is numeric. Write factor({key}) in both places")
            own = described[key]
            described[key] = own._replace(contrast=_read_contrast(contrast, own.levels), own_contrast=own.contrast)
    return described


def with_fewer_levels(variable: Variable, present: Collection[str]) -> Variable:
    """The factor with only the levels that are `present`, unless its contrasts need the others."""
    levels = tuple(level for level in variable.levels if level in present)
    contrast = variable.contrast
    fits_any_levels = isinstance(contrast.scheme, str) and contrast.columns is None
    if len(levels) < 2 or not fits_any_levels or contrast.base not in (None, 1, *levels):
        return variable
    return variable._replace(levels=levels)


def find_label(given: object, labels: Mapping[str, Any] | Sequence[str], complaint: str) -> str:
    """The label that `given` means: itself, with its spacing and Python spellings made R's, or in another order."""
    text = str(given)
    if text in labels:
        return text
    if name(text).text in labels:
        return name(text).text
    by_spelling = {plain_spelling(each): each for each in labels}
    if plain_spelling(text) in by_spelling:
        return by_spelling[plain_spelling(text)]
    parts = _plain_parts(text)
    reordered = [each for each in labels if _plain_parts(each) == parts]
    if len(reordered) == 1:
        return reordered[0]
    advice = did_you_mean(text, labels) or f" The choices are {listed(labels, 12)}"
    raise DataError(f"{complaint} {text!r}.{advice}")


def _plain_parts(text: str) -> list[str]:
    without_spaces = ":".join(piece.strip() for piece in text.split(":"))
    return sorted(map(plain_spelling, same_label_key(without_spaces)))


def plain_spelling(text: str) -> str:
    for python, r in (("**", "^"), ("'", '"'), ("True", "TRUE"), ("False", "FALSE"), (" ", ""), ("`", "")):
        text = text.replace(python, r)
    return text


@lru_cache(maxsize=1024)
def _is_power(node: Node) -> bool:
    return any("^" in part.tags or part.head in ("poly", "polym", "np.power") for part in node.walk())


def _levels(node: Node, count: LevelCount, rows: int, *, is_for_a_fit: bool) -> tuple[str, ...]:
    """A factor's levels, after refusing text that is surely no factor, and warning of levels that look mistaken."""
    if count.kind == "logical":
        return LOGICAL_LEVELS
    keeps_unused = not is_for_a_fit and count.kind != "text"
    distinct = len(count.declared() if keeps_unused else count.present)
    if count.kind == "text" and node.kind == "name":
        written = count.present | count.unused_text  # a mark in a row that was dropped still made the column text
        many_numerals = distinct > _MOST_NUMERALS_AS_LEVELS and reads_as_quantity(count.present)
        if many_numerals or are_misread_numbers(written):
            raise DataError(
                f"the column {node.head!r} is text, so each of its {distinct:,} values would become a level. "
                f"{why_not_numbers(written)}; or write factor({node.text}) if they are levels"
            )
        if is_for_a_fit and distinct == rows and rows > 2:
            advice = f"It holds {listed(sorted(count.present), 3)}. Convert it to numbers"
            if reads_as_quantity(count.present):
                advice = why_not_numbers(count.present)
            raise DataError(
                f"the column {node.head!r} is text with a different value in every row, like an identifier. "
                f"{advice}; or leave it out (- {node.text}), or write factor({node.text})"
            )
    if distinct > limits.COLUMNS:
        raise DataError(f"{node.text} has {distinct:,} levels, but a design is limited to {limits.COLUMNS:,} columns")
    levels = count.declared() if keeps_unused else count.occurring()
    if distinct < 2:
        raise DataError(
            f"{node.text} has only the level {levels[0]!r} in the rows used, but a factor needs 2. Leave it out"
        )
    if alike := look_alikes(levels):
        warn(
            f"{node.text} has levels that differ only by case, spaces or form: {listed(alike, 3)}. "
            "They are fitted apart."
        )
    if not all(map(str.strip, levels)):
        warn(f"{node.text} has an empty level, which is fitted like any other. If it means missing, replace it by NaN.")
    return levels


def _read_contrast(given: Any, levels: tuple[str, ...]) -> Contrast:
    """An entry of contrasts=: a scheme's name, an R expression, or numbers, whose labelled rows go by level."""
    if isinstance(given, str):
        if scheme := scheme_named(given):
            return Contrast(scheme)
        tree = parse(given)
        if tree.kind == "name":
            return as_contrast(as_value(given, "contrasts"))
        no_data = Scope(Table(1), {}, {}, Extent.ALL)
        return as_contrast(no_data.value(tree))
    is_labelled_vector = isinstance(given, pd.Series) and not isinstance(given.index, pd.RangeIndex)
    if (isinstance(given, pd.DataFrame) or is_labelled_vector) and set(levels) <= set(map(label, given.index)):
        given = given.rename(index=label).loc[list(levels)]
    coding = given if isinstance(given, pd.DataFrame) else finite_numbers("contrasts", given)
    return as_contrast(as_value(coding, "contrasts"))
