"""Seeded random fits of every kind, for the methods that all of them share."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, fitted

_R_HELPERS = Path(__file__).with_suffix(".R").as_posix()
FACTORS = ("a", "b", "o", "flag", "k")
COVARIATES = ("x1", "x2", "day")
MAIN_TERMS = [
    *("a", "a + b", "a * b", "a * b", "a * x1", "a * x2 + b", "a / b", "a * b * flag", "a * day", "a + o", "a * d"),
    *("a * log(x2)", "a * poly(x2, 2)", "0 + a + b", "a + b + a:x2", "a * factor(k)", "a + inner"),
]
FURTHER_TERMS = [
    *("x1", "x1", "x2", "day", "day", "o", "flag", "d", "factor(k)", "log(x2)", "ns(x2, df = 3)", "x2 + I(x2^2)"),
    *("scale(x1)", "x1:x2", "ns(day, df = 2)", "x2 + twice", "offset(x2/20)", "sqrt(x2):b"),
]
RESPONSES = [
    *("y",) * 8,
    *("log(size)", "log(size)", "log2(size)", "log10(size)", "log(size + 1)", "log1p(size)", "sqrt(size)"),
    *("sqrt(size + 0.5)", "2 * sqrt(size)", "logit(share)", "scale(y)"),
]
FAMILIES = [
    ("hit", "binomial"),
    ("hit", 'binomial(link = "probit")'),
    ("hit", 'binomial(link = "cloglog")'),
    ("cbind(count, k)", "binomial"),
    ("count", "poisson"),
    ("count", "quasipoisson"),
    ("count", 'poisson(link = "sqrt")'),
    ("size", "Gamma"),
    ("size", 'Gamma(link = "log")'),
    ("sqrt(size)", 'Gamma(link = "log")'),
    ("size", 'gaussian(link = "log")'),
]


class Drawn(NamedTuple):
    """One fit in both languages.

    Attributes:
        terms: The right side, without instruments, groups or strata.
        tolerance: How closely the two sides' solvers agree.
        covariance: In R, that of a fit after `robust`.
        df: In R, the degrees of freedom, where ours are not those that R's packages take from the fit.
        units: Those in which y and x1 vary.
    """

    kind: str
    frame: pd.DataFrame
    terms: str
    r: str
    py: str
    tolerance: float = 1e-6
    covariance: str | None = None
    df: str | None = None
    units: dict[str, float] | None = None

    def uses(self, columns):
        return [name for name in columns if re.search(rf"\b{name}\b", self.terms)]

    def in_plain_units(self):
        """R gets y and x1 in units near 1, for the packages whose arithmetic fails in others."""
        rescaling = f"rows$y <- rows$y / {self.response_unit}; rows$x1 <- rows$x1 / {self.units['x1']}"
        call = self.r.replace("offset(x2/20)", f"offset(x2/{20 * self.response_unit})")
        return self._replace(r=f"{rescaling}; {call}")

    @property
    def response_unit(self):
        return self.units["y"] if "'y ~" in self.py else 1

    def case(self, seed, probes):
        r = f"{{if (!exists('as_lm')) source('{_R_HELPERS}'); rows <- with_dates(df); {self.r}}}"
        return Case(f"seed {seed}", self.frame, r, self.py, probes)


def pick(random, choices):
    return choices[random.integers(len(choices))]


def random_frame(random, rows, units):
    a = random.choice(4, rows, p=pick(random, [[0.4, 0.3, 0.2, 0.1], [0.3, 0.3, 0.4, 0]]))
    b = random.choice(random.integers(2, 4), rows)
    if random.random() < 0.15:
        b[(a == 1) & (b == 0)] = 1  # an empty cell
    unit = np.sort(random.integers(0, max(rows // 6, 8), rows))
    z, shock, x2 = random.normal(size=rows), random.normal(size=rows), random.uniform(0.5, 9, rows)
    x1, days = z + shock, random.integers(0, pick(random, [30, 900]), rows)
    signal = 0.25 * a - 0.3 * b + 0.1 * x1 + 0.04 * x2 + 0.3 * days / days.max() - 0.3
    error = 0.3 * shock + random.normal(size=rows) + random.normal(size=unit.max() + 1)[unit]
    y_origin, x_origin = random.choice([0, 0, 5, 1000], 2)
    frame = pd.DataFrame(
        {
            "y": (y_origin + 2 * signal + error) * units["y"],
            "size": np.exp(signal / 2 + error / 5 + 1),
            "share": 1 / (1 + np.exp(-signal - error / 3)),
            "hit": (random.random(rows) < 1 / (1 + np.exp(-signal))).astype(int),
            "count": random.poisson(np.exp(1.5 + signal) * random.gamma(3, 1 / 3, rows)),
            "x1": (x_origin + x1) * units["x1"],
            "x2": x2,
            "twice": 2 * x2,
            "z": z,
            "z2": random.normal(size=rows),
            "day": pd.Timestamp("2021-03-01") + pd.to_timedelta(days, "D"),
            "a": pd.Categorical.from_codes(a, ["lo", "mid", "hi", "top-up"]),
            "b": np.array(["u", "V", "w x"], dtype=object)[b],
            "inner": [f"i{code}" for code in 2 * a + random.integers(0, 2, rows)],
            "o": pd.Categorical.from_codes(random.integers(0, 3, rows), ["S", "M", "L"], ordered=True),
            "flag": random.random(rows) < 0.5,
            "d": random.integers(0, 2, rows),
            "k": random.choice([1, 2, 10], rows),
            "unit": [f"u{code:03}" for code in unit],
            "site": random.integers(0, 3, rows),
            "fold": unit % 4,
            "w": random.uniform(0.3, 3, rows),
            "survey": np.exp(random.normal(6, 2, rows)).clip(1, 1e6),
        },
        pd.RangeIndex(1, rows + 1),
    )
    if random.random() < 0.3:
        frame["day"] = frame["day"].dt.date
    if random.random() < 0.25:
        for name in ("y", "x1", "b"):
            frame.loc[random.random(rows) < 0.03, name] = None
    return frame


def random_terms(random, *, without=()):
    """`without` lists pieces of text that R's function for this kind cannot take."""
    while True:
        further = [pick(random, FURTHER_TERMS) for _ in range(random.integers(3))]
        terms = " + ".join([pick(random, MAIN_TERMS), *further])
        if not any(piece in terms for piece in without):
            return terms


