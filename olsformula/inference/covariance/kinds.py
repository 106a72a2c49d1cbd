"""The robust covariances that can be asked for. A fit keeps its kind, so that a refit gets the same."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from olsformula.errors import ModelError
from olsformula.inference.covariance.absorbed import clustered_within
from olsformula.inference.covariance.clusters import Clustering, clustered
from olsformula.inference.covariance.cr2 import bias_reduced
from olsformula.inference.covariance.heteroskedastic import heteroskedastic
from olsformula.inference.covariance.newey_west import newey_west
from olsformula.models.absorbed.within import WithAbsorbed
from olsformula.models.capabilities import WithLeverages, WithScores
from olsformula.models.covariance import Covariance


class RobustKind(ABC):
    @abstractmethod
    def of(self, model: WithScores) -> Covariance: ...

    @property
    def columns(self) -> Sequence[str]:
        """The columns of the data that it reads."""
        return ()

    def independent_clusters(self, argument: str) -> Clustering | None:
        """What resampling must keep whole, or None if rows are independent. `argument` lets the user name others."""
        return None

    def without_rows(self) -> RobustKind:
        """The same without any vector that has a value for each row, to be saved."""
        return self


@dataclass(frozen=True)
class Heteroskedastic(RobustKind):
    name: str  # HC0 to HC4

    def of(self, model: WithScores) -> Covariance:
        if self.name not in ("HC0", "HC1"):
            _with_leverages(model, self.name)
        return heteroskedastic(self.name, model)


@dataclass(frozen=True)
class NeweyWest(RobustKind):
    lag: int | None

    def of(self, model: WithScores) -> Covariance:
        return newey_west(self.lag, model)

    def independent_clusters(self, argument: str) -> Clustering | None:
        raise ModelError(
            "Newey-West errors take neighbouring rows to be dependent, so single rows cannot be resampled. "
            f"Give {argument}= a column that marks long blocks of time"
        )


@dataclass(frozen=True)
class Clustered(RobustKind):
    name: str  # CR0, HC0, HC1 or CR2
    clustering: Clustering

    def of(self, model: WithScores) -> Covariance:
        if any(vector is None for vector in self.clustering.vectors.values()):
            raise ModelError(
                "the clusters were a vector, which a saved fit does not keep. Fit the model anew, and call robust()"
            )
        if self.name == "CR2":
            return bias_reduced(self.clustering, _with_leverages(model, self.name))
        if isinstance(model, WithAbsorbed):
            return clustered_within(self.name, self.clustering, model)
        return clustered(self.name, self.clustering, model)

    @property
    def columns(self) -> Sequence[str]:
        return self.clustering.columns

    def independent_clusters(self, argument: str) -> Clustering | None:
        return self.clustering

    def without_rows(self) -> Clustered:
        return replace(self, clustering=replace(self.clustering, vectors=dict.fromkeys(self.clustering.vectors)))


def _with_leverages(model: WithScores, name: str) -> WithLeverages:
    if not isinstance(model, WithLeverages):
        fits = "fits with absorbed factors" if model.absorbed_df else f"{model.function_name} fits"
        raise ModelError(f"{name} needs leverages, which {fits} do not have. Use 'HC1'")
    return model
