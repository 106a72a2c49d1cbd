"""What a case is, how R is asked, and how its answer is compared with ours."""

import contextlib
import difflib
import io
import json
import os
import re
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import olsformula


class Probe(NamedTuple):
    """The same question in both languages. Without a tolerance, the printed text is compared."""

    r: str
    py: str
    tolerance: float | None = None


class Case(NamedTuple):
    name: str
    frame: pd.DataFrame
    r: str
    py: str
    probes: list[Probe]


def _encoded(column):
    encoded = {"values": [None if pd.isna(value) else value for value in column.tolist()]}
    if isinstance(column.dtype, pd.CategoricalDtype):
        encoded |= {"levels": column.cat.categories.tolist(), "ordered": bool(column.cat.ordered)}
    return encoded


def ask_r(cases, steady_only=True):
    questions = [
        {
            "frame": {name: _encoded(column) for name, column in case.frame.items()},
            "fit": case.r,
            "nudges": [-1, 1] if steady_only else [],
            "probes": [{"code": probe.r, "text": probe.tolerance is None} for probe in case.probes],
        }
        for case in cases
    ]
    with tempfile.TemporaryDirectory() as folder:
        asked, answered = Path(folder, "cases.json"), Path(folder, "answers.json")
        asked.write_text(json.dumps(questions))
        subprocess.run(
            [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_name("answer.R"), asked, answered], check=True
        )
        return json.loads(answered.read_text(encoding="utf-8"))


def _lines(text):
    """Without what names the caller's own code."""
    text = re.sub(r"^(Call:|Fit:|Influence measures of).*?(\n *\n|\Z)", "", text, flags=re.S | re.M)
    return (
        "\n".join(line.rstrip() for line in text.splitlines() if not line.startswith("data:")).strip("\n").splitlines()
    )


def _computed(result):
    return result.compute() if hasattr(result, "dask") else result


def _run(code, case, **names):
    scope = {name: getattr(olsformula, name) for name in olsformula.__all__} | {"df": case.frame, "np": np, "pd": pd}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", olsformula.ModelWarning)
        warnings.simplefilter("error", RuntimeWarning)
        eager = re.sub(r"^fit\.\w+\([^()]*\)", r"computed(\g<0>)", code)
        return eval(eager, scope | names | {"computed": _computed})


def fitted(case):
    return _run(case.py, case)


def difference(case, probe, answer, fit=None):
    """How our answer differs from R's, or None. Errors of ours are raised."""
    with contextlib.redirect_stdout(printed := io.StringIO()):
        result = _run(probe.py, case, fit=fitted(case) if fit is None else fit)
    if "text" in answer:
        theirs, ours = _lines("\n".join(answer["text"])), _lines(printed.getvalue() + str(result))
        return "\n".join(difflib.unified_diff(theirs, ours, "R", "ours", lineterm="", n=1)) or None
    theirs, ours = (
        np.array([value.replace("NA", "nan") for value in answer["values"]], float),
        np.asarray(result, float).ravel(),
    )
    if theirs.shape != ours.shape:
        return f"{ours.size} values, where R has {theirs.size}"
    slack = probe.tolerance * 1e-3 * np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    wrong = np.flatnonzero(~np.isclose(ours, theirs, probe.tolerance, slack, equal_nan=True))
    return (
        f"{len(wrong)} of {ours.size} values differ: {ours[wrong[:3]]}, where R has {theirs[wrong[:3]]}"
        if len(wrong)
        else None
    )
