"""Which coefficients of different fits belong on one row."""

from collections import Counter
from collections.abc import Hashable, Iterable

from olsformula.design.design import Design
from olsformula.language.labels import same_label_key


def row_keys(design: Design) -> list[Hashable]:
    """A key for each coefficient. `a:b` shares it with `b:a`.

    The label is not enough: the level 2 of a factor v and a column v2 have the same one.
    """
    uses: Counter[Hashable] = Counter()
    keys: list[Hashable] = []
    terms: list[tuple[str, ...]] = [()] if design.intercept else []
    terms += [term.coded.term for term in design.terms for _ in range(term.width)]
    for label, term in zip(design.names, terms):
        spelling = same_label_key(label, term) if len(term) > 1 else label
        key = (frozenset(term), spelling)
        keys.append((key, uses[key]))
        uses[key] += 1
    return keys


def row_labels(designs: Iterable[Design]) -> dict[Hashable, str]:
    """The label of each key, as the first fit that has it spells it."""
    labels: dict[Hashable, str] = {}
    for design in designs:
        for key, label in zip(row_keys(design), design.names):
            labels.setdefault(key, label)
    return labels
