"""The operators inside a term."""

from tests.oracle.functions.subjects import Case

CASES = [
    *(
        f"x {operator} k"
        for operator in ["+", "-", "*", "/", "^", "%%", "%/%", "==", "!=", "<", "<=", ">", ">=", "&", "|"]
    ),
    *("-x", "+b", "-b", "b + yes", "x^2", "x^3", "x^-1", "x^0", "x^0.5", "-2^k", "x %% -2", "x %/% 0.1"),
    *("(1 / x) %/% 2", "x + NA", "s + 1", "cbind(x, z) * w", "!b", "!x", "!s", "b & NA", "b | NA", "b | yes"),
    *("s == 'fig'", "f != 'a'", "f == 'none'", "s < 'kiwi'", "o >= 'mid'", "'mid' < o", "k == '1'", "b == 'TRUE'"),
    *("s == NA", "factor(k) == 1", "f == s"),
    Case("f < 'b'", refused="ordered factor"),
    Case("x == c(1, 2)", refused="%in%"),
    *("k %in% c(1, -2)", "k %in% c(1, NA)", "k %in% NULL", "k %in% n", "k %in% (n + 1)", "3 %in% n", "k %in% '1'"),
    *("s %in% c('fig', 'kiwi')", "s %in% c('fig', NA)", "s %in% 'NA'", "f %in% c('a', NA)", "f %in% f[1]"),
    *("b %in% TRUE", "b %in% NA", "b %in% 0", "b %in% 'TRUE'", "factor(k) %in% 1:3", "z %in% range(z)"),
    *("c('NA', 'a') %in% c('a', NA)", "!(k %in% 0:2)", "1:4", "3:-1", "1.5:4", "1:NA", "sum(1:length(z))"),
]
