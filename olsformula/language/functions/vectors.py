"""What the functions share: lengths that must agree, work cell by cell, and vectors as matrices."""

from collections.abc import Callable, Sequence

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.tree import Node
from olsformula.language.values import Matrix, Value, numbers


def common_length(values: Sequence[Value | None]) -> int:
    """The length that values share. R would recycle a shorter vector, which is almost always a slip."""
    if not values or any(value is None for value in values):
        raise DataError("a value is needed, but there is none")
    lengths = {len(value) for value in values if value is not None} - {1}
    if len(lengths) > 1:
        raise DataError(f"the lengths {sorted(lengths)} differ. To compare with several values, write %in%")
    return lengths.pop() if lengths else 1


def elementwise(operation: Callable[..., Array], *values: Value | None) -> Value:
    """Apply an operation on numbers. A matrix stays a matrix."""
    common_length(values)
    if Matrix not in map(type, values):
        return operation(*map(numbers, values))
    matrices = [value for value in values if isinstance(value, Matrix)]
    if len({len(matrix.columns) for matrix in matrices} - {1}) > 1:
        raise DataError("the matrices differ in their number of columns")
    result = operation(*[value.columns if isinstance(value, Matrix) else numbers(value) for value in values])
    return Matrix(result, max(matrices, key=lambda matrix: len(matrix.columns)).names)


def enter_elementwise(operations: dict[str, Callable[[Array], Array]]) -> None:
    """Enter functions of one argument in the table. A key holds all the names of one."""
    for names, operation in operations.items():
        function(*names.split())(_of_one_argument(operation))


def _of_one_argument(operation: Callable[[Array], Array]) -> Callable[[Sample, Value], Value]:
    def run(sample: Sample, x: Value) -> Value:
        return elementwise(operation, x)

    return run


def cells(value: Value | None) -> Array:
    """All the numbers, with a matrix taken column by column."""
    return value.columns.ravel() if isinstance(value, Matrix) else numbers(value)


def is_na_constant(node: Node) -> bool:
    """A written NA takes the type of the values beside it."""
    return node.kind == "constant" and node.text == "NA"


def as_numbers(given: Value | float) -> Value:
    """An argument whose default is a plain number."""
    return np.array([float(given)]) if isinstance(given, int | float) else given


def flattened(value: Value) -> Value:
    """A matrix as one vector, column by column. Anything else stays as it is."""
    return cells(value) if isinstance(value, Matrix) else value


def as_columns(value: Value) -> Matrix:
    """A vector as a matrix of one column. A matrix stays as it is."""
    return value if isinstance(value, Matrix) else Matrix(numbers(value)[np.newaxis])


def numbered_columns(columns: Array) -> Matrix:
    """A basis whose columns are named 1, 2, and so on."""
    return Matrix(columns, tuple(str(position + 1) for position in range(len(columns))))


def undefined_where(undefined: Array, values: Array) -> Array:
    """The values with NaN in these places.

    The NaN is the root of -1, which raises NumPy's invalid flag. That is how the user comes to be told of these rows.
    """
    return np.asarray(values * np.sqrt(np.where(undefined, -1.0, 1.0)))


def require_rows_in_order(sample: Sample) -> None:
    """Refuse a call that moves a column's values between rows, if it has only a block or new rows to work on."""
    if any(map(sample.varies_by_row, sample.node.parts)):
        sample.needs_other_rows()
