"""R's `lm` for Python: R's formulas in, R's summary out.

Examples:
    >>> from olsformula import examples, ols
    >>> round(ols("Y ~ X + I(X**2)", examples.quadratic()).summary().r_squared, 4)
    0.6354
"""

from olsformula import examples
from olsformula.errors import DataError, FormulaError, ModelError, ModelWarning, OlsFormulaError
from olsformula.fit.comparing import compare
from olsformula.fit.entry import anova, glm, gls, ols
from olsformula.fit.fit import Fit
from olsformula.fit.many import Fits

__version__ = "0.1.0"
__all__ = [
    "DataError",
    "Fit",
    "Fits",
    "FormulaError",
    "ModelError",
    "ModelWarning",
    "OlsFormulaError",
    "anova",
    "compare",
    "examples",
    "glm",
    "gls",
    "ols",
]