def _options(random, weights=(), *, contrasts=True):
    """Further arguments, in R and in Python."""
    r = py = ""
    if weights and random.random() < 0.3:
        column = pick(random, weights)
        r, py = f"{r}, weights = {column}", f"{py}, weights='{column}'"
    if random.random() < 0.15:
        r, py = f"{r}, subset = x2 > 1.5", f"{py}, subset='x2 > 1.5'"
    if contrasts and random.random() < 0.15:
        r, py = f"{r}, contrasts = list(a = 'contr.sum')", f"{py}, contrasts={{'a': 'contr.sum'}}"
    return r, py


def _ols(random, frame):
    terms = random_terms(random)
    formula = f"{pick(random, RESPONSES)} ~ {terms}"
    r, py = _options(random, ["w", "survey"])
    return Drawn("ols", frame, terms, f"lm({formula}, rows{r})", f"ols('{formula}', df{py})")


def _glm(random, frame):
    terms, (response, family) = random_terms(random), pick(random, FAMILIES)
    r, py = _options(random, ["k"])
    r = f"sound(glm({response} ~ {terms}, {family}, rows, epsilon = 1e-10, maxit = 100{r}))"
    py = f"glm('{response} ~ {terms}', df, '{family}', epsilon=1e-10, maxit=100{py})"
    return Drawn("glm", frame, terms, r, py, 1e-5, df="df.residual(fit)" if "quasi" in family else None)


def _glm_nb(random, frame):
    terms = random_terms(random)
    r, py = _options(random, ["k"])
    r = f"sound(glm.nb(count ~ {terms}, rows, control = glm.control(1e-10, 100){r}))"
    return Drawn("glm_nb", frame, terms, r, f"glm_nb('count ~ {terms}', df, epsilon=1e-10, maxit=100{py})", 1e-5)


