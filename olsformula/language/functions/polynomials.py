"""`poly` and `polym`: polynomials that are orthonormal over the sample.

The polynomials P[0], P[1], ... satisfy sum_i P[j](x_i) P[k](x_i) = 1 if j = k, and 0 otherwise. Like all orthogonal
polynomials they obey a recurrence of three terms,

    b[k+1] P[k+1](x) = (x - a[k]) P[k](x) - b[k] P[k-1](x),    P[-1] = 0,    P[0] = 1 / b[0],

where a[k] = sum_i x_i P[k](x_i)^2, and b[k+1] scales P[k+1] to length 1 (the Stieltjes procedure). A fit keeps only
`a` and `b`, which give the columns for any new x.

For data in blocks: the tridiagonal matrix with `a` on its diagonal and b[1:] beside it defines a Gauss rule (Golub and
Welsch, 1969). Its degree + 1 weighted points have the same moments as the block's rows, as far as the recurrence needs
them. So two blocks merge by pooling their Gauss points, and running the procedure on those.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from olsformula import limits
from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.arguments import one_flag, one_integer
from olsformula.language.functions.vectors import as_columns, numbered_columns
from olsformula.language.sample import Sample
from olsformula.language.table import argument_nodes, function
from olsformula.language.values import Matrix, Value


class Recurrence(NamedTuple):
    """The coefficients of the recurrence. `a` is measured from `centre`, and b[0]^2 is the total weight."""

    degree: int
    centre: float
    a: list[float]
    b: list[float]
    distinct: Array  # the first few distinct values: fewer than degree + 1 cannot carry the polynomial

    @staticmethod
    def of(degree: int, points: Array, weights: Array | None = None, distinct: Array | None = None) -> Recurrence:
        if distinct is None:
            distinct = np.unique(points[: 50 * degree])
            if len(distinct) <= degree:  # the first rows usually hold enough, which saves sorting them all
                distinct = np.unique(points)
        centre = float(points.mean()) if len(points) else 0.0
        x = points - centre
        a: list[float] = []
        b: list[float] = []
        previous = np.zeros(1)
        current = np.ones(len(x)) if weights is None else np.sqrt(weights)
        for _ in range(min(degree + 1, len(distinct))):
            b.append(math.sqrt(current @ current))
            current /= b[-1]
            following = x * current
            following -= b[-1] * previous
            a.append(float(following @ current))
            following -= a[-1] * current
            previous, current = current, following
        return Recurrence(degree, centre, a, b, distinct[: degree + 1])

    def gauss_rule(self) -> tuple[Array, Array]:
        """The points, measured from `centre`, and their weights."""
        points, vectors = np.linalg.eigh(np.diag(self.a) + np.diag(self.b[1:], -1))
        return points, (self.b[0] * vectors[0]) ** 2

    def merge(self, other: Recurrence) -> Recurrence:
        if not self.a or not other.a:
            return self if self.a else other
        points, weights = self.gauss_rule()
        more_points, more_weights = other.gauss_rule()
        points = np.append(points, more_points + (other.centre - self.centre))
        distinct = np.union1d(self.distinct, other.distinct)
        merged = Recurrence.of(self.degree, points, np.append(weights, more_weights), distinct)
        return merged._replace(centre=self.centre, a=[a + merged.centre for a in merged.a])

    def columns(self, values: Array) -> Array:
        """P[1] to P[degree] at these values, one to a row of the result."""
        if len(self.a) <= self.degree:
            raise DataError(f"degree {self.degree} needs more than {len(self.a)} distinct values. Lower the degree")
        x = values - self.centre
        basis = np.empty((self.degree, len(x)))
        previous: Array | float = 0.0
        current: Array | float = 1 / self.b[0]
        for k, column in enumerate(basis):
            np.subtract(x, self.a[k], out=column)
            column *= current
            column -= self.b[k] * previous
            column /= self.b[k + 1]
            previous, current = current, column
        return basis


def _basis(sample: Sample, values: Array, degree: int, *, raw: bool) -> Array:
    if raw:
        return np.array([whole_power(values, power) for power in range(1, degree + 1)])

    def summarise() -> Recurrence:
        finite = np.isfinite(values)
        if np.isinf(values[~finite]).any():
            raise DataError("it holds infinite values")
        return Recurrence.of(degree, values if finite.all() else values[finite])

    recurrence: Recurrence = sample.learn(summarise, Recurrence.merge)
    return recurrence.columns(values)


def whole_power(values: Array, power: float) -> Array:
    """`values ** power`. NumPy's general power is many times slower on negative numbers than on positive ones."""
    if power == 2:
        return values * values
    magnitude = np.abs(values) ** power
    return np.asarray(np.copysign(magnitude, values) if power % 2 else magnitude)


def _exponents(variables: int, degree: int) -> list[tuple[int, ...]]:
    """The exponents of each product of total degree 1 to `degree`, the first variable's varying fastest."""
    products: list[tuple[int, ...]] = [()]
    for _ in range(variables):
        products = [
            (*powers, last) for last in range(degree + 1) for powers in products if sum(powers) + last <= degree
        ]
    return products[1:]  # the first is the constant


@function("polym")
def polym(sample: Sample, *values: Value, degree: Value | int = 1, raw: Value | bool = False) -> Matrix:
    if not values or any(value is None or len(value) != len(values[0]) for value in values):
        raise DataError("it takes variables of one length. Name the other arguments, as in degree = 2, raw = TRUE")
    highest = one_integer(degree, "the degree", 1, limits.DEGREE)
    columns = [column for value in values for column in as_columns(value).columns]
    sample.check_basis(math.comb(len(columns) + highest, highest) - 1)
    bases = [_basis(sample, column, highest, raw=one_flag(raw, "raw")) for column in columns]
    if len(bases) == 1:
        return numbered_columns(bases[0])
    exponents = _exponents(len(bases), highest)
    products = [math.prod(basis[power - 1] for basis, power in zip(bases, powers) if power) for powers in exponents]
    return Matrix(np.array(products), tuple(".".join(map(str, powers)) for powers in exponents))


@function("poly")
def poly(
    sample: Sample,
    x: Value,
    *others: Value,
    degree: Value | int = 1,
    raw: Value | bool = False,
    simple: Value | bool = False,
) -> Matrix:
    """R reads one unnamed number after x as the degree, and anything else as more variables."""
    one_flag(simple, "simple")  # in R it drops what predict needs, and leaves the columns as they are
    is_one_number = len(others) == 1 and others[0] is not None and len(others[0]) == 1
    if is_one_number and isinstance(degree, int):
        other_nodes, _ = argument_nodes(sample)
        if not sample.varies_by_row(other_nodes[0]):  # with one row, the z of poly(x, z) is one number too
            return polym(sample, x, degree=others[0], raw=raw)
    return polym(sample, x, *others, degree=degree, raw=raw)
