"""The methods of a model that has a likelihood."""

from olsformula.errors import real_number
from olsformula.fit.base import FitState
from olsformula.models.capabilities import WithLikelihood


class Likelihood(FitState):
    _model: WithLikelihood

    def loglik(self) -> float:
        """The log-likelihood. For `gls` by REML it is the restricted one, and for a quasi family NaN.

        Examples:
            >>> from olsformula import examples, ols
            >>> round(ols("Y ~ X + I(X**2)", examples.quadratic()).loglik(), 2)
            -47.55
        """
        self._warn_if_perfect()
        return self._model.loglik

    def aic(self, k: float = 2) -> float:
        """Akaike's information criterion, with a penalty of `k` for each parameter.

        Examples:
            >>> from olsformula import examples, ols
            >>> round(ols("Y ~ X + I(X**2)", examples.quadratic()).aic(), 1)
            103.1
        """
        self._warn_if_perfect()
        return self._model.aic(real_number("k", k, 0))

    def bic(self) -> float:
        """The Bayesian information criterion.

        Examples:
            >>> from olsformula import examples, ols
            >>> round(ols("Y ~ X + I(X**2)", examples.quadratic()).bic(), 1)
            108.7
        """
        self._warn_if_perfect()
        return self._model.bic()
