"""Record R's answers for the tests, which then need no R: python -m tests.oracle.record"""

import json
from pathlib import Path

from tests.oracle.cases import ask_r
from tests.oracle.random_models import random_case
from tests.oracle.workflows import workflow_cases

ANSWERS = Path(__file__).with_name("answers.jsonl")


def recorded_cases():
    return [*workflow_cases(), *(case for case in map(random_case, range(100)) if len(case.frame) <= 120)]


def read_answers():
    """By the name of the case. The first line says what made them."""
    return dict(map(json.loads, ANSWERS.read_text(encoding="utf-8").splitlines()[1:]))


if __name__ == "__main__":
    cases = recorded_cases()
    reply = ask_r(cases)
    lines = [{"script": "tests/oracle/record.py", "R": reply["version"]}]
    lines += [[case.name, answers] for case, answers in zip(cases, reply["answers"])]
    ANSWERS.write_text("".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines), encoding="utf-8")
