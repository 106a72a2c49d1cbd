"""How our answer to one question stands to R's."""

import math
import re

from olsformula import OlsFormulaError
from tests.oracle.cases import difference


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


def outcome(case, probe, answer, listed_difference, fit=None):
    """The kind of outcome, and its detail if it needs a look."""
    if "noise" in answer:
        return "R's answer is rounding noise", None
    try:
        found = difference(case, probe, {"text": []} if "error" in answer else answer, fit)
    except OlsFormulaError as error:
        if "error" in answer:
            return "both refuse", None
        reason = listed_difference(case, probe, f"refused: {error}")
        return (f"listed: {reason}", None) if reason else ("only we refuse", str(error))
    except Exception as error:
        return "we crash", repr(error)
    if "error" in answer or not found:
        return "only R refuses" if "error" in answer else "agree", None
    if is_rounding(found):
        return "R's answer is rounding noise", None
    return (f"listed: {reason}", None) if (reason := listed_difference(case, probe, found)) else ("differ", found)
