"""Polynomials and splines."""

from tests.oracle.functions.subjects import Case

CASES = [
    *("poly(z)", "poly(z, 3)", "poly(z, degree = 2)", "poly(z, deg = 2)", "poly(x = z, 2)", "poly(x, 3, raw = TRUE)"),
    *("poly(z, 2, simple = TRUE)", "poly(z, w)", "poly(z, w, degree = 2)", "poly(cbind(z, w), degree = 2)"),
    *("poly(z, 2)[, 2]", "poly(z, 0)", "poly(yes + 0, 2)", "poly(z, w, 2)", "poly(z, 2, TRUE)", "poly(z, 2, NULL)"),
    *("polym(z, w, degree = 2)", "polym(x, k, degree = 2, raw = TRUE)", "polym(z, w, n)"),
    Case("poly(x, 2)", "predict(poly(x[!is.na(x)], 2), x)"),
    Case("poly(z, 2, degree = 3)", refused="variables of one length"),
    *("bs(x)", "bs(x, 5)", "bs(x, df = 2)", "bs(x, NULL, c(3, 0))", "bs(x, 4, degree = 1)", "bs(x, 5, c(0, 3))"),
    *("bs(x, 6, NULL, 2, TRUE)", "bs(x, df = 5, Boundary.knots = c(-1, 5), warn.outside = FALSE)"),
    *("bs(z, knots = quantile(z, c(0.3, 0.6)))", "bs(pmax(z, 0), df = 7)"),
    Case("bs(x, df = 5, include_intercept = True)", "bs(x, df = 5, intercept = TRUE)"),
    Case("bs(x, 5, lower_bound = -1, upper_bound = 20)", "bs(x, 5, Boundary.knots = c(-1, 20))"),
    Case("bs(x, 5, lower_bound = -9)", "bs(x, 5, Boundary.knots = c(-9, 11))"),
    Case("bs(x, df = 6, knots = 1)", refused="df or knots"),
    *("ns(x)", "ns(x, 3)", "ns(x, NULL, c(3, 0))", "ns(x, 4, NULL, TRUE)", "ns(x, 3, Boundary.knots = c(-1, 5))"),
    *("ns(z, knots = median(z))", "ns(pmax(z, 0), df = 5)", "ns(x, degree = 2)"),
]
