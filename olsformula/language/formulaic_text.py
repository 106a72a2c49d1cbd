"""The text of a `formulaic.Formula`, which our own parser then reads."""

from typing import Any

from olsformula.errors import FormulaError
from olsformula.language.parser import parse
from olsformula.language.tree import name_text


def text_if_formula(given: Any) -> Any:
    """A `formulaic.Formula` as text, and anything else as it is."""
    # Asking for the type's module spares all other arguments the slow import of formulaic.
    if type(given).__module__ != "formulaic.formula":
        return given
    if not hasattr(given, "rhs"):
        return f"~ {_right_text(given)}"
    responses = [_term_text(term) for term in _terms_of(given.lhs)] if hasattr(given, "lhs") else []
    response = f"cbind({', '.join(responses)})" if len(responses) > 1 else "".join(responses)
    return f"{response} ~ {_right_text(given.rhs)}".lstrip()


def _terms_of(side: Any) -> list[Any]:
    from formulaic.formula import SimpleFormula

    if not isinstance(side, SimpleFormula):
        raise FormulaError("this formulaic.Formula has several parts. Give one response and one list of terms")
    return list(side)


def _right_text(side: Any) -> str:
    terms = [_term_text(term) for term in _terms_of(side)]
    if "1" not in terms:
        return " + ".join(["0", *terms])
    return " + ".join(term for term in terms if term != "1") or "1"


def _term_text(term: Any) -> str:
    return ":".join(_factor_text(factor) for factor in term.factors)


def _factor_text(factor: Any) -> str:
    """formulaic prints a name without its backticks, and arithmetic without its braces."""
    text: str = factor.expr
    if factor.eval_method.value == "lookup":
        return name_text(text)
    if factor.eval_method.value == "python" and parse(text).kind not in ("call", "name"):
        return f"I({text})"
    return text
