"""The methods of a model that can be refitted on other rows."""

from __future__ import annotations

from numbers import Real

import numpy as np

from olsformula import limits
from olsformula.errors import ModelError, choose, random_generator, warn, whole_number
from olsformula.fit.base import FitState
from olsformula.fit.covariance import Cluster, read_clustering
from olsformula.inference.covariance.clusters import Clustering
from olsformula.inference.resampling.bootstrap import bootstrap
from olsformula.inference.resampling.units import Units
from olsformula.inference.resampling.validation import cross_validate, random_folds
from olsformula.models.capabilities import Refittable
from olsformula.report.resampling import Bootstrap, CrossValidation
from olsformula.sources.copying import is_vector

_METHODS = ("cases", "residuals", "wild", "clusters")


class Resampling(FitState):
    _model: Refittable

    def boot(
        self,
        n: int = 999,
        method: str = "cases",
        *,
        cluster: Cluster = None,
        seed: int | np.random.Generator | None = None,
    ) -> Bootstrap:
        """Bootstrap the coefficients, as car's `Boot` does.

        Every replicate keeps the fit's knots, means and levels, so that its coefficients mean the same. Where a
        replicate loses a level or cannot be fitted, its draws are NaN, and a warning gives the count.

        Args:
            n: The number of replicates.
            method: `"cases"` draws rows, or whole clusters. `"residuals"` keeps the rows and draws their errors,
                which assumes a constant variance. `"wild"` gives each residual, or each cluster's, a random sign.
                Both enlarge the residuals for their leverage.
            cluster: A column, `"a^b"` or a vector. By default the clusters of `robust`, or the model's own groups.
            seed: The same seed gives the same draws. They are NumPy's, not R's.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ light", examples.plants()).boot(200, cluster="tray", seed=1).draws.shape
            (200, 2)
        """
        model = self._model
        count = whole_number("n", n, 2, limits.BASIS_CELLS // max(model.design.width, 1))
        method, random = choose("method", method, _METHODS), random_generator(seed)
        model.data.whole("boot")
        clustering = self._robust_clustering("cluster") if cluster is None else read_clustering(cluster, model)
        units = Units.of(model, clustering, "boot")
        if method == "clusters":
            if units.clustered_by is None:
                raise ModelError("method='clusters' needs cluster=, such as the name of a column")
            method = "cases"
        result = Bootstrap(bootstrap(model, units, method, count, random))
        self._warn_if_perfect()
        for note in result.notes:
            warn(note)
        return result

    def cv(self, folds: int | Cluster = 10, *, seed: int | np.random.Generator | None = None) -> CrossValidation:
        """Cross-validate the predictions, as boot's `cv.glm` does.

        Knots, means and levels are learned again without each fold. Clusters of `robust`, and a model's own groups,
        stay whole. Rows that the other folds cannot predict are named in a warning.

        Args:
            folds: A number of random folds, `"loo"` to leave out one at a time, or a column or vector of folds.
            seed: For random folds.

        Examples:
            >>> from olsformula import examples, ols
            >>> fit = ols("weight ~ light", examples.plants())
            >>> fit.cv("loo").error > fit.deviance() / 120
            True
        """
        model, random = self._model, random_generator(seed)
        model.data.whole("cv")
        is_one_at_a_time = isinstance(folds, str) and folds == "loo"
        if is_one_at_a_time or isinstance(folds, Real):
            units = Units.of(model, self._robust_clustering("folds"), "cv")
            if is_one_at_a_time:
                assigned = units.codes
            else:
                assigned = random_folds(units, whole_number("folds", folds, 2, units.count), random)
        elif isinstance(folds, str) or is_vector(folds):
            units = Units.of(model, read_clustering(folds, model), "cv")
            assigned = units.codes
        else:
            raise ModelError(f"folds must be a number, 'loo' or the name of a column, not {folds!r}")
        result = CrossValidation(cross_validate(model, units, assigned))
        for note in result.notes:
            warn(note)
        return result

    def _robust_clustering(self, argument: str) -> Clustering | None:
        return self._robust.independent_clusters(argument) if self._robust else None
