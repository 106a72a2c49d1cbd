"""The tests and intervals of a mixed model: `anova`, `drop1`, `ranova` and `confint`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import scipy

from olsformula.design.variables import find_label
from olsformula.distributions import checked_level
from olsformula.errors import ModelError, choose, flag, texts, warn
from olsformula.fit.arguments import Caller
from olsformula.fit.base import FitState
from olsformula.fit.methods.extracting import Extracting
from olsformula.fit.methods.hypotheses import Hypotheses
from olsformula.fit.methods.selecting import terms_to_drop
from olsformula.indexes import text_index
from olsformula.inference.hypotheses.nesting import require_same_rows
from olsformula.inference.hypotheses.terms import named_test
from olsformula.inference.mixed.comparison import ratio_tests
from olsformula.inference.mixed.profile import Profile, variance_parameters
from olsformula.inference.mixed.random_terms import random_deletions
from olsformula.inference.mixed.terms import deletion_tests, term_tests
from olsformula.models.capabilities import Projection, WithLikelihood
from olsformula.models.mixed.model import MixedModel
from olsformula.report.mixed_tables import (
    fixed_deletions_table,
    mixed_comparison_table,
    random_deletions_table,
    satterthwaite_table,
)
from olsformula.report.numbers import percent_labels


class MixedTests(Hypotheses, Extracting):
    _model: MixedModel
    _usual_test_type = 3
    _compares_other_kinds = True

    def anova(
        self, *others: FitState, type: int | str | None = None, test: str | None = None, refit: bool = True
    ) -> pd.DataFrame:
        """Test each fixed term on Satterthwaite's degrees of freedom, or compare fits by their likelihoods.

        Args:
            others: Fits of `lmer` or `ols` to the same rows. The table puts them in order of size.
            type: 3, the default, tests each term with equal weights on the levels of other factors, whatever the
                contrasts. 2 tests it after all terms that do not contain it, and 1 after those before it.
            test: `"Chisq"` gives Wald's chi-square for the terms, in place of F.
            refit: Whether to compare fits by REML through their ML fits. Without that, they must have the same
                fixed effects.

        Examples:
            >>> from olsformula import examples, lmer, ols
            >>> fit = lmer("weight ~ light + soil + (1 | tray)", examples.plants())
            >>> fit.anova()["NumDF"].tolist()
            [1.0, 2.0]
            >>> fit.anova(ols("weight ~ light + soil", examples.plants()))["npar"].tolist()
            [5.0, 6.0]
        """
        if flag("refit", refit):
            return super().anova(*others, type=type, test=test)
        if not others or type is not None or not all(isinstance(other, FitState) for other in others):
            raise ModelError("refit=False is for comparing fits, as in anova(small, large, refit=False)")
        return self._compared((self, *others), test, refit=False)

    def _terms_tested(self, test_type: int, test: str | None) -> pd.DataFrame:
        if named_test(test, "F") != "F":
            return super()._terms_tested(test_type, test)
        tests = term_tests(self._model, self._estimates, test_type, range(len(self._model.design.terms)))
        return satterthwaite_table(tests, test_type)

    def _compared(self, fits: Sequence[FitState], test: str | None, *, refit: bool = True) -> pd.DataFrame:
        if test is not None:
            choose("test, for lmer fits,", test, ("Chisq", "LRT"))
        models = [_by_likelihood(fit, refit=refit) for fit in fits]
        for model in models:
            require_same_rows(self._model, model)
        _require_comparable(models)
        caller = Caller()
        numbered = [f"MODEL{number}" for number in range(1, len(fits) + 1)]
        names = [caller.name_of(fit, otherwise=number) for fit, number in zip(fits, numbered)]
        by_name = dict(zip(names if len(set(names)) == len(names) else numbered, models))
        was_refitted = any(model is not fit._model for model, fit in zip(models, fits))
        return mixed_comparison_table(ratio_tests(by_name), by_name, was_refitted=was_refitted)

    def drop1(self, scope: str | Sequence[str] | None = None, *, test: str | None = None) -> pd.DataFrame:
        """lmerTest's F test of each fixed term, by default each that no other term contains.

        Args:
            scope: The terms to test, as a formula (`"~ ."` for all) or a list.
            test: Only `"F"`. For a likelihood ratio, use `anova(small, large)`.

        Examples:
            >>> from olsformula import examples, lmer
            >>> lmer("weight ~ light * soil + (1 | tray)", examples.plants()).drop1().index.tolist()
            ['light:soil']
        """
        if named_test(test, "F") != "F":
            raise ModelError("drop1 gives F tests for an lmer fit. For a likelihood ratio, use anova(small, large)")
        model = self._model
        present = [frozenset(coded.term) for coded in model.design.coded]
        positions = [present.index(frozenset(term)) for term in terms_to_drop(model, scope)]
        return fixed_deletions_table(deletion_tests(model, self._estimates, positions), model.formula)

    def ranova(self) -> pd.DataFrame:
        """A likelihood-ratio test of each random slope, and of each random intercept that has no slope beside it.

        The p-values are conservative, since a variance of zero is on the boundary.

        Examples:
            >>> from olsformula import examples, lmer
            >>> lmer("weight ~ light + soil + (1 | tray)", examples.plants()).ranova().index.tolist()
            ['<none>', '(1 | tray)']
        """
        return random_deletions_table(random_deletions(self._model), self._model.formula)

    def confint(
        self,
        parm: str | Sequence[str] | None = None,
        level: float = 0.95,
        *,
        method: Literal["profile", "Wald", "Satterthwaite"] = "profile",
    ) -> pd.DataFrame:
        """Confidence intervals for the deviations and correlations of the random effects, and for the coefficients.

        The rows `.sig01`, `.sig02` and so on are in the order of `varcorr`, and `.sigma` is the residual deviation.

        Args:
            parm: Names of rows. `"theta_"` stands for all the deviations and correlations, and `"beta_"` for all
                the coefficients.
            level: The coverage.
            method: `"profile"` inverts the likelihood-ratio test under ML. The others cover only the coefficients:
                `"Wald"` with the normal quantile, and `"Satterthwaite"` with the t distributions of the summary.

        Examples:
            >>> from olsformula import examples, lmer
            >>> lmer("weight ~ light + soil + (1 | tray)", examples.plants()).confint().index[:4].tolist()
            ['.sig01', '.sigma', '(Intercept)', 'light']
        """
        if isinstance(parm, float) and 0 < parm < 1:
            raise ModelError(f"the first argument names parameters. Write confint(level={parm})")
        model, level = self._model, checked_level(level)
        chosen = choose("method", method, ("profile", "Wald", "Satterthwaite"))
        variances = variance_parameters(model)
        labels = [*variances, *model.design.names]
        rows = _chosen_rows(parm, labels, len(variances))
        kept = (len(variances) + model.solution.kept).tolist()
        coefficients = self._estimates.coefficients
        ends = np.full((len(labels), 2), np.nan)
        if chosen == "profile":
            profile = Profile(model, level)
            for row in rows:
                if row < len(variances):
                    ends[row] = profile.of_variance(variances[labels[row]])
                elif row in kept:
                    position = kept.index(row)
                    ends[row] = profile.of_combination(coefficients.values[position], coefficients.in_basis[position])
        elif chosen == "Wald":
            margins = scipy.special.ndtri((1 + level) / 2) * coefficients.errors
            ends[kept] = np.column_stack([coefficients.values - margins, coefficients.values + margins])
        else:
            ends[kept] = coefficients.intervals(level).T
        return pd.DataFrame(ends[rows], text_index([labels[row] for row in rows]), text_index(percent_labels(level)))


def _chosen_rows(parm: str | Sequence[str] | None, labels: list[str], variance_count: int) -> list[int]:
    everything = list(range(len(labels)))
    if parm is None:
        return everything
    sets = {"theta_": everything[:variance_count], "beta_": everything[variance_count:]}
    rows = []
    for name in texts("parm", parm):
        if name in sets and name not in labels:
            rows += sets[name]
        else:
            label = find_label(name, labels, "there is no parameter")
            rows += [row for row in everything if labels[row] == label]
    return rows


def _require_comparable(models: Sequence[WithLikelihood]) -> None:
    """A restricted likelihood is that of the residuals from the fixed effects, so others give other data."""
    is_restricted = [model.has_restricted_likelihood for model in models]
    if not any(is_restricted):
        return
    if not all(is_restricted):
        raise ModelError("a fit by REML cannot be tested against one by ML. Leave out refit=False")
    if len({frozenset(model.kept_names) for model in models}) > 1:
        raise ModelError("fits by REML cannot be tested when the fixed effects differ. Leave out refit=False")


def _by_likelihood(fit: FitState, *, refit: bool) -> WithLikelihood:
    """The model whose likelihood stands for this fit in a comparison."""
    fit._estimates.require_classical("a likelihood-ratio test", "Compare the classical fit")
    model = fit._model
    if isinstance(fit, MixedTests):
        if not refit or not fit._model.restricted:
            return fit._model
        refitted = fit._model.by_maximum_likelihood()
        for trouble in refitted.refit_troubles():
            warn(trouble)
        return refitted
    if not (isinstance(model, Projection) and isinstance(model, WithLikelihood)):
        raise ModelError(
            "anova compares an lmer fit with fits of lmer or ols that absorb nothing. Use aic() for others"
        )
    return model
