"""The plain results that inference hands to the report."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple


class Role(Enum):
    """What a column of a table holds. The report rounds a column by its role, whatever its name."""

    NUMBER = "any other number"
    DF = "the degrees of freedom of a term or of a test"
    RESIDUAL_DF = "the residual, or denominator, degrees of freedom"
    SUM_OF_SQUARES = "a sum of squares"
    MEAN_SQUARE = "a sum of squares over its degrees of freedom"
    DEVIANCE = "the deviance of a model"
    DEVIANCE_CHANGE = "the difference between two deviances"
    CRITERION = "a log-likelihood, or a penalised one such as AIC"
    STATISTIC = "a t, z, F or Wald statistic"
    LIKELIHOOD_RATIO = "twice the difference between two log-likelihoods"
    P_VALUE = "a p-value"
    ESTIMATE = "an estimate"
    STANDARD_ERROR = "the standard error of an estimate"
    LIMIT = "one end of an interval"
    FLAG = "whether a row stands out"


class Column(NamedTuple):
    role: Role
    values: Any  # one number for each row


Columns = dict[str, Column]
RESIDUALS = "Residuals"


class Tabulated(NamedTuple):
    """A table of numbers, such as `Tabulated(rows=["a", "b"], columns={"Df": Column(Role.DF, [1, 2])})`."""

    rows: Sequence[Any]
    columns: Columns
    notes: Sequence[str] = ()
    residual_row: str | None = None  # the label of the row that has degrees of freedom but no test
    not_nested: tuple[int, int] | None = None  # the positions of two models between which no test applies


def numbered_rows(count: int) -> list[str]:
    """The labels of a table with a row for each model: "1", "2" and so on."""
    return [str(number) for number in range(1, count + 1)]


class Tested(NamedTuple):
    """One test. `name` is that of its statistic, and `parameter` holds its degrees of freedom by name."""

    method: str
    name: str
    statistic: float
    parameter: dict[str, float]
    p_value: float
    alternative: str = ""
