"""What the kinds that are fitted by iteration share: their predictors, options and questions."""

import datetime
import re
from pathlib import Path

import numpy as np
import pandas as pd

from olsformula.models.glm.separation import has_infinite_estimate
from tests.oracle.cases import Case, Probe, _run, fitted

R_HELPERS = Path(__file__).with_suffix(".R")
MANY_ROWS = 20_000
LIKELIHOODS = "[fit.loglik(), fit.aic(), fit.bic()]"

TERMS = [
    *("x2", "f", "g", "wild") * 3,
    *("o", "b", "day", "scale(as.numeric(stamp))", "log(size)", "poly(size, 2)", "ns(size, df = 3)", "I(x1^2)"),
    *("x1:f", "f * b", "x2 * g", "cut(size, 3)", "factor(k)", "g/x2"),
]
ALIASING_TERMS = ["x2 + twice", "f + coarse", "f * holed"]


def pick(random, choices):
    return choices[random.randint(len(choices))]


def random_rows(random):
    return MANY_ROWS if random.uniform() < 0.01 else pick(random, [40, 80, 150, 300])


def random_predictors(random, rows):
    """A frame without a response, and a signal of about unit size for one."""
    x1, x2, noise = random.normal(size=(3, rows))
    f = pd.Categorical.from_codes(random.choice(3, rows, p=[0.45, 0.35, 0.2]), ["lo", "mid", "hi", "never"])
    b = random.uniform(size=rows) < 0.5
    days = random.randint(0, 900, rows)
    columns = {
        "x1": x1,
        "x2": x2,
        "twice": 2 * x2,
        "size": random.uniform(0.5, 9, rows),
        "wild": (pick(random, [0, 0, 30, 1e4]) + noise) * 10.0 ** random.randint(-9, 13),
        "extra": random.normal(size=rows),
        "day": [datetime.date(2021, 1, 1) + datetime.timedelta(int(day)) for day in days],
        "stamp": pd.Timestamp("2024-03-01") + pd.to_timedelta(random.randint(0, 10**6, rows), "s"),
        "k": random.randint(1, 5, rows),
        "f": f,
        "coarse": np.where(f == "lo", "low", "other"),
        "holed": np.where(b & (f != "mid"), "yes", "no"),
        "g": random.choice(["b", "A", "é"], rows),
        "o": pd.Categorical.from_codes(random.randint(0, 3, rows), ["S", "M", "L"], ordered=True),
        "b": b,
        "many": np.char.add("level", random.randint(10, 50, rows).astype(str)),
        "firm": np.append(random.randint(0, 12, rows - 1), 12),  # the last is a singleton
        "exposure": random.uniform(0.7, 1.4, rows),
        "w": random.uniform(0.2, 3, rows),
        "w0": random.randint(0, 4, rows).astype(float),
        "survey": np.exp(random.normal(random.uniform(2, 9), 1.5, rows)).clip(1, 1e6).round(),
    }
    signal = pick(random, [0.2, 0.6, 1]) * (0.6 * x1 - 0.3 * x2 + 0.3 * noise + 0.5 * (f.codes - 1))
    return pd.DataFrame(columns, pd.RangeIndex(1, rows + 1)), signal


def random_side(random, rows, *, may_alias):
    terms = ["x1", *(pick(random, TERMS) for _ in range(random.randint(1, 4)))]
    if may_alias and random.uniform() < 0.25:
        terms.append(pick(random, ALIASING_TERMS))
    if rows == MANY_ROWS and random.uniform() < 0.4:
        terms.append("many")
    return " + ".join(dict.fromkeys(terms))


class Call:
    """The arguments after the formula and the data, in both languages."""

    def __init__(self):
        self.r, self.py = [], []

    def add(self, r, py):
        self.r.append(r)
        self.py.append(py)

    def add_expression(self, name, expression):
        self.add(f"{name} = {expression}", f"{name}={expression!r}")

    def add_rows_and_coding(self, random, frame, side, *, takes_contrasts=True):
        """Now and then a subset, contrasts, or missing values, which are put in the frame."""
        if random.uniform() < 0.15:
            self.add_expression("subset", pick(random, ["size > 2", "-c(1, 3)", 'g != "A" | b']))
        if takes_contrasts and " f " in f"{side} " and random.uniform() < 0.2:
            chosen = pick(random, ["contr.sum", "contr.helmert", "contr.SAS"])
            self.add(f'contrasts = list(f = "{chosen}")', f"contrasts={{'f': {chosen!r}}}")
        if random.uniform() < 0.25:
            frame.loc[random.uniform(size=len(frame)) < 0.06, "x1"] = np.nan
            if random.uniform() < 0.4:
                self.add("na.action = na.exclude", "na_action='exclude'")

    def case(self, seed, frame, formula, r_template, function, probes):
        r_call = r_template.format(", ".join([formula, "data = df", *filter(None, self.r)]))
        py_call = f"{function}({', '.join([repr(formula), 'df', *filter(None, self.py)])})"
        with_helpers = f'{{if (!exists("settled")) source("{R_HELPERS}"); {r_call}}}'
        return Case(f"seed {seed}", frame, with_helpers, py_call, probes)


