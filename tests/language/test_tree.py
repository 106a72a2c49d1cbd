import pytest

from olsformula.language.parser import parse
from olsformula.language.tree import wrapped


@pytest.mark.parametrize("text", ["g[[t]]", "m[, 1]", "f(x, k = 2)/-z", "y ~ a:b + `a b`"])
def test_text_in_rs_layout_prints_as_written(text):
    assert parse(text).text == text


def test_a_line_ends_at_the_first_operator_past_the_width():
    assert wrapped(parse("y ~ aaa + bbb + ccc"), width=12) == ["y ~ aaa + bbb + ", "    ccc"]
