"""Functions that work element by element."""

from tests.oracle.functions.subjects import Case

CASES = [
    "sqrt(x)",
    "log(w, 3)",
    "cbind(x, z)",
    "is.na(f)",
    "sqrt(s)",
    Case("np.abs(x)", "abs(x)"),
    "factor(k)",
    "scale(x)",
    "cumsum(z)",
    "median(z)",
    "1:14",
]
