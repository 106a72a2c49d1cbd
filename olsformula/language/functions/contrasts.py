"""`C` and the `contr.*` family."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from olsformula import limits
from olsformula.errors import DataError, listed
from olsformula.language.arguments import one_integer, one_word
from olsformula.language.functions.factors import new_factor, unchanged_factor
from olsformula.language.functions.vectors import as_columns
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import Contrast, Factor, Matrix, Value, has_words, numbers, words

SCHEMES = ("treatment", "sum", "helmert", "poly", "SAS")
_MOST_POLYNOMIAL_LEVELS = 95
_MOST_DENSE_LEVELS = 3000


def scheme_named(name: str) -> str | None:
    """The scheme that 'contr.sum', 'sum' or 'Sum' means."""
    return next((scheme for scheme in SCHEMES if scheme.lower() == name.removeprefix("contr.").lower()), None)


@lru_cache(maxsize=16)
def scheme_matrix(scheme: str, levels: int) -> Matrix:
    """The matrix of sum, Helmert or polynomial contrasts."""
    from formulaic.transforms import contrasts  # slow to import, and most fits need only treatment contrasts

    most = _MOST_POLYNOMIAL_LEVELS if scheme == "poly" else _MOST_DENSE_LEVELS
    if levels > most:
        raise DataError(f"{scheme} contrasts are limited to {most:,} levels, not {levels:,}. Use treatment contrasts")
    coder = {"sum": contrasts.SumContrasts, "helmert": contrasts.HelmertContrasts, "poly": contrasts.PolyContrasts}
    matrix = np.array(coder[scheme]().get_coding_matrix(range(levels)), dtype=float).T
    names = (".L", ".Q", ".C", *(f"^{power}" for power in range(4, levels)))[: levels - 1]
    return Matrix(matrix, names if scheme == "poly" else None)


def as_contrast(given: Value) -> Contrast:
    """Read the name of a scheme, a matrix, or one contrast as a vector."""
    if isinstance(given, Factor) and given.contrast:
        return given.contrast
    if isinstance(given, Matrix) and not len(given.columns):
        raise DataError("a matrix of contrasts needs a column. To leave the factor out, remove it from the formula")
    if not has_words(given):
        return Contrast(as_columns(given))
    if scheme := scheme_named(one_word(given, "the contrast")):
        return Contrast(scheme)
    raise DataError(f"{words(given)[0]!r} is not a contrast. Choose from {listed([f'contr.{s}' for s in SCHEMES])}")


@function("C")
def with_contrast(
    sample: Sample,
    object: Value,
    contr: Value | None = None,
    how_many: Value | None = None,
    base: Value | None = None,
    *,
    levels: Value | None = None,
) -> Factor:
    factor = unchanged_factor(sample, object) if levels is None else new_factor(sample, object, levels)
    default = "poly" if factor.kind == "ordered" else "treatment"
    contrast = Contrast(default) if contr is None else as_contrast(contr)
    if base is not None:
        if contrast.scheme != "treatment" or contrast.base is not None:
            raise DataError("base applies only to contr.treatment, and once. Write C(g, contr.treatment, base = 2)")
        contrast = replace(contrast, base=_reference(base))
    if how_many is not None:
        contrast = replace(contrast, columns=one_integer(how_many, "how.many", 1, limits.COLUMNS))
    elif isinstance(contrast.scheme, Matrix):
        contrast = replace(contrast, columns=len(factor.levels) - 1)
    return replace(factor, contrast=contrast)


def _reference(base: Value) -> int | str:
    return one_word(base, "base") if has_words(base) else one_integer(base, "base", 1, limits.COLUMNS)


def _for_any_levels(scheme: str, base: str | None = None) -> Factor:
    """A scheme that is not yet a matrix, as patsy and formulaic write it: C(g, Sum()) or C(g, contr.sum())."""
    return Factor(np.zeros(1, dtype=np.intp), (scheme,), "text", Contrast(scheme, base))


@function("Treatment")
def patsy_treatment(sample: Sample, reference: Value | None = None) -> Factor:
    return _for_any_levels("treatment", None if reference is None else one_word(reference, "reference"))


@function("Sum", "Helmert", "Poly")
def patsy_scheme(sample: Sample) -> Factor:
    return _for_any_levels(sample.function_name.lower())


def _level_names(n: Value) -> list[str]:
    if len(n) > _MOST_DENSE_LEVELS:
        raise DataError(f"a matrix of contrasts is limited to {_MOST_DENSE_LEVELS:,} levels, not {len(n):,}")
    if len(n) > 1:
        return words(n)
    return [str(level + 1) for level in range(one_integer(n, "the number of levels", 2, _MOST_DENSE_LEVELS))]


@function("contr.treatment", summary=True)
def treatment(sample: Sample, n: Value | None = None, base: Value | None = None) -> Value:
    """Without the number of levels it is formulaic's, which takes the label of the base."""
    if n is None:
        return patsy_treatment(sample, base)
    if base is None and len(n) == 1 and has_words(n):
        return patsy_treatment(sample, n)
    names = _level_names(n)
    sample.check_length(len(names) ** 2 / 9)  # a matrix may have nine times the cells of the longest vector
    omitted = 0 if base is None else one_integer(base, "base", 1, len(names)) - 1
    return Matrix(np.delete(np.eye(len(names)), omitted, axis=0), (*names[:omitted], *names[omitted + 1 :]))


@function("contr.SAS", summary=True)
def last_as_base(sample: Sample, n: Value | None = None) -> Value:
    if n is None:
        return _for_any_levels("SAS")
    return treatment(sample, n, np.array([len(_level_names(n))]))


@function("contr.sum", "contr.helmert", summary=True)
def dense_scheme(sample: Sample, n: Value | None = None) -> Value:
    scheme = sample.function_name.removeprefix("contr.")
    return _for_any_levels(scheme) if n is None else scheme_matrix(scheme, len(_level_names(n)))


@function("contr.poly", summary=True)
def polynomial(sample: Sample, n: Value | None = None, scores: Value | None = None) -> Value:
    """Orthogonal polynomials in the levels' scores."""
    from formulaic.transforms.contrasts import PolyContrasts

    if n is None and scores is None:
        return _for_any_levels("poly")
    count = len(numbers(scores) if n is None else _level_names(n))
    evenly_spaced = scheme_matrix("poly", count)
    if scores is None:
        return evenly_spaced
    places = numbers(scores)
    if len(places) != count or len(set(places.tolist())) != count or not np.isfinite(places).all():
        raise DataError(f"scores must be {count} different numbers, one for each level")
    matrix = PolyContrasts(scores=places.tolist()).get_coding_matrix(range(count))
    return Matrix(np.array(matrix, dtype=float).T, evenly_spaced.names)
