import pytest

from olsformula.design.coding import code_terms


@pytest.mark.parametrize(
    ("terms", "intercept", "with_all_dummies"),
    [
        ("a b a:b", True, ["", "", ""]),
        ("a a:b", True, ["", "a"]),
        ("a:b", True, ["ab"]),
        ("x x:a", True, ["", ""]),
        ("x:a", True, ["a"]),
        ("x a b", False, ["", "a", ""]),
    ],
)
def test_which_factors_get_a_dummy_for_every_level(terms, intercept, with_all_dummies):
    coded = code_terms([tuple(term.split(":")) for term in terms.split()], intercept, lambda name: name != "x")
    assert ["".join(sorted(term.in_full)) for term in coded] == with_all_dummies
