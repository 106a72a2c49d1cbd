"""R has no `cr` or `cc`: the answers are mgcv's bases, for the values present."""

from tests.oracle.functions.subjects import Case

R_SETUP = """
library(mgcv)
basis <- function(x, kind, k = length(knots), knots = NULL, centre = FALSE, at = x) {
  smooth <- smoothCon(s(x, bs = kind, k = k), data.frame(x = x[!is.na(x)]),
                      knots = if (!is.null(knots)) list(x = knots), absorb.cons = centre)[[1]]
  present <- PredictMat(smooth, data.frame(x = at[!is.na(at)]))
  all <- matrix(NA_real_, length(at), ncol(present), dimnames = list(NULL, seq_len(ncol(present))))
  all[!is.na(at), ] <- present
  all
}
constrained <- function(free, row) {
  all <- free %*% qr.Q(qr(row), complete = TRUE)[, -1]
  colnames(all) <- seq_len(ncol(all))
  all
}
"""
BOUNDED = "cr(x, knots = c(1, 2), lower_bound = -1, upper_bound = 5"
KNOTS = "knots = c(-1, 1, 2, 5)"

CASES = [
    Case("cr(z, df = 4)", r="basis(z, 'cr', 4)"),
    Case("cr(x, 5)", r="basis(x, 'cr', 5)"),
    Case("cs(x, df = 3)", r="basis(x, 'cr', 3)"),
    Case("cc(x, df = 4)", r="basis(x, 'cc', 5)"),
    Case("cr(x, knots = c(2, 0))", r="basis(x, 'cr', knots = c(-3, 0, 2, 11))"),
    Case("cr(x, df = 4, constraints = 'center')", r="basis(x, 'cr', 5, centre = TRUE)"),
    Case("cc(x, df = 3, constraints = 'center')", r="basis(x, 'cc', 5, centre = TRUE)"),
    Case("cr(x, df = 3, constraints = c(1, 2, 0, 1))", r="constrained(basis(x, 'cr', 4), c(1, 2, 0, 1))"),
    Case("cc(x, knots = c(1, 2), lower_bound = -1, upper_bound = 5)", r=f"basis(x, 'cc', {KNOTS})"),
    Case(f"{BOUNDED})", r=f"basis(x, 'cr', {KNOTS})"),
    Case(f"{BOUNDED}, extrapolation = 'clip')", r=f"basis(x, 'cr', {KNOTS}, at = pmin(pmax(x, -1), 5))"),
    Case(f"{BOUNDED}, extrapolation = 'zero')", r=f"basis(x, 'cr', {KNOTS}) * (x >= -1 & x <= 5)"),
    Case(f"{BOUNDED}, extrapolation = 'na')", r=f"basis(x, 'cr', {KNOTS}, at = ifelse(x < -1 | x > 5, NA, x))"),
    Case(f"{BOUNDED}, extrapolation = 'raise')", refused="beyond"),
    Case(f"{BOUNDED}, extrapolation = 'far')", refused="extrapolation must be one of"),
    Case("cr(x)", refused="either df or knots"),
    Case("cr(x, df = 3, knots = 1)", refused="either df or knots"),
    Case("cr(x, df = 1)", refused="df"),
    Case("cr(x, knots = 50)", refused="above upper bound"),
    Case("cr(x, df = 4, constraints = 'middle')", refused="center"),
    Case("cr(x, df = 4, constraints = c(1, 2))", refused="needs 5 columns"),
    Case("cr(1/z, df = 4)", refused="finite"),
    Case("cr(x * NA, df = 4)", refused="not missing"),
    Case("cr(s, df = 4)", refused="text"),
]