def _rlm(random, frame):
    terms, psi = random_terms(random, without=["twice", "inner", "offset"]), pick(random, ["huber", "bisquare"])
    formula = f"{pick(random, RESPONSES[:-1])} ~ {terms}"
    r, py = _options(random)
    r = f"MASS::rlm({formula}, droplevels(rows), psi = MASS::psi.{psi}, acc = 1e-11, maxit = 500{r})"
    py = f"rlm('{formula}', df, '{psi}'{py})"
    return Drawn("rlm", frame, terms, r, py, 1e-5, df="length(resid(fit)) - fit$rank")


def _gls(random, frame):
    terms = random_terms(random, without=["twice", "inner", "offset"])
    formula, method = f"{pick(random, RESPONSES[:-1])} ~ {terms}", pick(random, ["REML", "REML", "ML"])
    argument, structure = pick(
        random,
        [
            ("correlation", "corCompSymm(form = ~ 1 | unit)"),
            ("correlation", "corAR1(form = ~ 1 | unit)"),
            ("weights", "varIdent(form = ~ 1 | flag)"),
            ("weights", "varPower(form = ~ w)"),
        ],
    )
    r = f"gls({formula}, rows, {argument} = {structure}, method = '{method}', na.action = na.omit)"
    r = f"rows <- droplevels(rows); {r}"
    py = f"gls('{formula}', df, {argument}='{structure}', method='{method}')"
    return Drawn("gls", frame, terms, r, py, 1e-3)


def _lmer(random, frame):
    terms, method = random_terms(random), pick(random, ["REML", "REML", "ML"])
    formula = f"{pick(random, RESPONSES[:-1])} ~ {terms} + (1 | unit)"
    r, py = _options(random, ["w"])
    r = f"lmerTest::lmer({formula}, rows, REML = {str(method == 'REML').upper()}, control = tight_lmer(){r})"
    return Drawn("lmer", frame, terms, r, f"lmer('{formula}', df, '{method}'{py})", 1e-4)


def _ivreg(random, frame):
    exogenous = random_terms(random, without=["x1", "offset", "twice", "inner"])
    response = pick(random, RESPONSES[:-1]).removeprefix("2 * ")  # which AER cannot read
    formula = f"{response} ~ {exogenous} + x1 | {exogenous} + z + z2"
    r, py = _options(random, ["w", "survey"], contrasts=False)
    return Drawn(
        "ivreg", frame, f"{exogenous} + x1", f"AER::ivreg({formula}, data = rows{r})", f"ivreg('{formula}', df{py})"
    )


def _absorbed(random, frame):
    """R has a dummy for each group."""
    terms, response = random_terms(random, without=["0 +"]), pick(random, RESPONSES[:-1])
    r, py = _options(random, ["w", "survey"])
    r = f"lm({response} ~ factor(site) + {terms}, rows{r})"
    return Drawn("absorbed", frame, terms, r, f"ols('{response} ~ {terms} | site', df{py})")


def _absorbed_glm(random, frame):
    terms = random_terms(random, without=["0 +"])
    response, family = pick(random, [("count", "poisson"), ("hit", "binomial")])
    r = f"sound(glm({response} ~ factor(site) + {terms}, {family}, rows, epsilon = 1e-10, maxit = 100))"
    py = f"glm('{response} ~ {terms} | site', df, '{family}', epsilon=1e-10, maxit=100)"
    return Drawn("absorbed_glm", frame, terms, r, py, 1e-5)


def _strata(random, frame):
    """A balanced split plot, with `a` on whole plots."""
    design = pd.MultiIndex.from_product(
        [["I", "II", "III", "IV"][: random.integers(3, 5)], ["lo", "mid", "hi"], ["u", "V", "w x"], [0, 1]],
        names=["block", "a", "b", "repeat"],
    ).to_frame(index=False)
    responses = frame[["y", "size", "share", "x1"]].dropna().sample(len(design), replace=True, random_state=random)
    frame = design.join(responses.reset_index(drop=True)).assign(unit=design.block + design.a)
    terms = pick(random, ["a * b", "a + b"])
    strata = pick(random, ["block/a", "unit", "unit/b", "block/(a * b)"])
    formula = f"{pick(random, RESPONSES[:-1])} ~ {terms} + Error({strata})"
    return Drawn("strata", frame, terms, f"aov({formula}, rows)", f"aov('{formula}', df)")


