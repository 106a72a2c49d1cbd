"""A short digest of a column that changes when the column does, at about the cost of adding it up.

Each cell's bits are read as an integer u. Every run of 512 cells gives sum(m_i * u_i) modulo 2^64, where
the multipliers m_i are odd, and distinct modulo 2^10. Integer sums are exact, so no NaN or huge neighbour
can hide an edit.

- An odd number has an inverse modulo 2^64, so a change to one cell always changes the sum.
- A swap within a run changes it by (m_i - m_j)(u_i - u_j), which is 0 only if the cells differ in no more
  than their 9 highest bits. A float keeps its sign there, so its bytes are read in reverse.
"""

import numpy as np

from olsformula.arrays import Array
from olsformula.language.values import Factor, Integers, Matrix, Value

_RUN = 512
_HIGH_BITS = np.random.default_rng(0).integers(2**54, size=_RUN, dtype=np.uint64) << np.uint64(10)
_MULTIPLIERS = _HIGH_BITS + np.arange(1, 2 * _RUN, 2, dtype=np.uint64)


def fingerprint(value: Value) -> bytes:
    if isinstance(value, Matrix):
        return b"".join(map(_of_vector, value.columns))
    if isinstance(value, Integers) and value.exact is not None and value.exact.dtype.kind in "iu":
        return _of_vector(value.exact)  # the floats are a copy
    return _of_vector(value.codes if isinstance(value, Factor) else np.asarray(value))


def _of_vector(cells: Array) -> bytes:
    if cells.itemsize > 8:  # no integer is as wide as a long double, and the fit reads it as a double
        cells = cells.astype(np.float64)
    integer = np.dtype(f"u{cells.itemsize}")
    words = cells.view(integer.newbyteorder() if cells.dtype == np.float64 else integer)
    in_runs = len(words) - len(words) % _RUN
    sums: Array = np.einsum("ij,j->i", words[:in_runs].reshape(-1, _RUN), _MULTIPLIERS)
    return sums.tobytes() + words[in_runs:].tobytes()
