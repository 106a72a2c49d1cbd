"""The table of best subsets."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from olsformula.inference.selection.best_subsets import Subsets
from olsformula.report.tables import InheritedFrame


class BestSubsets(InheritedFrame):
    """What `regsubsets` returns: a row for each subset, labelled by its size.

    The columns are leaps' `rss`, `rsq`, `adjr2`, `cp` and `bic`, and `predictors`, which names the subset's columns.

    Examples:
        >>> from olsformula import examples, ols
        >>> ols("Y ~ X + I(X**2)", examples.quadratic()).regsubsets()["predictors"].tolist()
        [('I(X^2)',), ('X', 'I(X^2)')]
    """

    _metadata = ["_candidates"]  # noqa: RUF012
    _candidates: list[str]

    @property
    def _constructor(self) -> type[BestSubsets]:
        """So that a sorted or filtered table still has `which`."""
        return BestSubsets

    @staticmethod
    def of(subsets: Subsets, names: Sequence[str], *, intercept: bool) -> BestSubsets:
        predictors = [tuple(names[column] for column in columns) for columns in subsets.columns]
        sizes = pd.Index([len(each) for each in predictors], name="size")
        table = BestSubsets({**subsets.criteria, "predictors": predictors}, index=sizes)
        table._candidates = list(names[1:] if intercept else names)
        return table

    @property
    def which(self) -> pd.DataFrame:
        """Whether each subset has each column, as in `summary(fit)$which` less the intercept.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).regsubsets().which["X"].tolist()
            [False, True]
        """
        cells = [[name in chosen for name in self._candidates] for chosen in self["predictors"]]
        return pd.DataFrame(cells, index=self.index, columns=self._candidates)

    def __repr__(self) -> str:
        """In full, since pandas would cut the lists of predictors short."""
        return self.to_string()

    def _repr_html_(self) -> str:
        return self.to_html()
