"""R's recorded answers again: under each of the solver's paths, and from each kind of source."""

import re
from itertools import pairwise

import dask
import dask.dataframe as dd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from olsformula import OlsFormulaError
from tests.oracle.agreement.kinds.linear import listed_difference
from tests.oracle.agreement.outcomes import outcome
from tests.oracle.cases import fitted
from tests.oracle.record import read_answers, recorded_cases
from tests.solve.paths import POLICIES, force, watch

ANSWERS = read_answers()
CASES = recorded_cases()
# How a stream names what needs all its rows at once, or a vector as long as the data.
REFUSAL = re.compile(r"only we refuse: .*(in blocks|values, but there are \d+ rows)", re.S)


def fit_or_none(case):
    """None leaves the error to each probe, which compares it with R's."""
    try:
        return fitted(case)
    except OlsFormulaError:
        return None


def differences(case, chosen=slice(None), fit=None):
    fit = fit_or_none(case) if fit is None else fit
    for probe, answer in list(zip(case.probes, ANSWERS[case.name], strict=True))[chosen]:
        kind, detail = outcome(case, probe, answer, listed_difference, fit)
        if detail:
            yield f"{case.name}: {case.py}; {probe.py}: {kind}: {detail}"


@pytest.mark.parametrize("path", POLICIES)
def test_under_each_path(monkeypatch, path):
    force(monkeypatch, path)
    taken, found, reached = watch(monkeypatch), [], 0
    for case in CASES:
        before = taken[path]
        fit = fit_or_none(case)
        reached += taken[path] > before
        found += differences(case, fit=fit)
    assert not found, "\n".join(found)
    assert reached > len(CASES) / 3  # others lack a factor, say, or are too collinear for the path
    assert taken["QR of scores"] or path != "blocked QR"


def test_as_a_group_solved_with_others(monkeypatch):
    taken, found = watch(monkeypatch), []
    for case in CASES:
        if case.py.startswith("ols"):
            grouped = case._replace(frame=case.frame.assign(part=1), py=f"{case.py[:-1]}, by='part')[1]")
            found += differences(grouped)
    assert not found, "\n".join(found)
    assert taken["stacked"] > len(CASES) / 5


def uneven_parts(frame):
    edges = [0, 1, len(frame) // 3, len(frame)]
    return [frame.iloc[start:stop] for start, stop in pairwise(edges)]


def as_arrow(frame):
    schema = pa.Schema.from_pandas(frame, preserve_index=True)
    return pa.concat_tables(pa.Table.from_pandas(part, schema, preserve_index=True) for part in uneven_parts(frame))


def differences_by_source(case, source, in_pandas, chosen=slice(None)):
    """Those from R, but for what the source cannot hold. That must differ just as it does in `in_pandas`."""
    found = list(differences(case._replace(frame=source), chosen))
    if all(map(REFUSAL.search, found)):
        return found
    expected = list(differences(case._replace(frame=in_pandas), chosen))
    return [each for each in found if each not in expected]


def test_from_polars():
    """Polars has no row labels and no ordered factors."""
    found = []
    for case in CASES:
        enums = {name: pl.Enum(column.cat.categories) for name, column in case.frame.select_dtypes("category").items()}
        plain = case.frame.reset_index(drop=True)
        plain["o"] = plain["o"].cat.as_unordered()
        found += differences_by_source(case, pl.from_pandas(case.frame).cast(enums), plain)
    assert not found, "\n".join(found)


def test_from_arrow():
    found = []
    for case in CASES:
        found += differences_by_source(case, as_arrow(case.frame), case.frame.reset_index(drop=True))
    assert not found, "\n".join(found)


def assert_only_few_refusals(found, asked):
    wrong = [each for each in found if not REFUSAL.search(each)]
    assert not wrong, "\n".join(wrong)
    assert len(found) < asked / 3


def test_from_parquet_in_uneven_row_groups(tmp_path):
    found = []
    for number, case in enumerate(CASES):
        table, path = as_arrow(case.frame), tmp_path / f"{number}.parquet"
        with pq.ParquetWriter(path, table.schema) as writer:
            for batch in table.to_batches():
                writer.write_batch(batch)
        found += differences_by_source(case, path, case.frame.reset_index(drop=True))
    assert_only_few_refusals(found, sum(len(case.probes) for case in CASES))


def test_from_dask():
    """Each pass is slow to schedule, so the cases take turns at their probes."""
    found, asked = [], 0
    with dask.config.set({"scheduler": "synchronous", "dataframe.convert-string": False}):
        for number, case in enumerate(CASES):
            frame = dd.from_map(lambda part: part, uneven_parts(case.frame), meta=case.frame.iloc[:0])
            if case.name == "few rows":  # it prints a table of rows, which stays a lazy frame here
                continue
            chosen = slice(number % min(len(case.probes), 6), None, 6)
            found += differences(case._replace(frame=frame), chosen)
            asked += len(case.probes[chosen])
    assert_only_few_refusals(found, asked)
