"""R's `lm` for Python: R's formulas in, R's summary out.

Examples:
    >>> from olsformula import examples, ols
    >>> round(ols("Y ~ X + I(X**2)", examples.quadratic()).summary().r_squared, 4)
    0.6354
"""

from olsformula import examples
from olsformula.errors import DataError, FormulaError, ModelError, ModelWarning, OlsFormulaError
from olsformula.fit.comparing import compare
from olsformula.fit.correlated import GlsFit, gls
from olsformula.fit.fit import Fit
from olsformula.fit.functions import aic, anova, bic
from olsformula.fit.generalized import AbsorbedGlmFit, GlmFit, glm
from olsformula.fit.instrumental import AbsorbedInstrumentalFit, InstrumentalFit, ivreg
from olsformula.fit.linear import AbsorbedFit, LinearFit, ols
from olsformula.fit.loading import load
from olsformula.fit.many import Fits, Summaries
from olsformula.fit.mixed import MixedFit, lmer
from olsformula.fit.model_matrix import model_matrix
from olsformula.fit.negative_binomial import NegativeBinomialFit, glm_nb
from olsformula.fit.robust_regression import RobustFit, rlm
from olsformula.fit.strata import AovFit, StrataFit, aov
from olsformula.models.combinations import FTest
from olsformula.report.absorbed_summary import AbsorbedSummary
from olsformula.report.best_subsets import BestSubsets
from olsformula.report.check.report import Check
from olsformula.report.correlated_summary import CorrelatedSummary
from olsformula.report.generalized_summary import AbsorbedGlmSummary, GeneralizedSummary
from olsformula.report.groups import TukeyTable
from olsformula.report.instrumental_summary import AbsorbedInstrumentalSummary, InstrumentalSummary
from olsformula.report.linear_summary import LinearSummary
from olsformula.report.means import MeansTable
from olsformula.report.mixed_summary import MixedSummary
from olsformula.report.mixed_tables import ConditionalModes
from olsformula.report.negative_binomial import NegativeBinomialSummary
from olsformula.report.publication import Comparison, Raw
from olsformula.report.resampling import Bootstrap, CrossValidation
from olsformula.report.residual_tests import BoxCox, HypothesisTest
from olsformula.report.robust_regression_summary import RobustSummary
from olsformula.report.slopes import AveragesTable, DeltaTable
from olsformula.report.strata import AovTable, StrataSummary
from olsformula.report.stress import Stress
from olsformula.report.summary import Summary

__version__ = "0.1.0"
__all__ = [
    "AbsorbedFit",
    "AbsorbedGlmFit",
    "AbsorbedGlmSummary",
    "AbsorbedInstrumentalFit",
    "AbsorbedInstrumentalSummary",
    "AbsorbedSummary",
    "AovFit",
    "AovTable",
    "AveragesTable",
    "BestSubsets",
    "Bootstrap",
    "BoxCox",
    "Check",
    "Comparison",
    "ConditionalModes",
    "CorrelatedSummary",
    "CrossValidation",
    "DataError",
    "DeltaTable",
    "FTest",
    "Fit",
    "Fits",
    "FormulaError",
    "GeneralizedSummary",
    "GlmFit",
    "GlsFit",
    "HypothesisTest",
    "InstrumentalFit",
    "InstrumentalSummary",
    "LinearFit",
    "LinearSummary",
    "MeansTable",
    "MixedFit",
    "MixedSummary",
    "ModelError",
    "ModelWarning",
    "NegativeBinomialFit",
    "NegativeBinomialSummary",
    "OlsFormulaError",
    "Raw",
    "RobustFit",
    "RobustSummary",
    "StrataFit",
    "StrataSummary",
    "Stress",
    "Summaries",
    "Summary",
    "TukeyTable",
    "aic",
    "anova",
    "aov",
    "bic",
    "compare",
    "examples",
    "glm",
    "glm_nb",
    "gls",
    "ivreg",
    "lmer",
    "load",
    "model_matrix",
    "ols",
    "rlm",
]
