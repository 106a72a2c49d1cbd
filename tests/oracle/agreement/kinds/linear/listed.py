"""The rows of docs/differences.md that no twin in twins.R stands for."""

import contextlib
import io
import re

import numpy as np

from tests.oracle.cases import _run, fitted

WITHOUT_A_ROW = re.compile(r"dfbetas|rstudent|dffits|covratio|influence_measures|\.sigma'")


def listed_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference, if one does."""
    if "+Separation:" in found or "+The fit did not converge" in found:  # in the recorded cases, which have glms
        return "separation is named"
    if found.startswith("refused"):
        return _listed_refusal(case, probe, found)
    fit = fitted(case)
    if ("add1" in probe.py or "step('~" in probe.py) and (reason := _listed_addition(fit, probe)):
        return reason
    if "step('~" in probe.py and "\n-<none>" in found and _lacks_a_margin(fit):
        return "R recodes the present terms while adding"
    if "step(" in probe.py and _starts_with_a_tie(found):
        return "moves that tie"
    if "step(" in probe.py and "\n-Step:  AIC" in found and _regains_rows_of_weight_zero(case, probe, fit):
        return "step keeps its rows"
    if WITHOUT_A_ROW.search(probe.py) and fit.df_residual() < 2:
        return "no variance is left without the row"
    if "se_fit" in probe.py and not fit.df_residual() and re.search(r"\[(nan ?)+\], where R has \[(0\. ?)+\]", found):
        return "no variance is left for any error"
    if re.search(r"residuals\(|\.resid'", probe.py) and "partial" not in probe.py and _fits_exactly(fit):
        return "the residuals are only rounding error"
    if "cluster=" in probe.py and "vcov" in probe.py and _both_below(1e-20, found):
        return "scores cancel within every cluster"
    if "dwtest" in probe.py and fit.df_residual() == 1 and "1 of 2 values differ: [nan]" in found:
        return "with one residual degree of freedom the statistic is a constant"
    if "outlier_test" in probe.py and _unsigned_numbers(found, "-") == _unsigned_numbers(found, "+") != []:
        return "outliers that tie"
    if "vif" in probe.py and re.search(r"where R has \[(nan ?)+\]", found) and np.isfinite(fit.vif()).all(axis=None):
        return "variance inflation needs no residuals" if not fit.df_residual() else None
    if "test='Chisq', k" in probe.py and _has_zero_weights(fit) and _differ_only_in_p_values(found):
        return "R counts rows of weight zero"
    if _only_we_count_deleted_rows(found) and (fit.coef().isna().all() or case.py.startswith("aov")):
        return "deleted rows are always counted"
    return None


def _listed_refusal(case, probe, found):
    if "needs residuals, but the model has as many coefficients as rows" in found:
        return "a test of residuals needs residuals"
    order = re.search(r"bgtest\((\d+)\)", probe.py)
    if order and int(order[1]) >= fitted(case).df_residual():
        return "a test of residuals needs residuals"
    if "the fitted values are constant" in found and fitted(case).coef().dropna().index.isin(["(Intercept)"]).all():
        return "constant fitted values cannot explain a variance"
    return None


def _listed_addition(fit, probe):
    design, formula = fit._model.design, fit._model.formula
    if not design.intercept or any(term.in_full for term in design.coded):
        return "R recodes the present terms while adding"
    scope = re.search(r"'(~.*?)'", probe.py)[1]
    if not set(design.labels) <= set(fit.update(f". {scope}")._model.design.labels):
        return "R recodes the present terms while adding"
    if set(formula.variables) - formula.used:
        return "R brings back rows while adding"
    return None


def _regains_rows_of_weight_zero(case, probe, fit):
    """R stops when a step brings back incomplete rows, unless they have no weight. Its AIC then counts them."""
    with contextlib.redirect_stdout(io.StringIO()):
        chosen = _run(probe.py, case, fit=fit)
    afresh = chosen.update(data=case.frame)
    return afresh.nobs() == chosen.nobs() and len(afresh.model_frame()) > len(chosen.model_frame())


def _lacks_a_margin(fit):
    terms = set(map(frozenset, fit._model.formula.terms))
    return any(term - {variable} not in terms for term in terms if len(term) > 1 for variable in term)


def _starts_with_a_tie(found):
    """Whether the first difference is that a move changed places with another that has the same numbers."""
    first_hunk = found.split("@@")[2].splitlines()
    moves = [line[1:].split() for line in first_hunk if re.match(r".[-+] ", line)]
    changed = [line[1:] for line in first_hunk if line.startswith(("-", "+"))]
    has_moved = len(changed) == 2 and changed[0] == changed[1]
    return has_moved and sum(move[-4:] == changed[0].split()[-4:] for move in moves) > 2


def _changed_lines(found, sign):
    return [line[1:] for line in found.splitlines()[2:] if line.startswith(sign)]


def _unsigned_numbers(found, sign):
    """Of each changed row, without its label."""
    rows = [line.split()[1:] for line in _changed_lines(found, sign) if "rstudent" not in line]
    return [word.lstrip("-") for row in rows for word in row]


def _fits_exactly(fit):
    return fit.residuals().abs().max() < 1e-12 * fit.fitted().abs().max()


def _both_below(bound, found):
    """Whether all the values differ, and those shown on both sides are this small."""
    shown = " ".join(re.findall(r"\[(.*?)\]", found)).split()
    return bool(re.match(r"(\d+) of \1 values", found)) and all(abs(float(word)) < bound for word in shown)


def _has_zero_weights(fit):
    return fit.weights() is not None and (fit.weights() == 0).any()


def _differ_only_in_p_values(found):
    """With their stars, and the legend of the stars."""

    def before_p_values(sign):
        rows = [line for line in _changed_lines(found, sign) if not line.startswith(("---", "Signif. codes"))]
        words = [re.sub(r"< ?|[ *.]+$", "", row).split() for row in rows]
        return [row if row[0] == "none>" else row[:-1] for row in words]

    return before_p_values("-") == before_p_values("+")


def _only_we_count_deleted_rows(found):
    ours = _changed_lines(found, "+")
    return not _changed_lines(found, "-") and len(ours) == 1 and "deleted due to missingness" in ours[0]
