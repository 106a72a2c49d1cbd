"""Compare random models with live R: python -m tests.oracle.agreement [COUNT [FIRST_SEED]]

Needs Rscript on the PATH or in $RSCRIPT, with the packages that answer.R loads.
"""

import math
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from olsformula import OlsFormulaError
from tests.oracle.cases import ask_r, difference, fitted
from tests.oracle.random_models import random_case


def listed_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference, if one does."""
    if "+Separation:" in found or "+The fit did not converge" in found:
        return "separation is named"
    if "add1" in probe.py or "step('~" in probe.py:
        fit = fitted(case)
        if not fit._model.design.intercept or any(term.in_full for term in fit._model.design.coded):
            return "R recodes the present terms while adding"
        if not set(fit._model.design.labels) <= set(fit.update(". ~ . + x2 + whole + o")._model.design.labels):
            return "R recodes the present terms while adding"
        if set(fit._model.formula.variables) - fit._model.formula.used:
            return "R brings back rows while adding"
    if probe.py in ("fit.dfbetas()", "fit.rstudent()") and fitted(case).df_residual() < 2:
        return "no variance is left without the row"
    return None


def is_rounding(found):
    """Whether the lines differ only in numbers that are zero but for rounding, or that agree to eight digits."""
    theirs, ours = (
        [word for line in found.splitlines()[2:] if line[0] == sign for word in line[1:].split()] for sign in "-+"
    )
    try:
        pairs = [(float(a), float(b)) for a, b in zip(theirs, ours, strict=True) if a != b]
    except ValueError:
        return False
    largest = max(
        (abs(float(word)) for word in theirs if re.fullmatch(r"-?[0-9.]+(e[-+][0-9]+)?", word) and word != "."),
        default=1,
    )
    return bool(pairs) and all(math.isclose(a, b, rel_tol=1e-8, abs_tol=1e-13 * max(largest, 1)) for a, b in pairs)


def outcome(case, probe, answer, fit=None):
    if "noise" in answer:
        return "R's answer is rounding noise", None
    try:
        found = difference(case, probe, {"text": []} if "error" in answer else answer, fit)
    except OlsFormulaError as error:
        return ("both refuse", None) if "error" in answer else ("only we refuse", str(error))
    except Exception as error:
        return "we crash", repr(error)
    if "error" in answer or not found:
        return "only R refuses" if "error" in answer else "agree", None
    if is_rounding(found):
        return "R's answer is rounding noise", None
    return (f"listed: {reason}", None) if (reason := listed_difference(case, probe, found)) else ("differ", found)


def compare(seeds):
    cases = [random_case(seed) for seed in seeds]
    return [
        (*outcome(case, probe, answer), f"{case.name}: {case.py}; {probe.py}")
        for case, answers in zip(cases, ask_r(cases)["answers"])
        for probe, answer in zip(case.probes, answers)
    ]


if __name__ == "__main__":
    count, first = map(int, [*sys.argv[1:], *("5000", "0")[len(sys.argv) - 1 :]])
    tally = Counter()
    with ProcessPoolExecutor() as pool:
        for results in pool.map(
            compare, [range(start, min(start + 250, first + count)) for start in range(first, first + count, 250)]
        ):
            for kind, detail, where in results:
                tally[kind] += 1
                if detail:
                    print(f"--- {kind}, {where}\n{detail}", flush=True)
    print(dict(tally))
