import pytest

from olsformula.language.parser import parse
from olsformula.language.tree import wrapped


@pytest.mark.parametrize("text", ["g[[t]]", "m[, 1]", "f(x, k = 2)/-z", "y ~ a:b + `a b`"])
def test_text_in_rs_layout_prints_as_written(text):
    assert parse(text).text == text


def test_a_line_ends_at_the_first_operator_past_the_width():
    assert wrapped(parse("y ~ aaa + bbb + ccc"), width=12) == ["y ~ aaa + bbb + ", "    ccc"]


def test_a_break_within_a_broken_operand_or_list_of_arguments_is_indented_further():
    a, b, c = "a" * 62, "b" * 62, "c" * 62
    lines = wrapped(parse(f"y ~ {a} + f({b}, {c}) + d"))
    assert lines == [f"y ~ {a} + ", f"    f({b}, ", f"        {c}) + ", "    d"]


def test_indents_past_the_fourth_are_half_as_wide():
    lines = wrapped(parse("y ~ " + f"f({'a' * 62}, " * 7 + "b" + ")" * 7))
    assert [len(line) - len(line.lstrip()) for line in lines] == [0, 4, 8, 12, 16, 18, 20, 22]
