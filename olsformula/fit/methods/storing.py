"""`save`, for one fit and for many."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from olsformula.fit.methods.extracting import Extracting
from olsformula.storage.encoding import encoded_fields
from olsformula.storage.files import PathLike, write_document
from olsformula.storage.fits import fit_document


class Storing(Extracting):
    def save(self, path: PathLike) -> None:
        """Write the fit to a JSON file that holds no row of the data. `load` reads it back.

        Examples:
            >>> import tempfile
            >>> from olsformula import examples, load, ols
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     ols("Y ~ X + I(X**2)", examples.quadratic()).save(f"{folder}/fit.json")
            ...     load(f"{folder}/fit.json").predict({"X": [1.0]}).round(3).tolist()
            [2.307]
        """
        write_document(path, {"fits": [self._saved_document()]})

    def _saved_document(self) -> dict[str, Any]:
        intervals = partial(self._intervals, range(self._model.rank))
        return fit_document(self._model, self._estimates.covariance, self._robust, intervals)


class StoringMany:
    _fits: Mapping[Any, Storing]
    _failed: dict[Any, str]
    _by: list[str]

    def save(self, path: PathLike) -> None:
        """Write all the fits to one JSON file that holds no row of the data. `load` reads it back.

        Examples:
            >>> import tempfile
            >>> from olsformula import examples, load, ols
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     ols("cbind(weight, flowers) ~ light", examples.plants()).save(f"{folder}/fits.json")
            ...     list(load(f"{folder}/fits.json"))
            ['weight', 'flowers']
        """
        groups = encoded_fields({"by": self._by, "keys": list(self._fits), "failed": self._failed})
        write_document(path, {"groups": groups, "fits": [fit._saved_document() for fit in self._fits.values()]})
