"""The check of a `glm`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

from olsformula.arrays import Array
from olsformula.inference.diagnostics.check.symptom import FITTED, Grade, Symptom
from olsformula.inference.diagnostics.working import counts, shape
from olsformula.models.generalized import ReweightedModel
from olsformula.models.glm.families import Binomial, Counts, NegativeBinomial, Poisson, Proportions
from olsformula.models.glm.quantile_residuals import quantile_residuals
from olsformula.report.check.calls import call_text, same_model_by
from olsformula.report.check.finding import Finding
from olsformula.report.check.wording import EXACT_FIT
from olsformula.report.check.working.checker import Checker
from olsformula.report.check.working.findings import Assessment
from olsformula.report.check.working.subject import Subject
from olsformula.report.negative_binomial import NO_OVERDISPERSION

Refits: TypeAlias = Iterator[Subject[ReweightedModel] | None]
_HEAVY_TAIL = 1.5
_USUAL_LINKS = ("log", "logit", "probit", "cloglog")
_NOTABLE_DISPERSION = 1.25
_NOTABLE_LINK_SHARE = 0.05  # a link is chosen for its meaning, and is seldom exactly right


class GlmChecker(Checker[ReweightedModel]):
    def __init__(self, subject: Subject[ReweightedModel]) -> None:
        super().__init__(subject)
        self.family = self.model.family
        self.is_binary = isinstance(self.family, Proportions) and not self.model.totals.proportions
        self.least_variance = 0.0 if self.family.has_dispersion else 1.0
        variance = () if self.is_binary else ("constant variance",)  # the mean of a 0/1 outcome fixes its variance
        zeros = ("zeros",) if isinstance(self.family, Counts) else ()
        self.assumptions = ("linearity", "independence", *variance, *zeros, "influence")

    @cached_property
    def residuals(self) -> Array:
        """Quantile residuals of a wrong distribution have means that follow the predictors. Pearson's do not."""
        if self.family.is_quasi or (self._has_fixed_variance and self._dispersion_symptom.grade is not Grade.OK):
            return self.rows.residuals
        return self.rows.of_rows(quantile_residuals)

    @property
    def _has_fixed_variance(self) -> bool:
        return isinstance(self.family, Poisson | Binomial) and not self.is_binary

    @cached_property
    def _dispersion_symptom(self) -> Symptom:
        return counts.dispersion(self.all_rows)

    def grade_as_remedy(self, assumption: str) -> Grade:
        """A quasi family does not rely on the zeros, but gives no chance of a zero, and so cannot explain them."""
        if assumption == "zeros" and self.family.is_quasi:
            return Grade.WARNING
        return super().grade_as_remedy(assumption)

    def rank(self) -> Finding:
        """Separated rows have weights near 0, which would inflate every variance."""
        if self._troubles and self.model.rank == self.model.design.width:
            return Finding("ok", "No column repeats another.", effect=0)
        return super().rank()

    def scale_of_distances(self) -> str:
        is_rescaled = self.least_variance and self._dispersion_symptom.effect > _NOTABLE_DISPERSION
        return " (allowing for the extra variance)" if is_rescaled else ""

    @property
    def _troubles(self) -> list[str]:
        return [trouble for trouble in self.model.troubles if trouble != NO_OVERDISPERSION]

    def why_residuals_say_nothing(self) -> str:
        if self.model.troubles and self.model.deviance < 1e-4:
            return "Every row is predicted perfectly, so"
        if not self.model.converged:
            return "The fit did not converge, so"
        if self.model.fits_exactly:
            return EXACT_FIT
        return super().why_residuals_say_nothing()

    def findings_without_residuals(self) -> dict[str, Finding]:
        found = super().findings_without_residuals()
        if self._troubles:
            words = " ".join(self._troubles).removeprefix("Separation: ")
            found["separation"] = Finding(
                "warning",
                words[0].upper() + words[1:],
                remedies=(call_text(f"{self.subject.call}.drop1", test="Chisq"),),
                stake="the estimates and their Wald tests. Likelihood-ratio tests still hold.",
            )
        elif self.family.support.includes_bounds:
            found["separation"] = Finding("ok", "Every estimate is finite.", effect=0)
        return found

    def curvature(self) -> Symptom:
        rows = self.rows
        predictors = list(rows.predictors)
        if self.model.rank > 2 and not self.model.absorbed_df:  # an absorbed effect holds the row's own noise
            predictors += rows.fitted
        symptom = shape.curvature(rows, predictors, least_variance=self.least_variance, is_binary=self.is_binary)
        if FITTED in symptom.variables and symptom.effect < _NOTABLE_LINK_SHARE:
            return symptom._replace(grade=min(symptom.grade, Grade.LOOK))
        return symptom

    def straightened(self, variable: str) -> Refits:
        yield from super().straightened(variable)
        if variable == FITTED and 1 < len(self.model.design.terms) <= 5:
            yield self.subject.after("update", ". ~ (.)^2")

    def rescaled(self) -> Refits:
        """The fit with another link. An offset belongs to the scale of its own."""
        family = self.family
        if self.model.data.request.offsets or isinstance(family, NegativeBinomial):
            return
        others = [link.name for link in family.links if link is not family.link and link.name in _USUAL_LINKS]
        for link in others[:2]:
            yield self.subject.after("update", family=f"{family.name}(link = {link})")

    def _in_family(self, name: str) -> Subject[ReweightedModel] | None:
        family = self.family
        text = name if family.link is family.links[0] else f"{name}(link = {family.link.name})"
        return self.subject.after("update", family=text)

    def constant_variance(self) -> Assessment:
        if self._has_fixed_variance:
            return self._dispersion()
        if isinstance(self.family, Counts | Proportions):
            return self._allowed_dispersion()
        assessment = super().constant_variance()
        return assessment._replace(refits=self._with_other_variance)

    def _with_other_variance(self) -> Refits:
        if self.all_rows.of_rows(type(self.model).observed).min() > 0:
            for name in ("Gamma", "inverse.gaussian", "gaussian"):
                if name != self.family.name:
                    yield self.subject.after("update", family=f"{name}(link = {self.family.link.name})")

    def _dispersion(self) -> Assessment:
        symptom = self._dispersion_symptom
        words = f"The variance is {symptom.effect:.3g} times what the {self.family.name} family allows"
        direction = "small" if symptom.effect > 1 else "large"
        stake = f"the standard errors and p-values, which are too {direction}."
        return self.assessed_variance(symptom, words, self._with_dispersion)._replace(stake=stake)

    def _with_dispersion(self) -> Refits:
        """The negative binomial comes first where there are zeros to explain."""
        is_overdispersed = isinstance(self.family, Poisson) and self._dispersion_symptom.effect > 1
        comes_first = is_overdispersed and self._zeros.grade is not Grade.OK
        if comes_first:
            yield self._negative_binomial
        yield self._in_family(f"quasi{self.family.name}")
        if is_overdispersed and not comes_first:
            yield self._negative_binomial

    @cached_property
    def _negative_binomial(self) -> Subject[ReweightedModel] | None:
        return self.subject.as_negative_binomial()

    def _allowed_dispersion(self) -> Assessment:
        """Of a quasi family or the negative binomial, against the variance that the Poisson or binomial would give."""
        if self.family.is_quasi:
            ratio = self.model.dispersion
            words = f"The dispersion is {ratio:.3g}"
        else:
            ratio = counts.variance_to_mean(self.rows)
            words = f"The variance is {ratio:.3g} times the mean"
            left = self._dispersion_symptom
            if left.effect > _HEAVY_TAIL and left.grade is Grade.WARNING:
                words = f"The variance is {left.effect:.3g} times what even this negative binomial allows"
                return self.assessed_variance(left._replace(grade=Grade.LOOK), words, lambda: iter([]))
        is_notable = not 1 / _NOTABLE_DISPERSION < ratio < _NOTABLE_DISPERSION
        grade = Grade.LOOK if is_notable else Grade.OK
        return Assessment(Symptom(grade, effect=ratio), words, handled_by="the family allows for")

    @cached_property
    def _zeros(self) -> Symptom:
        return counts.excess_zeros(self.all_rows) if isinstance(self.family, Counts) else Symptom()

    def _model_of_zeros(self) -> str:
        """The first part of a hurdle model."""
        if not self.subject.has_named_data:
            return ""
        request = self.model.data.request
        request = replace(request, formula=request.formula.updated("I(. > 0) ~ .", None))
        return same_model_by("glm", request, 'family="binomial"') or ""

    def zeros(self) -> Assessment | None:
        symptom = self._zeros
        if math.isnan(symptom.effect):
            return None
        expected = f"{symptom.detail:,.0f}" if symptom.detail >= 10 else f"{symptom.detail:.1f}"
        words = f"Zeros number {symptom.effect * symptom.detail:,.0f}, where the model expects {expected}"
        if self.family.is_quasi:
            return Assessment(symptom, words, handled_by="a quasi family does not rely on")
        return Assessment(
            symptom,
            words,
            lambda: iter([self._negative_binomial] if isinstance(self.family, Poisson) else []),
            advice=self._model_of_zeros(),
            stake="predicted chances of each count. Whether a count is zero may need a model of its own.",
        )
