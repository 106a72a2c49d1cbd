"""Matrices of contrasts, and the factors that `C` makes."""

from tests.oracle.functions.subjects import Case

SCHEMES = ("treatment", "SAS", "sum", "helmert", "poly")

CASES = [
    *(f"contr.{scheme}({n})" for scheme in SCHEMES for n in ("2", "n = 5", "levels(f)", "c(1, 2, 8)", "1", "NA")),
    "contr.treatment(4, 3)",
    "contr.treatment(levels(o), base = 2)",
    "contr.treatment(3, base = 4)",
    "contr.poly(4, c(0, 1, 5, 20))",
    "contr.poly(3, scores = c(10, -2, 3))",
    "contr.poly(3, scores = c(1, 1, 2))",
    "contr.poly(3, scores = 1:4)",
    Case("contr.sum(3, contrasts = FALSE)", refused="contrasts"),
    "C(f)",
    "C(o)",
    "C(object = f, contr = sum)",
    "C(o, poly, how.many = 1)",
    "C(f, contr.treatment, base = 2)",
    "C(f, contr.helmert(4), 2)",
    "C(f, contr.sum, base = 2)",
    "C(o, base = 2)",
    *(Case(f"C(f, contr.{scheme}())", r=f"C(f, contr.{scheme})") for scheme in SCHEMES),
    *(Case(f"C(f, {scheme}())", r=f"C(f, {scheme.lower()})") for scheme in ("Sum", "Helmert", "Poly")),
    Case("contr.poly(scores = c(1, 2, 8))", r="contr.poly(3, c(1, 2, 8))"),
    Case("C(s)", r="C(factor(s))"),
    Case("C(k, levels = c(3, 1, 2))", r="C(factor(k, levels = c(3, 1, 2)))"),
    Case("C(f, Treatment(reference = 'a'))", r="C(f, contr.treatment, base = 2)"),
]
