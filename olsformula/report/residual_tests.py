"""The results of tests and of Box-Cox."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from olsformula.inference.diagnostics.box_cox import PowerProfile
from olsformula.inference.results import Tested
from olsformula.language.numerals import format_number
from olsformula.report import numbers
from olsformula.report.document import Displayed, Document

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PLAIN_POWERS = {0.0: "log(.)", 0.5: "sqrt(.)", -1.0: "1/.", 2.0: ".^2", -0.5: "1/sqrt(.)"}  # the easiest first


class HypothesisTest(Displayed):
    """A test, with its `statistic`, its degrees of freedom as `parameter`, and its `p_value`.

    Examples:
        >>> from olsformula import examples, ols
        >>> test = ols("Y ~ X + I(X**2)", examples.quadratic()).bptest()
        >>> round(test.statistic, 3), test.parameter, round(test.p_value, 4)
        (3.391, 2, 0.1835)
    """

    def __init__(self, tested: Tested, data: str, *, variance_formula: str | None = None) -> None:
        self._tested, self._data = tested, data
        self._variance_formula = variance_formula
        self.method = tested.method
        self.statistic = tested.statistic
        self.p_value = tested.p_value
        parameters = tuple(tested.parameter.values())
        self.parameter: float | tuple[float, ...] | None = parameters or None
        if len(parameters) == 1:
            self.parameter = parameters[0]

    def _document(self) -> Document:
        tested = self._tested
        if self._variance_formula:  # car's layout for a test of the variance
            p_value = numbers.p_values([self.p_value], 5)[0]
            result = f"{tested.name} = {format_number(self.statistic)}, Df = {self.parameter}, p = {p_value}"
            return [f"{self.method} ", f"Variance formula: {self._variance_formula} ", result]
        tail = numbers.p_values([self.p_value], 4)[0]
        parts = [
            f"{name} = {format_number(value, 5)}"
            for name, value in {tested.name: self.statistic, **tested.parameter}.items()
        ]
        result = ", ".join([*parts, f"p-value {tail}" if tail.startswith("<") else f"p-value = {tail}"])
        alternative = [f"alternative hypothesis: {tested.alternative}"] if tested.alternative else []
        return ["", f"\t{self.method}", "", f"data:  {self._data}", result, *alternative, ""]


class BoxCox(Displayed):
    """The log-likelihood of each power as `profile`, the best `power`, and its `interval`.

    An end of the interval that lies beyond the powers tried is infinite.

    Examples:
        >>> from olsformula import examples, ols
        >>> result = ols("weight ~ light + soil", examples.plants()).boxcox()
        >>> result.interval[0] < result.power < result.interval[1]
        True
    """

    def __init__(self, found: PowerProfile, level: float, response: str) -> None:
        self._found, self._level, self._response = found, level, response
        self.profile = pd.Series(found.logliks, pd.Index(found.powers, name="lambda"), name="loglik")
        self.power = found.best
        self.interval = found.interval

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw the profile with its interval.

        Examples:
            >>> from olsformula import examples, ols
            >>> figure = ols("weight ~ light + soil", examples.plants()).boxcox([0, 0.5, 1]).plot()
            >>> figure.axes[0].lines[0].get_xdata().tolist()
            [0.0, 0.5, 1.0]
        """
        from olsformula.report.plots.studies import draw_power_profile

        return draw_power_profile(self._found, ax)

    def _document(self) -> Document:
        low, high = self.interval
        estimate = f"best power = {self.power:.3f}, {100 * self._level:g}% interval from {low:.3f} to {high:.3f}"
        return ["", "\tBox-Cox transformation", "", f"response:  {self._response}", estimate, self._advice(), ""]

    def _advice(self) -> str:
        low, high = self.interval
        if low <= 1 <= high:
            return "The interval holds 1, so the response needs no transformation."
        plain = [change for power, change in _PLAIN_POWERS.items() if low <= power <= high]
        change = plain[0] if plain else f".^{self.power:.2f}"
        return f'Try update("{change} ~ .")'
