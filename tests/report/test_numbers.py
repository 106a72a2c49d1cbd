from olsformula.report import numbers


def test_errors_that_are_nan_do_not_widen_their_column():
    nan = float("nan")
    (grid,) = numbers.coefficient_table(["b", "se", "t", "p"], ["x"], [[-1.23456e-9], [nan], [nan], [nan]], digits=6)
    assert list(grid.columns[1]) == ["NaN"]
