"""Tell what text was meant to be: numbers or dates that were not read as such, or levels with a slip."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from itertools import islice

from olsformula.errors import listed

_MOST_INSPECTED = 20_000
_PLAIN_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_DECIMAL_COMMA = re.compile(r"\s*[-+]?\d*,\d+([eE][-+]?\d+)?\s*")
_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?\s*")
# A number with a currency sign, a percent sign, brackets or quotes around it.
_DECORATED_NUMBER = re.compile(r"[\s'=\"(<>~+\-\u2212\u2013$€£¥]*[.,]?\d[\d\s.,'\u2019]*([eE][-+]?\d+)?[\s\")%$€£¥-]*")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"\s*(\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}|\d{{4}}[-/]\d\d?"
    rf"|\d\d?[-/ ]?{_MONTH}[-/ ,]*\d{{2,4}}"
    rf"|{_MONTH}[- ](\d\d?,? )?\d{{2,4}}|\d\d?:\d\d(:\d\d)?)([T ,:]+\d\d?:\d\d.*)?\s*",
    re.IGNORECASE,
)
# How people, spreadsheets and statistical offices write that a number is missing. "none" is left out: it is a dose.
_MISSING_MARK = re.compile(
    r"[\s\-\u2010-\u2015\u2212.\u2026?*_:/]*|\.[a-z]|#[a-z/0]+[!?]?|\\n|[<(\[]?(n[./ ]?[ad]\.?|nan|null|nil)[>)\]]?"
    r"|missing|unknown|no data|not available|not applicable|k\.\s?a\.",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"[-+\u2212]?[$€£¥]?\s?[.,]?\d[\d\s.,'\u2019]*([eE][-+]?\d+)?\s?[%$€£¥]?")


def _share_matching(pattern: re.Pattern[str], levels: Collection[str]) -> float:
    inspected = list(islice(levels, _MOST_INSPECTED))
    return sum(1 for level in inspected if pattern.fullmatch(level)) / max(1, len(inspected))


def _mostly_match(pattern: re.Pattern[str], levels: Collection[str]) -> bool:
    return _share_matching(pattern, levels) > 0.5


def reads_as_quantity(levels: Collection[str]) -> bool:
    """Whether most of the distinct values are numbers or dates."""
    return _mostly_match(_DECORATED_NUMBER, levels) or _mostly_match(_DATE, levels)


def are_misread_numbers(levels: Collection[str]) -> bool:
    """Whether all are numbers, which a mark for a missing value, a comma or a typeset minus has made text.

    Digits alone may be codes, and any other word among them, as in 1, 2, 3+, shows that they are labels.
    """
    has_number = has_obstacle = False
    for level in map(str.strip, levels):
        if _AMOUNT.fullmatch(level):
            has_number = True
            if _DECIMAL_COMMA.fullmatch(level) or _THOUSANDS.fullmatch(level) or "\u2212" in level:
                has_obstacle = True
        elif _MISSING_MARK.fullmatch(level):
            has_obstacle = True
        else:
            return False
    return has_number and has_obstacle


def why_not_numbers(levels: Collection[str]) -> str:
    """Advice for text where numbers are needed: the cells that are not numbers, and how to convert the column."""
    not_plain = sorted(islice((level for level in levels if not _PLAIN_NUMBER.fullmatch(level)), _MOST_INSPECTED))
    words = [level for level in not_plain if not _DECORATED_NUMBER.fullmatch(level) and not _DATE.fullmatch(level)]
    if _mostly_match(_DATE, levels):
        return f"It holds dates such as {listed(words + not_plain, 3)}. Convert it with pd.to_datetime and its format="
    if not not_plain:
        return f"It holds digits such as {listed(sorted(islice(levels, 4)), 3)}. Convert it with pd.to_numeric"
    if len(words) == len(levels):
        return f"It holds {listed(words, 3)}. Convert it to numbers"
    shown = listed(list(dict.fromkeys(words[:2] + not_plain[:4])), 4)
    if _share_matching(_THOUSANDS, not_plain) > 0.9:
        return f"It has commas, as in {shown}. Convert it, by reading the file with thousands=',' or decimal=','"
    if _mostly_match(_DECIMAL_COMMA, not_plain):
        return f"It has decimal commas, as in {shown}. Convert it, by reading the file with decimal=','"
    if len(words) == len(not_plain):
        return f"Among its numbers stand {shown}. Convert it with pd.to_numeric(..., errors='coerce')"
    return f"Its numbers are written like {shown}. Remove the extra signs and convert it with pd.to_numeric"


def _as_it_looks(level: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFKC", level).split())
    visible = spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced))
    return visible.rstrip(".").casefold()


def look_alikes(levels: Collection[str]) -> list[list[str]]:
    """The groups of levels that differ only by case, spacing, a full stop, or characters that do not show."""
    plain = list(map(_as_it_looks, levels))
    if len(set(plain)) == len(levels):
        return []
    groups = defaultdict(list)
    for key, level in zip(plain, levels):
        groups[key].append(level)
    return [group for group in groups.values() if len(group) > 1]
