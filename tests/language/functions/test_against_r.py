"""Each recorded expression has R's value: on all rows, in the blocks of a stream, and on new rows."""

from itertools import pairwise

import numpy as np
import pytest

from olsformula import OlsFormulaError
from olsformula.language.evaluate import Scope
from olsformula.language.parser import parse
from olsformula.language.sample import Extent, Pending
from olsformula.language.values import Factor, Matrix, numbers
from olsformula.sources.opening import open_source
from tests.oracle.functions.subjects import read_subject, subject_names

pytestmark = pytest.mark.filterwarnings("ignore::olsformula.ModelWarning")

VALUED, REFUSED = [], []
for subject in map(read_subject, subject_names()):
    answers = subject.answers()
    for case in subject.cases:
        answer = {"kind": "error"} if case.refused else answers.get(case.in_r, {"kind": "not recorded"})
        listing = REFUSED if answer["kind"] == "error" else VALUED
        listing.append(pytest.param(case, subject.frame, answer, id=f"{subject.name}: {case.expression}"))


def evaluated(case, frame, learned, rows):
    with np.errstate(all="ignore"):
        return Scope(open_source(frame), {}, learned, rows).value(parse(case.expression))


def learned_from_blocks(case, blocks):
    """Merge the blocks' statistics, pass after pass, until nothing is pending."""
    learned = {}
    while True:
        merged = {}
        for block in blocks:
            try:
                evaluated(case, block, learned, Extent.BLOCK)
            except Pending as pending:
                for key, statistic in pending.statistics.items():
                    if key in merged:
                        statistic = statistic._replace(partial=statistic.merge(merged[key].partial, statistic.partial))
                    merged[key] = statistic
        if not merged:
            return learned
        learned.update({key: statistic.finish(statistic.partial) for key, statistic in merged.items()})


def assert_as_in_r(value, case, answer, rows=slice(None)):
    if isinstance(value, Factor):
        assert value.kind == answer["kind"]
        labels = [value.levels[code] if code >= 0 else None for code in value.codes]
        assert labels == np.array(answer["values"], dtype=object)[rows].tolist()
        return
    is_wide = isinstance(value, Matrix) and len(value.columns) != 1
    assert answer["kind"] == ("matrix" if is_wide else "numbers")
    theirs = np.array([each.replace("NA", "nan") for each in answer["values"]], dtype=float)
    theirs = theirs.reshape(answer.get("columns", 1), -1)[:, rows]
    ours = value.columns if is_wide else numbers(value)[np.newaxis]
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, rtol=case.tolerance, atol=case.tolerance * 1e-3)
    if is_wide:
        assert list(value.names or ()) == answer["names"]


def assert_part_as_in_r(case, frame, answer, rows, learned, kind_of_rows):
    """A value for each row is cut to these rows. Any other value, such as a mean, is the same everywhere."""
    value = evaluated(case, frame.iloc[rows], learned, kind_of_rows)
    length = len(answer["values"]) // answer.get("columns", 1)
    is_by_row = length == len(frame) != len(value)
    assert_as_in_r(value, case, answer, rows if is_by_row else slice(None))


@pytest.mark.parametrize(("case", "frame", "answer"), VALUED)
def test_all_rows_and_new_rows(case, frame, answer):
    learned = {}
    value = evaluated(case, frame, learned, Extent.ALL)
    assert_as_in_r(value, case, answer)
    if "levels" in answer:
        assert list(value.levels) == answer["levels"]
    try:
        for rows in ([5, 2, 3], [1], [4, 0]):
            assert_part_as_in_r(case, frame, answer, rows, learned, Extent.NEW)
    except OlsFormulaError as error:
        assert "cannot be computed for new rows" in str(error)


@pytest.mark.parametrize(("case", "frame", "answer"), VALUED)
def test_uneven_blocks(case, frame, answer):
    spans = [slice(start, stop) for start, stop in pairwise([0, 3, 4, 6, len(frame)])]
    try:
        learned = learned_from_blocks(case, [frame.iloc[span] for span in spans])
        for span in spans:
            assert_part_as_in_r(case, frame, answer, span, learned, Extent.BLOCK)
    except OlsFormulaError as error:
        assert "cannot be computed in blocks" in str(error)


@pytest.mark.parametrize(("case", "frame", "answer"), REFUSED)
def test_refusals(case, frame, answer):
    """Whatever is an error in R is one here."""
    with pytest.raises(OlsFormulaError, match=case.refused):
        evaluated(case, frame, {}, Extent.ALL)
