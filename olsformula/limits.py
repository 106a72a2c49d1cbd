"""Sizes past which input is refused, before the memory is spent."""

TERMS = 10_000
COLUMNS = 10_000
NESTING = 100
FORMULA_LENGTH = 250_000
DEGREE = 100
# A vector made in a formula may be this long, or as long as the data if that is more.
VECTOR_LENGTH = 1_000_000
# The values of all the vectors in one formula that are longer than the data.
SURPLUS_VALUES = 20_000_000
# The distinct values that a stream may gather to place the knots of cr(x, df = 5).
DISTINCT_VALUES = 1_000_000
# The cells of all the bases in one formula, such as bs(x, df = 50), which are held whole.
BASIS_CELLS = 200_000_000
# The cells of a design matrix that model_matrix returns: 4 GB.
MATRIX_CELLS = 500_000_000
# The random effects (levels times effects at each) of a grouping factor that is crossed with a larger one. They make a
# dense matrix, of 200 MB at this size. The largest factor, and factors that are nested, have no limit.
CROSSED_EFFECTS = 5_000
# With three factors or more, the pairs of random effects that are linked through another factor: 800 MB.
CROSSED_PAIRS = 100_000_000
