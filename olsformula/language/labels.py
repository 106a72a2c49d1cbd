"""Labels of interactions, which name the same thing in any order."""

from collections.abc import Collection


def same_label_key(label: str, variables: Collection[str] = ()) -> tuple[str, ...]:
    """A key that `x:fq` and `fq:x` share.

    A colon may also stand inside a call or a level. Given the labels of the model's variables, only a colon
    before one of them joins two parts. Without them, that is judged from the label alone.
    """
    parts = _split_before(label, variables) if variables else _split_outside_brackets(label)
    return tuple(sorted(parts))


def _split_before(label: str, variables: Collection[str]) -> list[str]:
    """Split at each colon that is followed by a variable which has not occurred yet."""
    longest_first = sorted(variables, key=len, reverse=True)
    parts: list[str] = []
    while True:
        variable = next(filter(label.startswith, longest_first), "")
        if variable:
            longest_first.remove(variable)
        colons = (place for place in range(len(variable), len(label)) if label[place] == ":")
        end = next((place for place in colons if label.startswith(tuple(longest_first), place + 1)), None)
        if end is None:
            return [*parts, label]
        parts.append(label[:end])
        label = label[end + 1 :]


def _split_outside_brackets(label: str) -> list[str]:
    """Split at each colon that stands outside brackets and quotes, and before something like a name."""
    parts = []
    start = depth = 0
    quote = ""
    for place, character in enumerate(label):
        if quote:
            if character == quote:
                quote = ""
        elif (character == "`" and place == start) or (character in '`"' and depth > 0):
            quote = character
        elif character in "([":
            depth += 1
        elif character in ")]":
            depth = max(depth - 1, 0)
        elif character == ":" and depth == 0 and _may_start_a_variable(label[place + 1 : place + 2]):
            parts.append(label[start:place])
            start = place + 1
    return [*parts, label[start:]]


def _may_start_a_variable(character: str) -> bool:
    return character.isalpha() or character in ("`", ".", "_")
