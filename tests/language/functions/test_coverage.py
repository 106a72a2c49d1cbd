"""Every function, and each of its parameters, is used in an expression whose value R has given."""

from collections import defaultdict

import pytest

from olsformula.language import functions  # noqa: F401  (it fills the table)
from olsformula.language.parser import parse
from olsformula.language.table import FUNCTIONS
from tests.oracle.functions.subjects import read_subject, subject_names
from tests.oracle.panels.record import INDICATOR_FORMULAS, LAG_FORMULAS


@pytest.fixture(scope="module")
def calls():
    found = []
    for subject in map(read_subject, subject_names()):
        answers = subject.answers()
        for case in subject.cases:
            if not case.refused and answers[case.in_r]["kind"] != "error":
                found += [node for node in parse(case.expression).walk() if node.head in FUNCTIONS]
    for case in [*LAG_FORMULAS, *INDICATOR_FORMULAS]:
        found += [node for node in parse(case).walk() if node.head in FUNCTIONS]
    return [node for node in found if node.kind == "call"]


def test_every_name_has_a_case(calls):
    assert sorted(set(FUNCTIONS) - {call.head for call in calls}) == []


def test_every_parameter_has_a_case(calls):
    used = defaultdict(set)
    for call in calls:
        function = FUNCTIONS[call.head]
        used[function.run].update(function.match(call.parts, call.tags)[1])
    unused = [
        f"{name}({parameter})"
        for name, function in FUNCTIONS.items()
        for parameter in function.parameters
        if parameter not in used[function.run]
    ]
    assert unused == []