def some_of(random, probes, count):
    return [probes[position] for position in random.choice(len(probes), count, replace=False)]


def coefficient_probes(tolerance):
    """Questions for any fit that has coefficients and their covariance."""
    return [
        Probe(
            "sqrt(diag(vcov(fit)))[names(na.omit(coef(fit)))]",
            "np.sqrt(np.diag(fit.vcov()))[fit.coef().notna()]",
            tolerance,
        ),
        Probe("as.vector(fitted(fit))", "fit.fitted()", tolerance),
        Probe('as.vector(residuals(fit, "response"))', "fit.residuals('response')", tolerance),
        Probe("as.vector(predict(fit, na.omit(df)[4:9, ]))", "fit.predict(df.dropna().iloc[3:9])", tolerance),
        Probe("vif(fit)", "fit.vif()", tolerance),
        Probe(
            'linearHypothesis(fit, "2 * x1 = 0.1", singular.ok = TRUE)[2, c("Chisq", "F")[1 + inherits(fit, "rlm")]]',
            "fit.linear_hypothesis('2 * x1 = 0.1').iloc[1, -2]",
            tolerance,
        ),
        Probe(
            'deltaMethod(coef(fit)["x1"], "x1^3", vcov(fit)["x1", "x1", drop = FALSE], level = 0.9)',
            "fit.delta_method('x1^3', level=0.9)",
            tolerance,
        ),
    ]


def sandwich_probes(tolerance):
    """Standard errors are compared, since covariances would hide the small ones among the large."""
    pairs = {
        **{f'hc(fit, "{kind}")': f"'{kind}'" for kind in ("HC0", "HC1", "HC2", "HC3", "HC4")},
        "vcovCL(fit, df[rownames(model.frame(fit)), 'firm'])": "cluster='firm'",
        "vcovCL(fit, df[rownames(model.frame(fit)), 'firm'], type = 'HC1')": "'HC1', cluster='firm'",
        "NeweyWest(fit, lag = 2, prewhite = FALSE)": "lag=2",
    }
    return [
        Probe(
            f"local({{fit <- counted(fit); sqrt(diag({r}))}})",
            f"(fit.robust({py}).tidy()['std.error'][fit.coef().notna().values])",
            tolerance,
        )
        for r, py in pairs.items()
    ]


def likelihood_probes(tolerance):
    return [
        Probe("c(logLik(fit), AIC(fit), BIC(fit))", LIKELIHOODS, tolerance),
        Probe("AIC(fit, k = 3)", "fit.aic(k=3)", tolerance),
    ]


def glm_probes(tolerance):
    """Questions for `glm` and `glm_nb` alike."""
    if_incomplete = {
        "hatvalues": 0,
        "rstandard": "NA",
        "rstudent": "NA",
        "dffits": "NA",
        "covratio": "NA",
        "dfbetas": 0,
        "dfbeta": 0,
    }
    pairs = {
        **{f"on_own_rows({name}, fit, {value})": f"fit.{name}()" for name, value in if_incomplete.items()},
        **{f"{name}(fit)": f"fit.{name}()" for name in ("weights", "sigma")},
        **{f'residuals(fit, "{kind}")': f"fit.residuals('{kind}')" for kind in ("deviance", "pearson", "working")},
        'residuals(fit, "partial")': "fit.residuals('partial')",
        "on_own_rows(cooks.distance, fit)": "fit.cooks_distance()",
        'on_own_rows(function(fit) rstandard(fit, type = "pearson"), fit)': "fit.rstandard('pearson')",
        'weights(fit, "working")': "fit.weights('working')",
        "on_own_rows(function(fit) influence.measures(fit)$infmat[, 'cook.d'], fit)": (
            "fit.influence_measures()['cook.d']"
        ),
        "max(abs(outlierTest(fit, Inf, Inf)$rstudent))": "abs(fit.outlier_test(np.inf, 3).iloc[0, 0])",
        "extractAIC(fit, k = 3)": "fit.extract_aic(k=3)",
        "c(nobs(fit), df.residual(fit))": "[fit.nobs(), fit.df_residual()]",
        "model.matrix(fit)": "fit.model_matrix()",
        "glance(fit)": "fit.glance()",
        "na.omit(tidy(fit))[2:5]": "fit.tidy().dropna().iloc[:, 1:]",
        "augment(fit)[c('.fitted', '.resid', '.hat', '.sigma', '.cooksd', '.std.resid')]": "fit.augment().iloc[:, -6:]",
        'predict(fit, type = "response", se.fit = TRUE)$se.fit': "fit.predict(type='response', se_fit=True)['se.fit']",
        "predict(fit, na.omit(df)[1:9, ], se.fit = TRUE)$se.fit": "fit.predict(df.dropna()[:9], se_fit=True)['se.fit']",
        'predict(fit, type = "terms")': "fit.predict(type='terms')",
        'profile_ends(fit, "x1", 0.9)': "fit.confint('x1', level=0.9)",
        "profile_ends(fit, names(coef(fit))[1], 0.95)": "fit.confint().iloc[0]",
        'anova(fit, test = "Chisq")': "fit.anova(test='Chisq')",
        'drop1(fit, test = "Chisq")': "fit.drop1(test='Chisq')",
        'drop1(fit, test = "F", k = 3)': "fit.drop1(test='F', k=3)",
        'add1(fit, ~ . + extra + x1:extra, test = "Chisq")': "fit.add1('~ . + extra + x1:extra', test='Chisq')",
        "Anova(fit)": "fit.anova(type=2)",
        'Anova(fit, test.statistic = "F")': "fit.anova(type=2, test='F')",
        "deviance(step(fit, trace = 0))": "fit.step(trace=False).deviance()",
        "deviance(step(fit, ~ . + extra, k = 4, trace = 0))": "fit.step('~ . + extra', k=4, trace=False).deviance()",
    }
    return [
        *(Probe(f"if_refits_converge({r})", py, tolerance) for r, py in pairs.items()),
        *coefficient_probes(tolerance),
        *sandwich_probes(tolerance),
        *likelihood_probes(1e-7),
    ]


