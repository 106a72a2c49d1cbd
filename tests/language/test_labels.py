import pytest

from olsformula.language.collation import collated, merged_order
from olsformula.language.numerals import format_numbers, number_label


def test_text_sorts_as_in_an_english_locale():
    assert collated("zéBbAa") == ("a", "A", "b", "B", "é", "z")


def test_orders_of_blocks_merge():
    assert merged_order([("low", "high"), ("low", "mid"), ("mid", "high")]) == ("low", "mid", "high")


@pytest.mark.parametrize(
    ("values", "digits", "cells"),
    [([1, 2.5, 10], 7, "1.0 2.5 10.0"), ([1e-8, 1], 4, "1e-08 1e+00"), ([123456.7, 0.5], 3, "123456.7 0.5")],
)
def test_numbers_share_one_notation(values, digits, cells):
    assert format_numbers(values, digits) == cells.split()


def test_labels_of_numbers():
    assert [number_label(each) for each in (2.0, 1e5, 0.1 + 0.2, 1 / 3)] == ["2", "1e+05", "0.3", "0.333333333333333"]
