"""The forms of the values that fits of every kind hold. Each name here is part of the format for good."""

from __future__ import annotations

import datetime
from dataclasses import replace
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import scipy

from olsformula.arrays import Array
from olsformula.design.coding import CodedTerm
from olsformula.design.design import Arrangement
from olsformula.design.variables import Variable
from olsformula.errors import ModelError
from olsformula.inference.covariance.clusters import Clustering, Direction
from olsformula.inference.covariance.cr2_polynomials import PolynomialSatterthwaite, RebasedSatterthwaite
from olsformula.inference.covariance.kinds import Clustered, Heteroskedastic, NeweyWest
from olsformula.inference.covariance.multi_way import MultiWay
from olsformula.inference.covariance.sandwich import Sandwich
from olsformula.inference.covariance.split import SplitMultiWay, SplitSandwich
from olsformula.inference.effects.cells import Cells
from olsformula.inference.effects.grid import TypicalValues
from olsformula.language.formula import Formula, read_formula
from olsformula.language.functions.indicators import Indicators
from olsformula.language.functions.moments import Moments
from olsformula.language.functions.polynomials import Recurrence
from olsformula.language.panel_time import TimeStep
from olsformula.language.parser import parse
from olsformula.language.quantiles import QuantileSearch
from olsformula.language.times import Dates, dates
from olsformula.language.tree import Node, branch, is_long_integer
from olsformula.language.values import Contrast, Factor, Integers, Matrix, integers
from olsformula.models.covariance import ModelBased
from olsformula.solve.problem import Centring
from olsformula.solve.split_root import SplitRoot
from olsformula.storage.encoding import declare_form, declare_record


def _with_all_digits(node: Node) -> Node:
    """The node with its numbers written in full. Its own text rounds them to 15 digits, as R prints them."""
    if node.parts:
        parts = [_with_all_digits(part) for part in node.parts]
        is_unchanged = all(new is old for new, old in zip(parts, node.parts))
        return node if is_unchanged else branch(node.kind, node.head, parts, node.tags)
    number = node.value
    if not isinstance(number, float) or not np.isfinite(number) or is_long_integer(number):
        return node
    is_rounded = float(f"{number:.15g}") != number
    return replace(node, text=repr(number)) if is_rounded else node


def _write_expression(node: Node) -> dict[str, str]:
    if node.kind == "name":  # the name of a vector, such as (weights), cannot be parsed
        return {"text": node.text, "name": node.head}
    return {"text": _with_all_digits(node).text}


def _read_expression(text: str, name: str | None = None) -> Node:
    return parse(text) if name is None else Node("name", text, name)


def _write_zone(zone: datetime.tzinfo) -> dict[str, Any]:
    """zoneinfo, pytz and dateutil each keep the name in their own way."""
    path = getattr(zone, "_filename", "")
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or path.rpartition("zoneinfo/")[2]
    if name and not name.startswith("/"):
        return {"name": name}
    offset = zone.utcoffset(None)
    if offset is None:
        raise ModelError(f"the time zone {zone} has no name to be saved by. Use tz_convert('Europe/Paris') or the like")
    return {"seconds": offset.total_seconds()}


def _read_zone(name: str | None = None, seconds: float = 0.0) -> datetime.tzinfo:
    return ZoneInfo(name) if name else datetime.timezone(datetime.timedelta(seconds=seconds))


def _write_integers(values: Integers) -> dict[str, Array | None]:
    return {"rounded": np.asarray(values), "exact": values.exact}


def _read_integers(rounded: Array, exact: Array | None) -> Array:
    return rounded if exact is None else integers(exact, np.isnan(rounded))


def _read_time(text: str, zone: datetime.tzinfo | None) -> pd.Timestamp:
    time = pd.Timestamp(text)
    return time if zone is None else time.tz_convert(zone)


def _write_series(series: pd.Series[Any]) -> dict[str, Any]:
    labels = None if isinstance(series.index, pd.RangeIndex) else list(series.index)
    return {"data": series.to_numpy(), "index": labels, "name": series.name}


def _write_sparse(matrix: Any) -> dict[str, Any]:
    return {"shape": list(matrix.shape), "values": matrix.data, "columns": matrix.indices, "starts": matrix.indptr}


def _read_sparse(shape: list[int], values: Array, columns: Array, starts: Array) -> Any:
    matrix = scipy.sparse.csr_array((values, columns, starts), shape=(shape[0], shape[1]))
    matrix.check_format()
    return matrix