_KINDS = {
    "ols": _ols,
    "glm": _glm,
    "glm_nb": _glm_nb,
    "rlm": _rlm,
    "gls": _gls,
    "lmer": _lmer,
    "ivreg": _ivreg,
    "absorbed": _absorbed,
    "absorbed_glm": _absorbed_glm,
    "strata": _strata,
}
_SANDWICHES = {
    "ols": ["HC0", "HC1", "HC3", "cluster"],
    "glm": ["HC0", "HC3", "cluster"],
    "glm_nb": ["HC0"],
    "ivreg": ["HC0", "HC1", "cluster"],
    "absorbed": ["HC1"],
}


def random_fit(random, kind):
    rows = pick(random, [120, 250] if "glm" in kind else [40, 90, 200])
    units = {name: 10.0 ** pick(random, [0, 0, 0, -9, -3, 4, 12]) for name in ("y", "x1")}
    return _KINDS[kind](random, random_frame(random, rows, units))._replace(units=units)


def perhaps_robust(random, fit):
    if fit.kind not in _SANDWICHES or random.random() < 0.65:
        return fit
    sandwich = pick(random, _SANDWICHES[fit.kind])
    if sandwich != "cluster":
        return fit._replace(py=f"{fit.py}.robust('{sandwich}')", covariance=f"vcovHC(fit, type = '{sandwich}')")
    return fit._replace(
        py=f"{fit.py}.robust('HC1', cluster='unit')",
        covariance="vcovCL(fit, units_of(fit), 'HC1')",
        df="length(unique(units_of(fit))) - 1",
    )


def our_value(case, code):
    """The value of Python code that may use `fit` and `df`."""
    return fitted(case._replace(py=f"(lambda fit: {code})({case.py})"))


def differing_values(found, *, all_of_them=False):
    """Ours and R's, as far as the difference shows them. With `all_of_them`, none unless it shows all."""
    shown = re.fullmatch(r"(\d+) of \d+ values differ: \[(.*)\], where R has \[(.*)\]", found)
    if not shown or (all_of_them and int(shown[1]) > len(shown[2].split())):
        return np.empty(0), np.empty(0)
    return np.array(shown[2].split(), float), np.array(shown[3].split(), float)


def is_fixed_at_zero(case, found, errors):
    """Whether our errors are all zero, and R differs from us by no more than the rounding of its differences."""
    ours, theirs = differing_values(found)
    if errors.max() != 0 or not len(ours):
        return False
    size = our_value(case, "fit.fitted().abs().max()")
    return bool(np.all(np.isnan(theirs) | (np.abs(ours - theirs) < 1e-7 * size)))


def differs_only_in_nan(found, ours):
    """Whether the values that differ are just those of our table that are NaN."""
    count = np.isnan(np.asarray(ours, float)).sum()
    return found.startswith(f"{count} of ") and bool(np.isnan(differing_values(found)[0]).all())


def rank_of_design(design):
    """With an intercept, which an absorbed fit lacks, and in any units."""
    centred = np.asarray(design - design.mean())
    lengths = np.linalg.norm(centred, axis=0)
    varies = lengths > 1e-12 * np.linalg.norm(design, axis=0)
    return 1 + (np.linalg.svd(centred[:, varies] / lengths[varies], compute_uv=False) > 1e-8).sum()


def difference_of_fits(case, found):
    """The row of docs/differences.md by which the fits themselves differ, and so all that is asked of them."""
    if found.startswith("refused"):
        return None
    fit = fitted(case)
    has_leverage_one = hasattr(fit, "hatvalues") and fit.hatvalues().max() > 1 - 1e-9
    if ".robust(" in case.py and "where R has [nan" in found and has_leverage_one:
        return "a row with leverage 1 adds nothing to a sandwich"
    if case.py.startswith("glm('hit") and fit.fitted().round(6).isin([0, 1]).any() and not fit.summary().converged:
        return "separated estimates depend on the last step"
    return None
