"""Many fits of one formula: one for each response, or for each group."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeVar, cast

import numpy as np
import pandas as pd

from olsformula.errors import DataError, ModelError, counted, listed, warn
from olsformula.fit.fit import Fit
from olsformula.fit.guesses import missing_method_of_many
from olsformula.fit.methods.storing import StoringMany
from olsformula.fit.multivariate import MultivariateTests
from olsformula.indexes import text_index
from olsformula.language.convert import label
from olsformula.language.numerals import format_numbers
from olsformula.report.document import Displayed, Document, Grid
from olsformula.report.rows import row_keys, row_labels
from olsformula.report.summary import Summary
from olsformula.sources.opening import open_source
from olsformula.sources.splitting import split_rows
from olsformula.sources.table import SelectedTable, Source, Table

_MOST_SHOWN = 20
_MOST_FAILURES = 5


F_co = TypeVar("F_co", bound=Fit, covariant=True)
S = TypeVar("S", bound=Summary)
S_co = TypeVar("S_co", bound=Summary, covariant=True)


class _Summarised(Protocol[S_co]):
    def summary(self, correlation: bool = ..., digits: int = ...) -> S_co: ...


class Fits(Mapping[Any, F_co], MultivariateTests, StoringMany, Displayed):
    """A mapping from each response of `cbind(...) ~`, or each group of `by=`, to an ordinary `Fit`.

    Examples:
        >>> from olsformula import examples, ols
        >>> fits = ols("weight ~ light", examples.plants(), by="soil")
        >>> list(fits), fits["clay"].nobs()
        (['clay', 'loam', 'sand'], 40)
    """

    _fits: Mapping[Any, F_co]

    def __init__(
        self, fits: Mapping[Any, F_co], failed: dict[Any, str], by: Sequence[str] = (), table: Table | None = None
    ) -> None:
        self._fits, self._failed, self._by, self._table = fits, failed, list(by), table

    def __getitem__(self, key: Hashable) -> F_co:
        if key in self._failed:
            raise KeyError(f"{key!r} could not be fitted: {self._failed[key]}")
        return self._fits[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    if not TYPE_CHECKING:  # a type checker must see a missing method as missing

        def __getattr__(self, name: str) -> NoReturn:
            if name.startswith("_"):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            own = [method for method in dir(self) if not method.startswith("_")]
            raise missing_method_of_many(name, own=own, of_each=dir(next(iter(self.values()), None)))

    @property
    def failed(self) -> Mapping[Any, str]:
        """Why each group that has no fit could not be fitted.

        Examples:
            >>> from olsformula import examples, ols
            >>> dict(ols("weight ~ light", examples.plants(), by="soil").failed)
            {}
        """
        return MappingProxyType(self._failed)

    def _index(self) -> pd.Index[Any]:
        if len(self._by) > 1:
            return pd.MultiIndex.from_tuples(list(self), names=self._by)
        index: pd.Index[Any] = pd.Index(list(self), name=self._by[0] if self._by else "response")
        return index

    def coef(self) -> pd.DataFrame:
        """The coefficients, as R lays them out: a row for each group, or a column for each response.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("cbind(weight, flowers) ~ light", examples.plants()).coef().columns.tolist()
            ['weight', 'flowers']
        """
        rows = [_coefficients_by_row_key(fit) for fit in self.values()]
        labels = row_labels(fit._model.design for fit in self.values())
        values = [[row.get(key, np.nan) for key in labels] for row in rows]
        table = pd.DataFrame(values, self._index(), text_index(list(labels.values())))
        return table if self._by else table.T

    def summary(self: Mapping[Any, _Summarised[S]], correlation: bool = False, digits: int = 4) -> Summaries[S]:
        """`Fit.summary` of each, as a mapping that prints them in turn.

        Examples:
            >>> from olsformula import examples, ols
            >>> round(ols("weight ~ light", examples.plants(), by="soil").summary()["clay"].df[1])
            38
        """
        summaries = {key: fit.summary(correlation, digits) for key, fit in self.items()}
        return Summaries(summaries, cast("Fits[Fit]", self))

    def predict(self, newdata: Any = None, **options: Any) -> Any:
        """Predict with `Fit.predict`'s options.

        Rows that say which group they belong to are predicted by its fit, and get NaN if it has none.
        Otherwise there is a column for each fit. Without `newdata`, rows that a group's fit left out are predicted
        too, unless one has a level that it has not seen. Then they all get NaN.

        Examples:
            >>> from olsformula import examples, ols
            >>> fits = ols("weight ~ light", examples.plants(), by="soil")
            >>> fits.predict({"light": [5, 6]}).shape, fits.predict({"light": 5, "soil": ["sand", "clay"]}).shape
            ((2, 3), (2,))
        """
        rows: Source | None = self._table
        if self._by and newdata is not None:
            rows = open_source(newdata)
        if rows is not None and self._by and set(self._by) <= set(rows.names):
            if not isinstance(rows, Table):
                raise DataError("predicting each row by its group's fit needs the rows in memory. Read them in first")
            return self._predict_by_group(rows, options, are_own_rows=newdata is None)
        first, *others = [fit.predict(newdata, **options) for fit in self.values()]
        side_by_side = partial(_side_by_side, list(self))
        if isinstance(first, pd.Series | pd.DataFrame):
            return side_by_side(first, *others)
        return first.map_partitions(side_by_side, *others)  # they are lazy

    def _predict_by_group(self, table: Table, options: Mapping[str, Any], *, are_own_rows: bool) -> Any:
        fits = {_labels(key): fit for key, fit in self.items()}
        groups = split_rows(table, self._by)
        if unknown := [key for key in groups if _labels(key) not in fits and key not in self._failed]:
            raise ModelError(f"there is no fit for the group {listed(unknown)} of {', '.join(self._by)}")
        fitted_groups = {key: rows for key, rows in groups.items() if _labels(key) in fits}
        if not fitted_groups:
            warn("none of the rows belongs to a group that could be fitted.")
            return pd.Series(np.nan, table.index)
        parts = []
        for key, rows in fitted_groups.items():
            fit = fits[_labels(key)]
            try:
                part = fit.predict(SelectedTable(table, rows), **options)
            except DataError:
                if not are_own_rows:
                    raise
                rows = rows[fit._model.data.whole("predict").kept_rows]
                part = fit.predict(SelectedTable(table, rows), **options)
            parts.append(part.set_axis(rows))
        by_position = pd.concat(parts)
        return by_position.reindex(range(table.size)).set_axis(table.index)

    def _stacked(self, columns: dict[str, Any], counts: Sequence[int] | int) -> pd.DataFrame:
        """The columns, with each row's group or response in front. `counts` says how many rows each fit has."""
        keys = self._index().repeat(counts).to_frame(index=False)
        keys = keys.rename(columns={name: f"{name}.group" for name in columns})
        return pd.concat([keys, pd.DataFrame(columns)], axis=1)

    def tidy(self, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """`Fit.tidy` of each, with the group or response in front.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ light", examples.plants(), by="soil").tidy().shape
            (6, 6)
        """
        parts = [
            fit._tidy_columns(conf_int=conf_int, conf_level=conf_level, exponentiate=exponentiate)
            for fit in self.values()
        ]
        terms = [term for part in parts for term in part["term"]]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0] if name != "term"}
        return self._stacked({"term": terms, **columns}, counts=[len(part["term"]) for part in parts])

    def glance(self) -> pd.DataFrame:
        """`Fit.glance` of each, with the group or response in front.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ light", examples.plants(), by="soil").glance()["nobs"].tolist()
            [40, 40, 40]
        """
        rows = [fit._glance_row() for fit in self.values()]
        return self._stacked({name: [row[name] for row in rows] for name in rows[0]}, counts=1)

    def _title(self, key: Any) -> str:
        if not self._by:
            return f"Response {key}"
        return ", ".join(f"{name} = {value}" for name, value in zip(self._by, _labels(key)))

    def _failures(self) -> Document:
        shown = list(self._failed.items())[:_MOST_FAILURES]
        lines = [f"Not fitted, {self._title(key)}: {why.splitlines()[0]}" for key, why in shown]
        return [*lines, *_and_more(len(self._failed) - len(shown), ": see .failed")]

    def _document(self) -> Document:
        table, formula = self.coef(), next(iter(self.values()))._model.formula
        shown, subject = table, f"each response ~ {formula.right.text}"
        if self._by:
            shown, subject = table.head(_MOST_SHOWN), f"{formula.tree.text}, by {', '.join(self._by)}"
        grid = Grid(
            header=list(map(str, shown.columns)),
            columns=[format_numbers(column, 4) for column in shown.to_numpy().T.tolist()],
            labels=[", ".join(_labels(key)) for key in shown.index],
            gap=2,
        )
        more = _and_more(len(table) - len(shown), ": see .coef()")
        return [f"{counted(len(self), 'fit')} of {subject}", "", "Coefficients:", grid, *more, *self._failures()]

    __repr__ = Displayed.__repr__