def declare_sparse_matrices() -> None:
    """Put off until a file is used, since scipy.sparse is slow to import."""
    declare_form("sparse matrix", scipy.sparse.csr_array, _write_sparse, _read_sparse)


# The formula, and the values of its variables.
declare_form("expression", Node, _write_expression, _read_expression)
declare_form(
    "formula",
    Formula,
    lambda formula: {"text": _with_all_digits(formula.tree).text, "accepts": formula.accepts},
    lambda text, accepts: replace(read_formula(text, (), accepts=accepts), cautions=()),
)
declare_form("zone", datetime.tzinfo, _write_zone, _read_zone)
declare_form("dates", Dates, lambda days: {"days": np.asarray(days), "zone": days.zone}, dates)
declare_form("integers", Integers, _write_integers, _read_integers)
declare_form(
    "factor",
    Factor,
    lambda factor: {
        "codes": factor.codes,
        "levels": tuple(factor.levels),
        "kind": factor.kind,
        "contrast": factor.contrast,
    },
    Factor,
)
declare_record("matrix", Matrix, "columns", "names")
declare_record("contrast", Contrast, "scheme", "base", "columns")

# What its functions learn.
declare_record("moments", Moments, "absent", "present", "total", "squares", "least", "most")
declare_record("recurrence", Recurrence, "degree", "centre", "a", "b", "distinct")
declare_record("time step", TimeStep, "scale", "length", "levels")
declare_record("indicators", Indicators, "levels", "groups", "references", "cells", "unseen", "labels")
declare_record("quantiles", QuantileSearch, "probabilities", values="result")

# The design.
declare_form("variable", Variable, Variable._asdict, Variable)  # a field that a file lacks takes its default
declare_record("term", CodedTerm, "in_full", variables="term")
declare_record("centring", Centring, "entries", "spreads")
declare_record("arrangement", Arrangement, "is_coded", "shifts", "centring")
declare_record("cells", Cells, "names", "codes", "counts")
declare_record("typical values", TypicalValues, "inputs", "discrete", "values")

# Covariances, and the kinds that a refit repeats.
COVARIANCE_FIELDS = ("df", "satterthwaite", "label", "description")
declare_record("model-based covariance", ModelBased, *COVARIANCE_FIELDS, "deviation")
declare_record("sandwich covariance", Sandwich, *COVARIANCE_FIELDS, "root", "noise")
declare_record("multi-way covariance", MultiWay, *COVARIANCE_FIELDS, "signs", "directions", roots="parts")
declare_record("split root", SplitRoot, "sparse", "narrow", "unit")
declare_record("split sandwich covariance", SplitSandwich, *COVARIANCE_FIELDS, "root", "noise")
declare_record("split multi-way covariance", SplitMultiWay, *COVARIANCE_FIELDS, "signs", "directions", roots="parts")
declare_record("CR2 df", PolynomialSatterthwaite, "coefficients", "coefficient_df", "joint_df", "mean", "variance")
declare_record("rebased df", RebasedSatterthwaite, "change_of_basis", "rebased")
declare_record("heteroskedastic", Heteroskedastic, "name")
declare_record("Newey-West", NeweyWest, "lag")
declare_record("clustered", Clustered, "name", "clustering")
declare_record("clustering", Clustering, "directions", "vectors")
declare_record("direction", Direction, "text", "variables")

# The keys of groups.
declare_form("time", datetime.datetime, lambda time: {"text": time.isoformat(), "zone": time.tzinfo}, _read_time)
declare_form(
    "date", datetime.date, lambda day: {"text": day.isoformat()}, lambda text: datetime.date.fromisoformat(text)
)
declare_form(
    "duration", datetime.timedelta, lambda span: {"text": str(pd.Timedelta(span))}, lambda text: pd.Timedelta(text)
)
declare_form("period", pd.Period, lambda period: {"value": str(period), "freq": period.freqstr}, pd.Period)
declare_form("decimal", Decimal, lambda number: {"text": str(number)}, lambda text: Decimal(text))
declare_form("missing", type(pd.NA), lambda _: {}, lambda: pd.NA)
declare_form("missing time", type(pd.NaT), lambda _: {}, lambda: pd.NaT)
declare_record("interval", pd.Interval, "left", "right", "closed")

# Contrasts as the user gave them.
declare_form(
    "table",
    pd.DataFrame,
    lambda table: {"data": table.to_numpy(), "index": list(table.index), "columns": list(table.columns)},
    pd.DataFrame,
)
declare_form("series", pd.Series, _write_series, pd.Series)
