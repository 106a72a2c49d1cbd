"""Contrasts C L b of marginal means L b, with the same kind of C in each family."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy

from olsformula import limits
from olsformula.arrays import Array
from olsformula.errors import ModelError, choose, finite_numbers, listed
from olsformula.inference.effects.means import Marginals

Method: TypeAlias = str | Mapping[str, Sequence[float]]

# The methods, and the adjustment that each has by default.
METHODS = {
    "pairwise": "tukey",
    "revpairwise": "tukey",
    "consec": "mvt",
    "poly": "none",
    "eff": "fdr",
    "trt.vs.ctrl": "dunnett",
    "trt.vs.ctrlk": "dunnett",
}
_ROUNDING = 1e-14  # of a sum, relative to the sizes of its terms
_ROUNDING_OF_COEFFICIENTS = 1e-8  # as the user may have written them
_MOST_CONTRASTS = 100_000
_DEGREES = ("linear", "quadratic", "cubic", "quartic", "degree 5", "degree 6")


class _Contrasts(NamedTuple):
    labels: list[str]
    matrix: Any  # sparse, with a column for each mean
    pairs: Array | None = None


class _Members(NamedTuple):
    """What is compared."""

    plain: list[str]  # as the user would name them
    written: list[str]  # as they stand in the label of a contrast


def checked(method: object) -> Method:
    if isinstance(method, list | tuple | np.ndarray):
        raise ModelError("the method's coefficients need a label. Give a dict, such as {'a against b': [1, -1, 0]}")
    if not isinstance(method, Mapping):
        return choose("method", method, METHODS)
    if not method:
        raise ModelError("method is an empty dict. Give coefficients, such as {'a against b': [1, -1, 0]}")
    return method


def contrasts(means: Marginals, method: Method, ref: object = None) -> Marginals:
    """Among the members of each family."""
    _require_use_of(ref, [method])
    names, families = means.names[: means.shown_count], means.families()
    _require_few(sum(_most_contrasts(method, family.stop - family.start) for family in families), means)
    sign = _sign(means)
    labels: list[tuple[str, ...]] = []
    blocks, pairs = [], []
    for family in families:
        members = _members(names, [label[: len(names)] for label in means.labels[family]])
        among = _contrasts_among(method, members, ref, sign)
        labels += [(label, *means.labels[family.start][len(names) :]) for label in among.labels]
        blocks.append(among.matrix)
        if among.pairs is not None:
            pairs.append(among.pairs + family.start)
    if not labels:
        raise _nothing_to_compare(names)
    applied = _applied(means, blocks, ["contrast"], labels)
    adjust = METHODS[method] if isinstance(method, str) else "none"
    return replace(applied, adjust=adjust, pairs=np.vstack(pairs) if pairs else None)


def interaction_contrasts(means: Marginals, methods: Sequence[Method], ref: object = None) -> Marginals:
    """Products of a contrast of each factor. One method serves them all."""
    names = means.names[: means.shown_count]
    if len(methods) not in (1, len(names)):
        raise ModelError(f"interaction needs one method, or one for each of {listed(names)}")
    if len(methods) == 1:
        methods = [methods[0]] * len(names)
    _require_use_of(ref, methods)
    labels: list[tuple[str, ...]] = []
    blocks = []
    for family in means.families():
        cells = [label[: len(names)] for label in means.labels[family]]
        levels = [list(dict.fromkeys(part)) for part in zip(*cells)]
        if cells != _crossed(levels):
            raise ModelError(f"interaction contrasts need every combination of {listed(names)}, but some are nested")
        _require_few(len(labels) + math.prod(map(_most_contrasts, methods, map(len, levels))), means)
        matrix: Any = scipy.sparse.csr_array([[1.0]])
        parts = []
        for name, own, method in zip(names, levels, methods):
            if len(own) < 2:
                raise _nothing_to_compare([name])
            among = _contrasts_among(method, _members([name], [(level,) for level in own]), ref, _sign(means))
            matrix = scipy.sparse.kron(among.matrix, matrix, format="csr")
            parts.append(among.labels)
        labels += [(*cell, *means.labels[family.start][len(names) :]) for cell in _crossed(parts)]
        blocks.append(matrix)
    kinds = [method if isinstance(method, str) else "custom" for method in methods]
    return _applied(means, blocks, [f"{name}_{kind}" for name, kind in zip(names, kinds)], labels)


def _crossed(parts: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """The first varies fastest."""
    return [cell[::-1] for cell in product(*parts[::-1])]


def _applied(means: Marginals, blocks: list[Any], names: list[str], labels: list[tuple[str, ...]]) -> Marginals:
    """The contrasts that have these labels, from the matrix C of each family."""
    matrix = scipy.sparse.csr_array(scipy.sparse.block_diag(blocks))
    matrix.eliminate_zeros()  # so that a mean which is NaN spoils only the contrasts that use it
    sum_to_zero = bool(np.all(np.abs(matrix.sum(axis=1)) <= _ROUNDING_OF_COEFFICIENTS * abs(matrix).sum(axis=1)))
    scale = means.scale.of_contrasts() if means.scale and sum_to_zero else None
    by_names = means.names[means.shown_count :]
    return replace(
        means,
        rows=_combined(matrix, means.rows),
        offsets=_combined(matrix, means.offsets),
        names=[*(f"{name}1" if name in by_names else name for name in names), *by_names],
        labels=labels,
        linear_name="estimate",
        response_name="odds.ratio" if scale and scale.name == "log odds ratio" else "ratio",
        scale=scale,
        stuck_on_scale=means.scale.name if means.scale and scale is None else means.stuck_on_scale,
        is_contrast=True,
        adjust="none",
        pairs=None,
    )


def _combined(matrix: Any, values: Array) -> Array:
    """What cancels is exactly zero. Else a contrast that the model fixes at zero would test rounding errors."""
    combined = np.asarray(matrix @ values)
    combined[np.abs(combined) < _ROUNDING * (abs(matrix) @ np.abs(values))] = 0.0
    return combined


def _sign(means: Marginals) -> str:
    """What stands between two members in a label: a ratio where logarithms are carried back."""
    scale = means.back_transform
    return "/" if scale and scale.of_contrasts() else "-"


def _members(names: Sequence[str], cells: Sequence[tuple[str, ...]]) -> _Members:
    """A prefix keeps numerals from reading as arithmetic, as in cyl4 - cyl6, and brackets do so for signs."""
    parts = []
    for name, part in zip(names, zip(*cells)):
        are_numerals = all(label.lstrip("-").replace(".", "", 1).isdigit() for label in part)
        parts.append([name + label for label in part] if are_numerals else part)
    written = [" ".join(cell) for cell in zip(*parts)]
    written = [f"({cell})" if any(sign in cell for sign in "-+*/") else cell for cell in written]
    return _Members([" ".join(cell) for cell in cells], written)


def _most_contrasts(method: Method, size: int) -> int:
    if not isinstance(method, str):
        return len(method)
    return size * (size - 1) // 2 if method.endswith("pairwise") else size


def _require_few(count: int, means: Marginals) -> None:
    most = min(_MOST_CONTRASTS, limits.BASIS_CELLS // max(means.rows.shape[1], 1))
    if count > most:
        raise ModelError(f"{len(means.rows):,} means make {count:,} pairs or contrasts, but the limit is {most:,}")


def _require_use_of(ref: object, methods: Sequence[Method]) -> None:
    if ref is not None and not any(isinstance(method, str) and method.startswith("trt") for method in methods):
        raise ModelError("ref names the control of 'trt.vs.ctrl', and no other method has one")


def _nothing_to_compare(names: Sequence[str]) -> ModelError:
    return ModelError(
        f"{', '.join(names)} has one value in the grid, so there is nothing to compare. Write factor() around it"
    )


def _contrasts_among(method: Method, members: _Members, ref: object, sign: str) -> _Contrasts:
    size = len(members.plain)
    if not isinstance(method, str):
        return _custom(method, members)
    if size < 2:
        return _Contrasts([], scipy.sparse.csr_array((0, size)))
    if method == "poly":
        coefficients = _polynomials(size)
        return _Contrasts(list(_DEGREES[: len(coefficients)]), scipy.sparse.csr_array(coefficients))
    if method == "eff":
        if size * size > limits.BASIS_CELLS:
            raise ModelError(f"the effects of {size:,} means are too many. Split them with by=")
        labels = [f"{member} effect" for member in members.written]
        return _Contrasts(labels, scipy.sparse.csr_array(np.eye(size) - 1 / size))
    if method == "pairwise":
        first, second = np.triu_indices(size, 1)
    elif method == "revpairwise":
        first, second = np.tril_indices(size, -1)
    elif method == "consec":
        first, second = np.arange(1, size), np.arange(size - 1)
    else:
        control = _control(members, ref, default=size - 1 if method == "trt.vs.ctrlk" else 0)
        first, second = np.delete(np.arange(size), control), np.full(size - 1, control)
    identity: Any = scipy.sparse.eye_array(size, format="csr")
    labels = [f"{members.written[a]} {sign} {members.written[b]}" for a, b in zip(first, second)]
    pairs = np.column_stack([first, second]) if method.endswith("pairwise") else None
    return _Contrasts(labels, identity[first] - identity[second], pairs)


def _control(members: _Members, ref: object, *, default: int) -> int:
    if ref is None:
        return default
    label = str(ref)
    if isinstance(ref, bool | np.bool_):
        label = label.upper()
    elif isinstance(ref, float):
        label = f"{ref:.15g}"
    for labels in members:
        if label in labels:
            return labels.index(label)
    raise ModelError(f"ref must be the label of a level, one of {listed(members.plain, 8)}, not {ref!r}")


def _custom(method: Mapping[str, Sequence[float]], members: _Members) -> _Contrasts:
    rows = [finite_numbers(f"the contrast {label!r}", given) for label, given in method.items()]
    for label, row in zip(method, rows):
        if row.shape != (len(members.plain),):
            raise ModelError(
                f"the contrast {label!r} needs {len(members.plain)} coefficients, "
                f"one for each of {listed(members.plain, 8)}, but has {row.size}"
            )
    return _Contrasts([str(label) for label in method], scipy.sparse.csr_array(np.array(rows)))


def _polynomials(size: int) -> Array:
    """Orthogonal over equally spaced levels, in the smallest whole numbers, as textbooks table them.

    With x centred, p[d + 1] = x p[d] - d^2 (n^2 - d^2) / (4 (4 d^2 - 1)) p[d - 1].
    """
    x = [Fraction(2 * level - size + 1, 2) for level in range(size)]
    previous, current, rows = [Fraction(1)] * size, x, []
    for degree in range(1, min(size - 1, len(_DEGREES)) + 1):
        denominator = math.lcm(*(value.denominator for value in current))
        whole = [int(value * denominator) for value in current]
        divisor = math.gcd(*whole)
        rows.append([value // divisor for value in whole])
        weight = Fraction(degree**2 * (size**2 - degree**2), 4 * (4 * degree**2 - 1))
        previous, current = current, [at * now - weight * before for at, now, before in zip(x, current, previous)]
    return np.array(rows, dtype=float)
