"""How a factor becomes columns, and which factors of a term get contrasts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.errors import DataError, listed
from olsformula.language.formula import Term
from olsformula.language.functions.contrasts import scheme_matrix
from olsformula.language.values import Contrast, Matrix


@dataclass(frozen=True)
class Coding:
    """Either dummies, each for one of `indicated` levels, or the rows of `matrix`."""

    levels: int
    suffixes: Sequence[str]
    indicated: Array | None = None
    matrix: Array | None = None

    @staticmethod
    def dummies(levels: Sequence[str], without: int | None = None) -> Coding:
        indicated = [code for code in range(len(levels)) if code != without]
        return Coding(len(levels), [levels[code] for code in indicated], np.array(indicated))

    def columns(self, codes: Array) -> Array:
        """One row for each column."""
        return self.matrix.take(codes, axis=1) if self.matrix is not None else np.equal.outer(self.indicated, codes)

    @cached_property
    def sparse(self) -> Any:
        """Levels by columns."""
        if self.matrix is not None:
            return scipy.sparse.csr_array(self.matrix.T)
        count = len(self.suffixes)
        return scipy.sparse.csr_array((np.ones(count), (self.indicated, np.arange(count))), shape=(self.levels, count))


def contrast_coding(name: str, levels: Sequence[str], contrast: Contrast) -> Coding:
    scheme, count = contrast.scheme, len(levels)
    if isinstance(scheme, str) and scheme in ("treatment", "SAS"):
        coding = Coding.dummies(levels, count - 1 if scheme == "SAS" else _base(name, levels, contrast.base))
        kept = slice(contrast.columns)
        return (
            coding
            if contrast.columns is None
            else Coding(count, coding.suffixes[kept], np.asarray(coding.indicated)[kept])
        )
    given = scheme if isinstance(scheme, Matrix) else scheme_matrix(scheme, count)
    if len(given) != count or not np.isfinite(given.columns).all():
        raise DataError(
            f"the contrasts for {name} need a row of numbers for each of its {count} levels in use, not {len(given)}"
        )
    wanted = min(contrast.columns or len(given.columns), count - 1) if contrast.columns else len(given.columns)
    matrix = _completed(name, given.columns, wanted)[:wanted]
    names = [*given.names, *[""] * wanted] if given.names else [str(column + 1) for column in range(wanted)]
    return Coding(count, names[:wanted], matrix=np.ascontiguousarray(matrix))


def _base(name: str, levels: Sequence[str], base: int | str | None) -> int:
    if base is None or (isinstance(base, int) and base <= len(levels)):
        return (base or 1) - 1
    if base not in levels:
        raise DataError(f"the base {base!r} is not among the levels of {name}: {listed(levels, 8)}")
    return levels.index(base)


def _completed(name: str, contrasts: Array, wanted: int) -> Array:
    """Fill up with orthonormal contrasts, so that the factor keeps its degrees of freedom."""
    if len(contrasts) >= wanted:
        return contrasts
    given = np.vstack([np.ones(contrasts.shape[1]), contrasts]).T
    if np.linalg.matrix_rank(given) < given.shape[1]:
        raise DataError(f"the contrasts for {name} are not independent of each other and of the mean")
    return np.vstack([contrasts, np.linalg.qr(given, mode="complete")[0].T[given.shape[1] :]])


class CodedTerm(NamedTuple):
    term: Term
    in_full: frozenset[str]  # the factors that get a dummy for every level, not contrasts


def code_terms(terms: Iterable[Term], intercept: bool, is_factor: Callable[[str], bool]) -> list[CodedTerm]:
    """A factor gets contrasts if the rest of its term is empty or lies within an earlier term.

    Without an intercept, the first factor of all gets dummies instead.
    """
    coded = []
    earlier: dict[str, set[int]] = defaultdict(set)
    has_constant = intercept
    for position, term in enumerate(terms):
        factors = [variable for variable in term if is_factor(variable)]
        in_full = {
            factor
            for factor in (factors if len(term) > 1 else ())
            if not set.intersection(*(earlier[other] for other in term if other != factor))
        }
        if factors and not has_constant:
            in_full.add(factors[0])
            has_constant = True
        coded.append(CodedTerm(term, frozenset(in_full)))
        for variable in term:
            earlier[variable].add(position)
    return coded
