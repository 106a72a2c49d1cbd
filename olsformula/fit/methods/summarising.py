"""`summary`, whose type each kind of fit chooses."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from olsformula.errors import flag, whole_number
from olsformula.fit.base import FitState
from olsformula.report.summary import Summary

S = TypeVar("S", bound=Summary)


class Summarising(FitState):
    _summary_type: ClassVar[type[Summary]] = Summary

    def summary(self, correlation: bool = False, digits: int = 4) -> Summary:
        """R's summary, with R's fields as attributes. `correlation` adds the coefficients' to the printed form.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).summary().coefficients.round(3)
                         Estimate  Std. Error  t value  Pr(>|t|)
            (Intercept)     1.971       0.341    5.776     0.000
            X              -0.194       0.127   -1.531     0.138
            I(X^2)          0.531       0.079    6.686     0.000
        """
        self._warn_if_perfect()
        return self._summary_type(
            self._model,
            self._estimates,
            shows_correlation=flag("correlation", correlation),
            digits=whole_number("digits", digits, 1, 17),
        )

    def _plain_summary(self) -> Summary:
        return self._summary_type(self._model, self._estimates)


class SummarisedAs(Summarising, Generic[S]):
    """Tells a type checker which summary a kind of fit gives."""

    if TYPE_CHECKING:

        def summary(self, correlation: bool = False, digits: int = 4) -> S: ...
