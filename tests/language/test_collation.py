from olsformula.language.collation import merged_order


def test_blocks_that_share_no_level_are_merged_by_exact_value():
    ids = [str(number) for number in (-(10**17) - 1, -(10**17), 10**17 - 1, 10**17)]
    assert merged_order([each] for each in ids[::-1]) == tuple(ids)
    assert merged_order([["NaN"], ["2"], ["10"]]) == ("10", "2", "NaN")