class Summaries(dict[Any, S], Displayed):
    """The summaries of many fits, by the same keys.

    Examples:
        >>> from olsformula import examples, ols
        >>> list(ols("weight ~ light", examples.plants(), by="soil").summary())
        ['clay', 'loam', 'sand']
    """

    def __init__(self, summaries: dict[Any, S], fits: Fits[Fit]) -> None:
        super().__init__(summaries)
        self._fits = fits

    def _document(self) -> Document:
        shown = list(self.items())[:_MOST_SHOWN]
        lines = [line for key, summary in shown for line in (f"{self._fits._title(key)} :", *summary._document(), "")]
        return [
            *lines,
            *_and_more(len(self) - len(shown), ", each under its key"),
            *self._fits._failures(),
        ]

    __repr__ = Displayed.__repr__


def _side_by_side(keys: Sequence[Any], *predictions: Any) -> pd.DataFrame:
    return pd.concat(dict(zip(keys, predictions)), axis=1)


def _and_more(count: int, where: str) -> list[str]:
    return [f"... and {count:,} more{where}"] if count else []


def _coefficients_by_row_key(fit: Fit) -> dict[Hashable, float]:
    estimates = fit._estimates
    return dict(zip(row_keys(fit._model.design), estimates.with_aliased(estimates.coefficients.values).tolist()))


def _labels(key: Any) -> tuple[str, ...]:
    return tuple(map(label, key if isinstance(key, tuple) else (key,)))
