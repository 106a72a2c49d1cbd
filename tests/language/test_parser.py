import pytest
from hypothesis import given
from hypothesis import strategies as st

from olsformula import FormulaError
from olsformula.language.parser import parse

PIECES = [*"xy.~+-*/:^()[],=!<>&|$'\"` \n#%\\1eL", "**", "%in%", "::", "log(", "TRUE", "and", "é", "1e5", "`a b`", "Q("]
LEAVES = st.sampled_from(["x", "a.b", "`a b`", "class", "1", "2.5", "1e5", "TRUE", "'it\\'s'", "d$x", "é", "`\\``"])
OPERATORS = st.sampled_from(["+", "-", "*", "/", ":", "^", "**", "%in%", "%%", "&", "|"])
EXPRESSIONS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, OPERATORS, inner),
        st.builds("({} < {})".format, inner, inner),
        st.builds("f({}, k = {})".format, inner, inner),
        st.builds("m[{}, ]".format, inner),
        st.builds("{}{}".format, st.sampled_from("-+!"), inner),
    ),
)


@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_a_tree_or_a_formula_error(text):
    try:
        tree = parse(text)
    except FormulaError as error:
        assert str(error)
    else:
        assert parse(tree.text) == tree


@given(EXPRESSIONS)
def test_deparsing_and_parsing_gives_the_same_tree(text):
    assert parse(parse(text).text) == parse(text)


@pytest.mark.parametrize(
    ("written", "deparsed"),
    [
        ("y~I((x-1)**2)", "y ~ I((x - 1)^2)"),
        ("y ~ poly(x,2,raw=True)", "y ~ poly(x, 2, raw = TRUE)"),
        ("y ~ I(g=='a')+I(x / 100000)", 'y ~ I(g == "a") + I(x/1e+05)'),
        ("y ~ x # a comment\n + z", "y ~ x + z"),
        ("y \N{TILDE OPERATOR} x \N{MINUS SIGN} 1", "y ~ x - 1"),
        ("y ~ Q('a b')", "y ~ `a b`"),
    ],
)
def test_text_is_written_as_r_writes_it(written, deparsed):
    assert parse(written).text == deparsed


@pytest.mark.parametrize(
    ("text", "words"),
    [("y ~ (x", "never closed"), ("y ~ body mass", "backticks"), ("y = x", "Write '~'"), ("y ~ x +", "ends too early")],
)
def test_errors_name_the_fix(text, words):
    with pytest.raises(FormulaError, match=words):
        parse(text)