def quick(probes, rows):
    """Large frames are spared the questions that take R many refits."""
    slow = ("step(", "profile_ends(", "Anova(", "anova(", "drop1(", "add1(", "model.matrix(", "NeweyWest(", "confint(")
    return [probe for probe in probes if rows < MANY_ROWS or not any(word in probe.r for word in slow)]


def shown_values(found):
    """The first values that differ: ours and R's."""
    return [np.array(values.split(), float) for values in re.findall(r"\[(.*?)\]", found, re.DOTALL)]


def _is_shifted_by_zero_weights(case, probe, found):
    """Whether R has counted each such row as a parameter."""
    zeros = np.count_nonzero(fitted(case).weights() == 0)
    shown = shown_values(found)
    return bool(shown) and all(np.isclose(abs(a - b) / zeros, [1, 2, 3], atol=1e-3).any() for a, b in zip(*shown))


def zero_weight_difference(case, probe, found):
    """R counts rows of weight zero in a few places."""
    if "weights='w0'" not in case.py:
        return None
    if probe.py in ("fit.glance()", LIKELIHOODS) and found.startswith("1 of"):
        return "zero weights are absent from BIC"
    is_of_aic = probe.py.startswith(("fit.drop1(", "fit.add1(", "fit.extract_aic("))
    if case.py.startswith("glm_nb") and is_of_aic and _is_shifted_by_zero_weights(case, probe, found):
        return "zero weights are absent from the AIC of a glm_nb"
    meets_infinite_aic = "step(" in probe.py or re.search(r"R has \[ *-?inf|-.*AIC: Inf", found)
    if "family='gaussian(" in case.py and meets_infinite_aic:
        return "zero weights are absent from a Gaussian likelihood"
    if "null_deviance" in probe.py and found.endswith("[inf], where R has [nan]"):
        return "zero weights are absent from an infinite null deviance"
    return None


def is_imprecision_near_zero(case, probe, found):
    """Whether at most three values differ, each by under a tenth of the tolerance as a share of the largest value.

    An iteration gets all the values of an answer equally near, so the smallest have the fewest digits right.
    """
    if not re.match("[123] of ", found):
        return False
    ours, theirs = shown_values(found)
    if re.search(r"\.coefficients|fit.tidy\(\)\.", probe.py):  # an estimate, and then its t value
        is_one_estimate = len(ours) == 2 and np.isclose(*(ours / theirs), rtol=probe.tolerance)
        return bool(is_one_estimate and abs(ours[1] - theirs[1]) < probe.tolerance)
    answer = np.asarray(_run(probe.py, case, fit=fitted(case)), float)
    if answer.ndim == 2 and not re.search("dfbeta|correlation|partial|terms", probe.py):
        return False  # the columns of other tables have different units
    return bool((np.abs(ours - theirs) < probe.tolerance / 10 * np.nanmax(np.abs(answer))).all())


def glm_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference of a `glm` or `glm_nb`, if one does."""
    if found.startswith("refused"):
        return None
    if "+Separation:" in found and not re.search("^-(?!--)", found, re.MULTILINE):
        return "separation is named"
    if reason := zero_weight_difference(case, probe, found):
        return reason
    if is_imprecision_near_zero(case, probe, found):
        return "iterations give values near zero fewer digits"
    is_finite = any(word in probe.py for word in ("deviance()", "loglik()", "aic(", "fitted()", "nobs()"))
    if "epsilon" in case.py and not is_finite and has_infinite_estimate(fitted(case)._model):
        return "infinite estimates stop elsewhere"
    return None
