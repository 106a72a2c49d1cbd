"""`Fit`: the methods that every kind of model has."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar, NoReturn

from olsformula.fit.guesses import missing_method
from olsformula.fit.methods.collinearity import Collinearity
from olsformula.fit.methods.groups import GroupDifferences
from olsformula.fit.methods.hypotheses import Hypotheses
from olsformula.fit.methods.means import Means
from olsformula.fit.methods.plotting import Plotting
from olsformula.fit.methods.slopes import Slopes
from olsformula.fit.methods.storing import Storing
from olsformula.fit.methods.tidying import Tidying
from olsformula.report.document import Displayed, Document


class Fit(Tidying, Plotting, Hypotheses, GroupDifferences, Means, Slopes, Collinearity, Storing, Displayed):
    """A fitted model. An R function of a fit is a method here.

    Each kind of model has a subclass, which adds the methods that apply to it. Asking for a method that has no
    meaning for the model raises a `ModelError`. A fit is immutable, and its numbers never change.

    Examples:
        >>> from olsformula import examples, ols
        >>> df = examples.quadratic()
        >>> print(ols("Y ~ X + I(X**2)", df))
        <BLANKLINE>
        Call:
        ols(formula = Y ~ X + I(X^2), data = df)
        <BLANKLINE>
        Coefficients:
        (Intercept)            X       I(X^2)
             1.9706      -0.1942       0.5306
    """

    # For a method that only other kinds of fit have, what to do instead.
    _instead: ClassVar[Mapping[str, str]] = {}

    def _document(self) -> Document:
        return self._plain_summary()._fit_document()

    if not TYPE_CHECKING:  # a type checker must see a missing method as missing

        def __getattr__(self, name: str) -> NoReturn:
            if name.startswith("_"):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            raise missing_method(
                name,
                function_name=self._model.function_name,
                own=_public_names(type(self)),
                elsewhere={method for kind in _kinds_of(Fit) for method in _public_names(kind)},
                advice=self._instead,
            )


def _kinds_of(base: type[Fit]) -> Iterator[type[Fit]]:
    for kind in base.__subclasses__():
        yield kind
        yield from _kinds_of(kind)


def _public_names(kind: type[Fit]) -> list[str]:
    return [name for name in dir(kind) if not name.startswith("_")]
