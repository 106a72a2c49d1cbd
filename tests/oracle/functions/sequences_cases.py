"""Functions that build vectors or depend on the order of the rows, and indexing."""

from tests.oracle.functions.subjects import Case

CASES = [
    *("c(1, NA, -2)", "c(TRUE, NA)", "c(TRUE, 2)", "c('a', NA, 1, TRUE)", "c(1, NULL, 2)", "c(x, k)", "c(scale(x))"),
    *("c(f, o)", "c(o, o)", "c(s)", "c(min(z), 0, max(z))", "mean(c(z, 100))", "c(z[1], z[2])"),
    Case("c(f, 1)", refused="only be joined to factors"),
    Case("c(1, use.names = FALSE)", refused="use.names"),
    *("matrix(1:6, 2)", "matrix(1:6, ncol = 2)", "matrix(1:6, 3, 2, TRUE)", "matrix(z)", "matrix(z, 7)"),
    Case("matrix(1:5, 2)", refused="do not fill"),
    *("seq(5)", "seq(0)", "seq(x)", "seq(2, 9)", "seq(3, -1.5)", "seq(1, 10, 4)", "seq(5, 1, -2)", "seq(1, 5, -1)"),
    *("seq(0, 0, 0)", "seq(0, 0.3, 0.1) <= 0.3", "seq(to = 5)", "seq(to = 5, by = 2)", "seq(-3, by = 2)"),
    *("seq(0, 1, length.out = 5)", "seq(2, 11, len = 2.5)", "seq(5, length = 3)", "seq(5, by = -2, length.out = 3)"),
    *("seq(to = 5, length.out = 3)", "seq(to = 5, by = 2, length.out = 3)", "seq(length.out = 3)", "seq(1, 9, 2, 3)"),
    *("seq(along.with = x)", "seq(0, 1, along = z)", "seq(1, NA)", "seq(min(z), max(z), length.out = 4)"),
    *("seq_len(3)", "seq_len(-1)", "seq_along(s)", "seq_along(c(4, 5))"),
    *("rep(1:2, 3)", "rep(1:2, c(2, 3))", "rep(1:2, each = 2, times = 2)", "rep(1:3, each = 2, len = 5)"),
    *("rep(c('a', NA), 2)", "rep(1:2, 1.9)", "rep(1:2, -1)", "rep(1:2, NA)", "rep(f, 2)", "rep(1:3, c(1, 2))"),
    Case("rep(1:2, 2, 3)", refused="times or length.out"),
    *("gl(2, 3)", "gl(3, 2, 4)", "gl(2, 1, 5, c('u', 't'), TRUE)", "gl(12, 1)"),
    *("rev(x)", "rev(f)", "rev(1:3)", "rev(range(z))", "which(b)", "which(x)"),
    *("diff(x)", "diff(z, 2)", "diff(z, 1, 2)", "diff(range(z))", "diff(quantile(z))", "diff(z, 0)"),
    Case("np.diff(z, 2)", "diff(z, differences = 2)"),
    *(Case(f"lag({given})", f"dplyr::lag({given})") for given in ("x", "x, 2", "x, 0", "f", "b", "x, 2, 0", "x, -1")),
    *(f"{name}({column})" for name in ("cumsum", "cumprod", "cummax", "cummin") for column in ("z", "k")),
    *("cumsum(yes)", "cumsum(1:3)", "cumsum(f)"),
    *("rank(z)", "rank(x)", "rank(x, FALSE)", "rank(x, 'keep')", "rank(s)", "rank(f)", "rank(b)", "rank(-n)"),
    *(f"rank(x, ties.method = '{method}')" for method in ("average", "first", "last", "max", "min")),
    *("rank(n, TRUE, 'min')", "rank(f, 'keep', 'f')", "rank(x, FALSE, 'last')"),
    Case("rank(x, ties = 'random')", refused="ties.method must be"),
    Case("rank(x, NA)", refused="na.last must be"),
    # Indexing
    *("z - z[1]", "f[2]", "z[-1]", "z[c(3, 0, 1)]", "z[c(1, NA)]", "z[n]", "z[c(-1, 2)]", "sum(z[yes])", "z[TRUE]"),
    *("c(10, 20, 30, 40)[f]", "c('u', 'v', 'w')[o]", "(11:19)[n]", "c(5, 7)[b + 1]", "(1:3)[c(TRUE, NA, FALSE)]"),
    *("cbind(x, z)[, 2]", "cbind(x, z)[, 'x']", "cbind(x, z, k)[, -1]", "cbind(x, z)[16]", "cbind(x, z)[2, ]"),
    *("scale(x)[, 1]", "x[, 1]", "cbind(x, z)[, 3]"),
    Case("z[99]", refused="positions must lie between"),
]
