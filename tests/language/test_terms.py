import pytest

from olsformula.language.parser import parse
from olsformula.language.terms import expand, term_tree, without


@pytest.mark.parametrize(
    ("side", "terms"),
    [("(a + b)/c", "a b a:b:c"), ("(a + b):(a + c)", "a a:c a:b b:c"), ("-a + b", "b"), ("a * b - b:a", "a b")],
)
def test_the_algebra(side, terms):
    assert [":".join(term) for term in expand(parse(side)).terms] == terms.split()


def test_a_removed_term_keeps_its_variable_and_an_offset_is_none():
    side = expand(parse("a + b - b + offset(w)"))
    assert list(side.variables) == ["a", "b"]
    assert [node.text for node in side.offsets] == ["offset(w)"]


def test_a_condition_in_an_interaction_keeps_its_brackets():
    side = expand(parse("(x > 1):g"))
    assert term_tree(side.terms[0], side.variables).text == "(x > 1):g"


def test_the_order_within_a_term_does_not_matter():
    assert without([("a",), ("a", "b")], [("b", "a")]) == (("a",),)
