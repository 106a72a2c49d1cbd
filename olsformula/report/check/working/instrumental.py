"""The check of an `ivreg` fit."""

from __future__ import annotations

import math
from collections.abc import Iterator

from olsformula.inference.diagnostics.check.predictors import Predictor
from olsformula.inference.diagnostics.check.symptom import ALPHA, Symptom
from olsformula.inference.diagnostics.instruments import InstrumentTest, instrument_tests
from olsformula.inference.diagnostics.working import shape
from olsformula.models.instrumental.model import InstrumentalModel
from olsformula.report.check.finding import Finding
from olsformula.report.check.working.checker import Checker
from olsformula.report.check.working.subject import Subject

_WEAK_F = 10.0  # Staiger and Stock's (1997) rule
_STRONG_F = 16.4  # from which, with one instrument, a 5% test errs at most 10% of the time (Stock and Yogo, 2005)


class InstrumentalChecker(Checker[InstrumentalModel]):
    def findings_without_residuals(self) -> dict[str, Finding]:
        found = super().findings_without_residuals()
        if self.model.endogenous and not self.why_residuals_say_nothing():
            found["exogeneity"] = self._instruments()
        return found

    def rank(self) -> Finding:
        """Collinearity among the first stages is the weakness of the instruments, which has a row of its own."""
        if self.model.rank < self.model.design.width:
            return super().rank()
        return Finding("ok", "Every coefficient can be estimated.", effect=0)

    def _instruments(self) -> Finding:
        *stages, _, sargan = (InstrumentTest(*test) for test in instrument_tests(self.model, self.subject.robust))
        strengths = [stage.conditional_statistic if len(stages) > 1 else stage.statistic for stage in stages]
        strength, weakest = min(zip(strengths, self.model.endogenous))
        first_stage = f"first-stage F of {weakest} is {strength:.1f}"
        finding = Finding("warning", "", effect=strength, variable=weakest)
        remedies = (f"{self.subject.call}.first_stages()",)
        weak = finding._replace(
            remedies=remedies,
            stake="the estimates, which weak instruments pull towards least squares, and their intervals.",
        )
        if strength < _WEAK_F:
            return weak._replace(evidence=f"The instruments are weak: the {first_stage}, under {_WEAK_F:g}.")
        if sargan.p_value < 0.05:
            return finding._replace(
                verdict="warning" if sargan.p_value < ALPHA else "look",
                evidence="The instruments give different estimates, so by Sargan's test some are not exogenous",
                p_value=sargan.p_value,
                remedies=(f"{self.subject.call}.summary().diagnostics",),
                stake="the estimates. Only knowledge of the subject can say which instrument to drop.",
            )
        if strength < _STRONG_F:
            return weak._replace(verdict="look", evidence=f"The instruments are not strong: the {first_stage}.")
        if math.isnan(sargan.p_value):
            return finding._replace(verdict="untestable", evidence=f"The {first_stage}, but validity has no test here.")
        evidence = f"The {first_stage}, and the instruments agree."
        return finding._replace(verdict="ok", evidence=evidence, p_value=sargan.p_value)

    def _exogenous_predictors(self) -> list[Predictor]:
        """The errors go with an endogenous regressor by assumption, so they may bend or fan out along it."""
        variables = self.model.formula.variables
        labels = self.model.endogenous
        endogenous = {key for key in variables if any(label.startswith(key) for label in labels)}
        endogenous |= {column for key in endogenous for column in variables[key].names()}
        return [predictor for predictor in self.rows.predictors if predictor.name not in endogenous]

    def curvature(self) -> Symptom:
        return shape.curvature(self.rows, self._exogenous_predictors())

    def spread_predictors(self) -> list[Predictor]:
        return self._exogenous_predictors()

    def with_terms(self, change: str) -> Subject[InstrumentalModel] | None:
        """In AER's notation an exogenous term stands on both sides of the bar."""
        for refit in self._both_notations(change):
            if refit and refit.model.endogenous == self.model.endogenous:
                return refit
        return None

    def _both_notations(self, change: str) -> Iterator[Subject[InstrumentalModel] | None]:
        yield super().with_terms(change)
        yield super().with_terms(f"{change} | . {change}")
