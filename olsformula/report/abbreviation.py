"""Short names by the rule that R's help gives for `abbreviate`."""

from collections import Counter
from collections.abc import Callable, Sequence

# Vowels go first, then other small letters, then anything. Within a kind, those that end a word go first.
_DROPPED_IN_TURN: tuple[Callable[[str, bool], bool], ...] = (
    lambda letter, ends_word: letter in "aeiou" and ends_word,
    lambda letter, ends_word: letter in "aeiou",
    lambda letter, ends_word: letter.islower() and ends_word,
    lambda letter, ends_word: letter.islower(),
    lambda letter, ends_word: True,
)


def abbreviated(names: Sequence[str], length: int) -> list[str]:
    """Names that would clash are given more letters."""
    short = [_shortened(name, length) for name in names]
    for longer in range(length + 1, max(map(len, names), default=0) + 1):
        counts = Counter(short)
        if len(counts) == len(short):
            break
        short = [_shortened(name, longer) if counts[old] > 1 else old for name, old in zip(names, short)]
    return short


def _shortened(name: str, length: int) -> str:
    """Letters go from the right, and the first of each word stays."""
    if len(name) <= length:
        return name
    letters = list(name.strip())
    spaces = letters.count(" ")
    for is_dropped in _DROPPED_IN_TURN:
        for at in range(len(letters) - 1, 0, -1):
            if len(letters) - spaces <= length:
                break
            starts_word = letters[at - 1] == " "
            ends_word = at + 1 == len(letters) or letters[at + 1] == " "
            if letters[at] != " " and not starts_word and is_dropped(letters[at], ends_word):
                del letters[at]
    return "".join(letters).replace(" ", "")
