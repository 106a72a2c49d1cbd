"""Record R's answers: python -m tests.oracle.functions.record [SUBJECT ...]

Needs Rscript on the PATH or in $RSCRIPT, with jsonlite and the packages that the cases name.
"""

import datetime
import json
import os
import subprocess
import sys

import pandas as pd

from tests.oracle.functions.subjects import FOLDER, read_subject, subject_names


def _encoded(column):
    """Times are POSIXct, in UTC unless they have a zone. A column of `datetime.date`s is a Date."""
    values = [None if pd.isna(value) else value for value in column.tolist()]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return {"values": values, "levels": column.cat.categories.tolist(), "ordered": bool(column.cat.ordered)}
    if column.dtype.kind == "M":
        return {"values": [value and value.timestamp() for value in values], "zone": str(column.dt.tz or "UTC")}
    if any(isinstance(value, datetime.date) for value in values):
        return {"values": [value and value.isoformat() for value in values], "is_date": True}
    return {"values": values}


def record(subject):
    expressions = list(dict.fromkeys(case.in_r for case in subject.cases if not case.refused))
    question = {
        "frame": {name: _encoded(column) for name, column in subject.frame.items()},
        "setup": subject.r_setup,
        "expressions": expressions,
    }
    command = [os.environ.get("RSCRIPT", "Rscript"), FOLDER / "answer.R"]
    reply = json.loads(subprocess.check_output(command, input=json.dumps(question).encode()))
    lines = [{"script": "tests/oracle/functions/record.py", "R": reply["version"]}, *zip(expressions, reply["answers"])]
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    subject.answers_path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:] or subject_names():
        record(read_subject(name))
