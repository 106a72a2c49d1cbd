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

EPOCH = pd.Timestamp(0, tz="UTC")
# A duration goes to R in seconds, unless frame.attrs["difftime units"] names another of these.
DIFFTIME_UNITS = {"secs": pd.Timedelta(seconds=1), "days": pd.Timedelta(days=1)}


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
    """The column's class in R, and its values as doubles, with NaN for the missing. Times with a zone go as UTC."""
    content = pd.api.types.infer_dtype(column)
    if content in ("categorical", "string"):
        coded = pd.Categorical(column)
        r_class = "factor" if content == "categorical" else "character"
        described = {"class": r_class, "levels": coded.categories.tolist(), "ordered": bool(coded.ordered)}
        return described, np.where(coded.codes < 0, np.nan, coded.codes + 1.0)
    if content == "date":
        return {"class": "Date"}, (pd.to_datetime(column, utc=True) - EPOCH) / pd.Timedelta(days=1)
    if content in ("datetime64", "datetime"):
        return {"class": "POSIXct"}, (pd.to_datetime(column, utc=True) - EPOCH) / pd.Timedelta(seconds=1)
    if content in ("timedelta64", "timedelta"):
        units = column.attrs.get("difftime units", "secs")
        return {"class": "difftime", "units": units}, pd.to_timedelta(column) / DIFFTIME_UNITS[units]
    r_class = {"boolean": "logical", "integer": "integer"}.get(content, "numeric")
    return {"class": r_class}, column.to_numpy(float, na_value=np.nan)


def _written(frame, doubles):
    """Append the frame's columns to a binary file, and describe them."""
    columns = {}
    for name, column in frame.items():
        columns[name], values = _encoded(column)
        doubles.write(np.asarray(values, float).tobytes())
    return {"rows": len(frame), "columns": columns}


def _asked(probe):
    """Its steadiness is how far R's own answer may move with a rounding error in the data."""
    return {"code": probe.r, "text": probe.tolerance is None, "steadiness": max(1e-7, (probe.tolerance or 0) / 100)}


def _question(case, doubles, steady_only):
    return {
        "frame": _written(case.frame, doubles),
        "fit": case.r,
        "nudges": [-1, 1] if steady_only else [],
        "probes": [_asked(probe) for probe in case.probes],
    }


def ask_r(cases, steady_only=True):
    with tempfile.TemporaryDirectory() as folder:
        asked, frames, answered = (Path(folder, name) for name in ("cases.json", "frames.bin", "answers.json"))
        with frames.open("wb") as doubles:
            asked.write_text(json.dumps([_question(case, doubles, steady_only) for case in cases]))
        script = Path(__file__).with_name("answer.R")
        subprocess.run([os.environ.get("RSCRIPT", "Rscript"), script, asked, frames, answered], check=True)
        return json.loads(answered.read_text(encoding="utf-8"))


def _lines(text):
    """Without what names the caller's own code."""
    text = re.sub(r"^(Call:|Fit:|Influence measures of).*?(\n *\n|\Z)", "", text, flags=re.S | re.M)
    return (
        "\n".join(line.rstrip() for line in text.splitlines() if not line.startswith("data:")).strip("\n").splitlines()
    )


def _computed(result):
    return result.compute() if hasattr(result, "dask") else result


def _reloaded(fit):
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder, "fit.json"))
        return olsformula.load(Path(folder, "fit.json"))


def _run(code, case, **names):
    scope = {name: getattr(olsformula, name) for name in olsformula.__all__} | {"df": case.frame, "np": np, "pd": pd}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", olsformula.ModelWarning)
        warnings.simplefilter("error", RuntimeWarning)
        eager = re.sub(r"^fit\.\w+\([^()]*\)", r"computed(\g<0>)", code)
        return eval(eager, scope | names | {"computed": _computed, "reloaded": _reloaded})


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
