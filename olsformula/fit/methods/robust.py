"""The method of a model that has scores."""

from typing import Self

from olsformula.fit.base import FitState
from olsformula.fit.covariance import Cluster, robust_kind
from olsformula.models.capabilities import WithScores


class Robust(FitState):
    _model: WithScores

    def robust(self, type: str | None = None, *, cluster: Cluster = None, lag: int | None = None) -> Self:
        """The same fit with another covariance, which all later inference follows.

        Args:
            type: `"HC0"` to `"HC4"` (`"HC3"` by default), `"NW"` for Newey-West, or `"const"` for the
                classical one. With clusters: `"HC1"` (the default; `"HC0"` for `glm`), `"HC0"`, `"CR0"`, which
                has no small-sample factor, or `"CR2"`, which has Satterthwaite's degrees of freedom.
            cluster: A column, `"a^b"` for combinations, `"a + b"` or a list for two-way clusters, or a vector.
            lag: For Newey-West. By default `4 (n/100)^(2/9)`, rounded down. With `panel=` it counts periods within
                each unit, and the default is the fourth root of their number.

        Examples:
            >>> from olsformula import examples, ols
            >>> fit = ols("weight ~ light", examples.plants())
            >>> fit.robust(cluster="tray").summary().fstatistic.dendf
            19
        """
        return self.__class__(self._model, robust_kind(self._model, type, cluster, lag))
