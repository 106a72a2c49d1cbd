"""How a factor becomes columns, and which factors of a term get contrasts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.errors import DataError, listed
from olsformula.language.formula import Term
from olsformula.language.functions.contrasts import scheme_matrix
from olsformula.language.values import Contrast, Matrix

_FEW_LEVELS = 8


@dataclass(frozen=True)
class Coding:
    """The columns of a factor, in either or both of two forms.

    `indicated` gives the level that each dummy stands for. `matrix` has a row for each column and a column
    for each level. Dummies of a few levels have both, since looking up is then faster than comparing.
    """

    levels: int
    suffixes: Sequence[str]
    indicated: Array | None = None
    matrix: Array | None = None

    @staticmethod
    @lru_cache(maxsize=128)
    def dummies(levels: tuple[str, ...], without: int | None = None, most: int | None = None) -> Coding:
        """A dummy for each level but the one at the position `without`, or for the first `most` of those."""
        indicated = [code for code in range(len(levels)) if code != without][:most]
        matrix = np.eye(len(levels))[indicated] if len(levels) <= _FEW_LEVELS else None
        return Coding(len(levels), [levels[code] for code in indicated], np.array(indicated), matrix)

    def columns(self, codes: Array, out: Array | None = None) -> Array:
        """One row for each column."""
        if self.matrix is not None:
            return self.matrix.take(codes, axis=1, out=out, mode="clip")  # "raise" would copy through a buffer
        return np.asarray(np.equal(np.asarray(self.indicated)[:, np.newaxis], codes, out=out))

    @cached_property
    def sparse(self) -> Any:
        """Levels by columns."""
        if self.matrix is not None:
            return scipy.sparse.csr_array(self.matrix.T)
        count = len(self.suffixes)
        return scipy.sparse.csr_array((np.ones(count), (self.indicated, np.arange(count))), shape=(self.levels, count))


def contrast_coding(name: str, levels: tuple[str, ...], contrast: Contrast) -> Coding:
    scheme, count = contrast.scheme, len(levels)
    if isinstance(scheme, str) and scheme in ("treatment", "SAS"):
        reference = count - 1 if scheme == "SAS" else _base(name, levels, contrast.base)
        return Coding.dummies(levels, without=reference, most=contrast.columns)
    given = scheme if isinstance(scheme, Matrix) else scheme_matrix(scheme, count)
    if len(given) != count or not np.isfinite(given.columns).all():
        raise DataError(
            f"the contrasts for {name} need a row of numbers for each of its {count} levels in use, not {len(given)}"
        )
    wanted = min(contrast.columns, count - 1) if contrast.columns else len(given.columns)
    matrix = _completed(name, given.columns, wanted)[:wanted]
    numbered = [str(column + 1) for column in range(wanted)]
    suffixes = list(given.names or numbered)[:wanted]
    suffixes += [""] * (wanted - len(suffixes))  # the columns that were filled in have no names
    return Coding(count, suffixes, matrix=np.ascontiguousarray(matrix))


def _base(name: str, levels: Sequence[str], base: int | str | None) -> int:
    """The position of the reference level, which is given by its label, or by its number from 1."""
    if base is None:
        return 0
    if isinstance(base, int) and base <= len(levels):
        return base - 1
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
    basis, _ = np.linalg.qr(given, mode="complete")
    complement = basis[:, given.shape[1] :]
    return np.vstack([contrasts, complement.T])


class CodedTerm(NamedTuple):
    term: Term
    in_full: frozenset[str]  # the factors that get a dummy for every level, not contrasts


def code_terms(terms: Iterable[Term], intercept: bool, is_factor: Callable[[str], bool]) -> list[CodedTerm]:
    """A factor gets contrasts if the rest of its term is empty or lies within an earlier term.

    Without an intercept, the first factor of all gets dummies instead.
    """
    coded = []
    earlier: set[Term] = {()}
    containing: dict[str, list[Term]] = defaultdict(list)

    def has_appeared(rest: Term) -> bool:
        if rest in earlier:
            return True
        # A term that holds all of `rest` is listed under each of its variables, so the shortest list will do.
        fewest = min((containing[variable] for variable in rest), key=len)
        variables = set(rest)
        return any(variables.issubset(term) for term in fewest)

    has_constant = intercept
    for term in terms:
        factors = list(filter(is_factor, term))
        in_full = []
        for factor in factors:
            rest = tuple(variable for variable in term if variable != factor)
            if not has_appeared(rest):
                in_full.append(factor)
        if factors and not has_constant:
            in_full.append(factors[0])
            has_constant = True
        coded.append(CodedTerm(term, frozenset(in_full)))
        earlier.add(term)
        for variable in term:
            containing[variable].append(term)
    return coded
