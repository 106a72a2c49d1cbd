import pytest

from olsformula.language.numerals import format_numbers, respelt


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([10000.0], ["10000"]),
        ([100000.0], ["1e+05"]),
        ([-0.0001], ["-1e-04"]),
        ([0.00012], ["0.00012"]),
        ([1.5, -0.0, float("nan"), -float("inf")], ["1.5", "0.0", "NA", "-Inf"]),
    ],
)
def test_fixed_notation_unless_scientific_is_narrower(values, texts):
    assert format_numbers(values) == texts


def test_a_round_number_has_two_spellings():
    assert [respelt(label) for label in ("100000", "1e+05", "abc")] == ["1e+05", "100000", "abc"]
