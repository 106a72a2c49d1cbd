"""The mixed model that takes the place of error strata."""

from collections.abc import Collection

from olsformula.language.formula import Formula, term_label


def as_mixed_formula(formula: Formula, without: Collection[str] = ()) -> str:
    """With a random intercept for each term of Error(), except those in `without`."""
    assert formula.strata is not None
    fixed = [*map(term_label, formula.terms), *(node.text for node in formula.offsets)]
    if not formula.intercept:
        fixed.insert(0, "0")
    units = [label for label in map(term_label, formula.strata.terms) if label not in without]
    return f"{formula.response.text} ~ " + " + ".join([*fixed, *(f"(1 | {label})" for label in units)])
