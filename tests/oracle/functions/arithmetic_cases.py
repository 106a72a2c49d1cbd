"""Functions that work element by element, and the matching of arguments."""

from tests.oracle.functions.subjects import Case

R_SETUP = "library(car)"

SAME_NAME = [
    "abs",
    "sqrt",
    "exp",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "floor",
    "trunc",
    "sign",
    "round",
]
OTHER_NAME = {"absolute": "abs", "ceil": "ceiling", "isnan": "is.na", "isfinite": "is.finite"}
OTHER_NAME |= {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
IN_R = {name: name for name in SAME_NAME} | OTHER_NAME

CASES = [
    *(f"{name}(x)" for name in dict.fromkeys(IN_R.values())),
    *(Case(f"np.{name}(x)", f"{in_r}(x)") for name, in_r in IN_R.items()),
    *(
        f"{name}(x)"
        for name in ["sinpi", "cospi", "gamma", "lgamma", "digamma", "factorial", "I", "offset", "as.logical"]
    ),
    *("sinpi(k) == 0", "cospi(k + 0.5) == 0", "sqrt(b)", "sqrt(s)", "abs(f)", "sqrt(x, 2)", "sqrt(NULL)", "sqrt()"),
    *("log(x, 3)", "log(base = 2, x)", "log(w, b = 10)", "log(w, n + 1)", "log(w, NA)", "log(w, NULL)"),
    *("log(cbind(w, n))", "log(x = w, x = n)", "atan2(x, z)", "atan2(x = x, z)"),
    *("round(x, 1)", "round(x * 10, -1)", "round(p, k)", "round(p, 1.6)", "round(x, NA)", "round(x, 400)"),
    *("round(x / 0, 1)", "round(x, NULL)", "signif(p / 7)", "signif(x, 2)", "signif(p * 1000, k)", "signif(x, 1.5)"),
    *("choose(k, 2)", "choose(x, k)", "choose(n, k)", "choose(k, n)", "choose(5, x)", "choose(n + 40, 20)"),
    *("pmin(x, k)", "pmin(x, k, 1)", "pmin(x, k, na.rm = TRUE)", "pmin(x, k, TRUE)", "pmin(b, yes)"),
    *("pmax(x, 0)", "pmax(x, NA)", "pmax(x, k, p, na.rm = TRUE)", "pmax(cbind(x, z), 0)"),
    Case("pmin(x, n = 3)", refused="'n' is unknown"),
    Case("pmax(x, NULL)", refused="a value is needed"),
    Case("pmax(x, 1:2)", refused="lengths"),
    *("rowSums(cbind(x, k))", "rowSums(cbind(x, k), TRUE)", "rowMeans(cbind(x, k, z))", "rowSums(x)"),
    *("rowMeans(cbind(x, -x), na.rm = TRUE)", "rowMeans(cbind(x, k), TRUE)", "rowSums(is.na(cbind(x, k, p)))"),
    *("is.na(f)", "is.na(s)", "is.na(b)", "is.finite(1 / x)", "xor(b, yes)", "xor(x, k)", "xor(s, b)"),
    *("as.logical(s)", "as.logical(c('T', 't', 'true', 'True', 'tRUE', 'F', 'false', '1', NA))"),
    *("as.vector(scale(x))", "as.vector(f)", "as.vector(b)", "as.vector(cbind(1:2, 3:4))"),
    *("cbind(x, z)", "cbind(a = x, 1, z + 1)", "cbind(x, NULL, b)", "cbind(cbind(x, z), k)", "cbind(x + 1, z + 1)"),
    Case("cbind(x, z, deparse.level = 0)", refused="deparse.level"),
    # Choices
    *("ifelse(b, x, z)", "ifelse(x, 1, 0)", "ifelse(no = 0, x > 0, x)", "ifelse(b, 'u', 'v')", "ifelse(b, s, NA)"),
    *("ifelse(b, s, k)", "ifelse(yes, b, NA)", "ifelse(yes, b, FALSE)", "ifelse(yes, b, 2)", "ifelse(yes, b, 'u')"),
    *("ifelse(b, f, o)", "ifelse(yes, f, 0)", "ifelse(yes, f, 'other')", "ifelse(yes, as.character(f), 'other')"),
    *("ifelse(yes, factor(n * 2), NA)", "ifelse(f, 1, 0)", "ifelse(b, 1)", "ifelse(b, 1, NULL)"),
    Case("ifelse(TRUE, x, z)", refused="the test is one value"),
    # Distributions
    *("pnorm(x)", "pnorm(x, 1, w)", "pnorm(x, 1, 2, FALSE, TRUE)", "pnorm(x, lower = FALSE)"),
    *("qnorm(p)", "qnorm(x)", "qnorm(p, z, 2, FALSE)", "qnorm(-w, log.p = TRUE)"),
    *("plogis(x)", "plogis(x, 1, w)", "plogis(x, 1, 2, FALSE, TRUE)"),
    *("qlogis(p)", "qlogis(x)", "qlogis(p, z, 2, FALSE)", "qlogis(-w, log.p = TRUE)"),
    Case("pnorm(x, 0, -1)", refused="must be positive"),
    # car
    *("logit(p)", "logit(100 * p)", "logit(w)", "logit(p, TRUE)", "logit(p, adjust = 0.1)", "logit(n / 9)"),
    *("logit(n - 1)", "logit(n / 9, adjust = 0)", "logit(x)", "logit(w, FALSE)", "logit(20 * w)"),
    *("bcPower(p, 0.5)", "bcPower(w, 0)", "bcPower(w, 1e-7)", "bcPower(U = w, lambda = -1)", "bcPower(x, 2)"),
    *("bcPower(p, 0.5, TRUE)", "bcPower(p, 0, TRUE)", "bcPower(x, 2, gamma = 4)", "bcPower(x, 2, TRUE, 4)"),
    # NumPy
    Case("np.cbrt(x)", "sign(x) * abs(x)^(1/3)"),
    Case("np.square(x)", "x^2"),
    Case("np.power(x, k)", "x^k"),
    Case("np.arctan2(x, z)", "atan2(x, z)"),
    Case("np.maximum(x, k)", "pmax(x, k)"),
    Case("np.minimum(x, 0)", "pmin(x, 0)"),
    Case("np.clip(x, 0, w)", "pmin(pmax(x, 0), w)"),
    Case("np.clip(x, None, 2)", "pmin(x, 2)"),
    Case("np.clip(x, a_min = 0, a_max = None)", "pmax(x, 0)"),
    Case("np.round(x, decimals = 1)", "round(x * 10) / 10"),
    Case("np.where(b, x, 0)", "ifelse(b, x, 0)"),
    Case("np.where(True, x, z)", "x"),
    Case("np.where(yes, f, 'other')", "ifelse(yes, as.character(f), 'other')"),
    Case("np.log(w, 2)", refused="too many arguments"),
    Case("np.maximum(x, z, w)", refused="too many arguments"),
]
