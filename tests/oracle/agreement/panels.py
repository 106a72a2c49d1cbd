"""Random panels and their formulas, for the kinds with absorbed factors or instruments. panels.R has the R side."""

import re
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from olsformula import OlsFormulaError
from tests.oracle.cases import Probe, fitted

REFERENCES = Path(__file__).with_suffix(".R")
GRAPHS = {"balanced": 0.2, "gaps": 0.46, "disconnected": 0.15, "chain": 0.15, "long chain": 0.015, "large": 0.025}
CLOCKS = {
    "years": lambda period: 2000 + period,
    "every fifth year": lambda period: 1950.0 + 5 * period,
    "month ends": lambda period: (pd.Period("2019-11") + period).to_timestamp(how="end").normalize(),
    "quarters": lambda period: (pd.Period("2019Q3") + period).to_timestamp(),
    "weeks": lambda period: pd.Timestamp("2024-02-12") + pd.Timedelta(weeks=period),
    "hours": lambda period: pd.Timestamp("2024-03-30 21:00", tz="Europe/Paris") + pd.Timedelta(hours=period),
}
NUMERIC = [*("x1", "x2", "x3") * 3, "log(x2)", "I(x1^2)", "poly(x2, 2)", "ns(x2, df = 3)", "x1:x2", "day", "stamp"]
FACTORS = ["g", "o", "flag", "g * x2", "g * flag", "x1:flag", "g/x3"]
COLLINEAR = ["x2 + twice", "of_unit", "of_both", "x3 + I(x3 + of_unit)", "treated * flag"]
INDICATORS = ["i(shift, x2)", "i(shift, ref = 1)", "i(shift, treated, ref = 2)", "i(g, x3, keep = 'b')"]
LAGS = ["l(x1)", "l(x2, 2)", "f(x3)", "d(x2)", "d(x3, 2)", "l(x3, 0:1)", "l(log(x2), -1)", "l(x2):flag"]
ABSORBED = [
    *("unit", "unit + period", "period + unit", "unit + time") * 3,
    *("unit + period + shift", "unit + region", "unit + region^period", "region^shift", "shift + region + period"),
    *("unit[period]", "unit[x4] + period", "region[x4, day] + shift", "unit + region[[x4]]", "region[[x4]]"),
    *("region^flag[x4] + unit", "unit[period] + period"),
]
# Many levels with few rows each would leave nothing to fit after slopes or combinations.
ABSORBED_IF_SPARSE = ["unit", "unit + period", "period + unit", "unit + period + shift"]
# Short forms in our side of the questions.
_SHORT_FORMS = {
    # The references lack the rows of weight zero and the incomplete ones.
    ".WEIGHTED": ".loc[lambda found: df.w[found.index] > 0].dropna()",
    # Lags need all rows, and a level that was not fitted would be refused.
    "NEW_ROWS": "df.assign(g=df.g.where(df.g.isin(df.g[fit.model_frame().index])))",
    # Outside pyplot, which would keep every figure.
    "AXES": "__import__('matplotlib.figure').figure.Figure().subplots()",
}
SUBSETS = ["x2 > 2", 'g != "a"', "period != 2"]


def pick(random, choices):
    return choices[random.integers(len(choices))]


def _cells(random, graph, least_periods):
    """The unit and the period of each row."""
    if graph in ("chain", "long chain"):  # each unit shares its periods with its neighbours alone
        units = 215 if graph == "long chain" else random.integers(8, 25)
        unit = np.repeat(np.arange(units), least_periods)
        return unit, unit + np.tile(np.arange(least_periods), units)
    if graph == "large":
        units, periods = pick(random, [(1500, 12), (700, 260)])
    else:
        units, periods = random.integers(6, 22), least_periods + random.integers(5)
    unit, period = np.divmod(np.arange(units * periods), periods)
    if graph == "disconnected":
        period += periods * (unit % random.integers(2, 4))
    if graph == "balanced":
        return unit, period
    shares = random.choice([0.15, 0.7, 0.95], units, p=[0.15, 0.35, 0.5]) * min(1, 15 / periods)
    is_seen = (random.random(len(unit)) < shares[unit]) | ((unit == 0) & (period < 2))
    is_seen &= period != random.choice([3, -1])  # perhaps a period that no unit has
    return unit[is_seen], period[is_seen]


def _weights(random, kind, rows):
    if kind == "survey":
        return np.clip(random.lognormal(5, 2.5, rows), 1, 1e6)
    if kind == "zeros":
        return random.choice([0.0, 1, 2, 5], rows, p=[0.12, 0.4, 0.28, 0.2])
    return random.integers(1, 5, rows).astype(float) if kind else np.ones(rows)


def random_frame(random, graph, weights, least_periods):
    """d1 and d2 share an unseen cause with y, and z1, z2, z3 and h are their instruments."""
    unit, period = _cells(random, graph, least_periods)
    order = random.permutation(len(unit))
    unit, period, rows = unit[order], period[order], len(unit)
    of_unit, of_period = random.normal(size=unit.max() + 1)[unit], random.normal(size=period.max() + 1)[period]
    x1, x3, x4, z1, z2, z3, unseen = random.normal(size=(7, rows))
    x1, x2, h = x1 + of_unit / 2, random.uniform(0.5, 9, rows), random.integers(3, size=rows)
    d1 = 3 + z1 + z2 / 2 + h / 2 + x1 / 3 + of_unit + unseen + random.normal(size=rows)
    d2 = z2 - z3 + unseen + random.normal(size=rows)
    mild = 0.2 * x1 + 0.05 * x2 + 0.5 * of_unit + 0.2 * of_period
    clock = pick(random, list(CLOCKS.values()))
    start = pd.Timestamp("2021-03-01")
    columns = {
        "y": 3 * mild + (d1 - d2) / 4 + (unseen + random.normal(size=rows)) * (1 + np.abs(z1) / 2),
        "count": random.poisson(np.exp(random.choice([-0.3, 1.5]) + mild)),
        "hit": (random.random(rows) < 1 / (1 + np.exp(-mild))).astype(int),
        "size": random.gamma(8, np.exp(mild / 2) / 8) + 0.5,
        "x1": x1,
        "x2": x2,
        "x3": x3,
        "x4": x4,
        "twice": 2 * x2,
        "of_unit": of_unit,
        "of_both": of_unit + of_period,
        "d1": d1,
        "d2": d2,
        "z1": z1,
        "z2": z2,
        "z3": z3,
        "h": np.array(["p", "q", "r"])[h],
        "misses": random.integers(1, 6, rows),
        "day": (start + pd.to_timedelta(random.integers(900, size=rows), "D")).date,
        "stamp": start + pd.to_timedelta(random.integers(10**7, size=rows), "s"),
        "g": random.choice(["a", "b", "c d"], rows),
        "o": pd.Categorical.from_codes(random.integers(3, size=rows), ["S", "M", "L"], ordered=True),
        "flag": random.random(rows) < 0.5,
        "unit": pick(random, [unit, 1000.0 * unit - 7, np.char.add("u", unit.astype(str)), pd.Categorical(unit)]),
        "period": period,
        "time": pd.Series(period).map({each: clock(each) for each in set(period.tolist())}),
        "region": np.array(["north", "south", "east", "west", "isles"])[unit % 5],
        "shift": random.integers(1, 4, rows),
        "treated": unit % 2,
        "extra": random.normal(size=rows),
        "w": _weights(random, weights, rows),
    }
    return pd.DataFrame(columns).set_axis(pd.RangeIndex(1, rows + 1))


def _in_wild_units(random, frame):
    """Offsets stay within what lm tells from the intercept."""
    for name in ("y", "x1", "x3", "x4", "d1", "z1"):
        offset = random.choice([0, 0, 30 if name == "x1" else 1e4])
        frame[name] = (frame[name] + offset) * 10.0 ** random.choice([-9, -4, 0, 5, 12])


@dataclass
class Setting:
    """A panel, and all of a model but its terms. `absorbed` is what stands after the bar, if anything."""

    frame: pd.DataFrame
    graph: str
    absorbed: str
    weights: str | None
    subset: str | None
    is_wild: bool
    is_panel: bool
    excludes: bool

    @staticmethod
    def drawn(random, *, absorbs=True, least_periods=4):
        graph = random.choice(list(GRAPHS), p=list(GRAPHS.values()))
        is_sparse = graph in ("long chain", "large")
        weights = pick(random, [None, None, None, "counts", "survey", "zeros"])
        frame = random_frame(random, graph, weights, least_periods)
        is_wild = graph != "large" and random.random() < 0.3
        if is_wild:
            _in_wild_units(random, frame)
        has_gaps = random.random() < 0.3
        for name in ("y", "size", "x1", "x4", "z2", "g", "region") if has_gaps else ():
            frame.loc[random.random(len(frame)) < 0.03, name] = None
        return Setting(
            frame=frame,
            graph=graph,
            absorbed=pick(random, ABSORBED_IF_SPARSE if is_sparse else ABSORBED) if absorbs else "",
            weights=weights,
            subset=pick(random, SUBSETS) if random.random() < 0.2 else None,
            is_wild=is_wild,
            is_panel=random.random() < 0.35,
            excludes=has_gaps and random.random() < 0.3,
        )

    @property
    def suits_fixest(self):
        """Its tolerances are absolute, and its iteration keeps few digits on a chain."""
        return not self.is_wild and "chain" not in self.graph

    @property
    def suits_dummies(self):
        return self.graph != "large" or not self.absorbed

    def terms(self, random):
        pools = [NUMERIC, NUMERIC, NUMERIC, FACTORS, FACTORS, COLLINEAR, INDICATORS]
        chosen = [pick(random, pick(random, pools)) for _ in range(random.integers(1, 4))]
        if self.is_panel:
            chosen.append(pick(random, LAGS))
        return " + ".join(chosen)

    def our_call(self, function, formula, *others):
        arguments = [repr(formula), "df", *others]
        if self.weights:
            arguments.append("weights='w'")
        if self.subset:
            arguments.append(f"subset={self.subset!r}")
        if self.is_panel:
            arguments.append("panel=('unit', 'time')")
        if self.excludes:
            arguments.append("na_action='exclude'")
        return f"{function}({', '.join(arguments)})"

    def dummies_call(self, function, formula, *others, bounds="NULL"):
        """`formula` has D in place of the factors."""
        formula = _in_days(formula).replace("l(x3, 0:1)", "l(x3, 0) + l(x3, 1)")
        arguments = [formula, "data = rows", "subset = keep", *others]
        if self.weights:
            arguments.append("weights = w")
        needed = formula.replace("D + ", "").replace("|", "+")
        factors = ", ".join(_absorbed_in_r(factor) for factor in self.absorbed.split(" + ") if factor)
        chosen = f"with(df, {self.subset or 'TRUE'})"
        return f"with_dummies(quote({function}({', '.join(arguments)})), {needed}, list({factors}), {chosen}, {bounds})"

    def fixest_call(self, function, formula, *others):
        formula = re.sub(r"\bday\b", "days", _in_days(formula))
        arguments = [formula, "transform(df, days = as.numeric(day))", "fixef.tol = 1e-11", *others]
        if self.weights:
            arguments.append("weights = ~w")
        if self.subset:
            arguments.append(f"subset = with(df, {self.subset}) %in% TRUE")
        if self.is_panel:
            arguments.append("panel.id = ~unit + period")
        return f"{function}({', '.join(arguments)})"


def _in_days(formula):
    """R counts a time in seconds."""
    return formula.replace("stamp", "I(as.numeric(stamp) / 86400)")


def _absorbed_in_r(factor):
    by, brackets, slopes = re.fullmatch(r"([\w^]+)(\[*)([\w, ]*)\]*", factor).groups()
    by, slopes = (", ".join(map(repr, re.findall(r"\w+", names))) for names in (by, slopes))
    return f"absorbed(c({by}), c({slopes}), intercept = {str(brackets != '[[').upper()})"


def promised(dummies, fixed):
    """R code that fits each reference when a question first uses it."""
    promises = [
        f"delayedAssign('{name}', {call}, globalenv(), globalenv())"
        for name, call in {"dummies": dummies, "fixed": fixed}.items()
    ]
    return f"{{if (!exists('with_dummies')) source({str(REFERENCES)!r}); {'; '.join(promises)}}}"


def asked(random, setting, questions, tolerance):
    """The first question that the setting suits, and five others.

    Each is R's code and ours, and perhaps a tolerance of its own.
    """
    suitable = [question for question in questions if _suits(setting, *question[:2])]
    count = 1 if setting.graph == "long chain" else 5  # R takes long over hundreds of dummies
    others = random.choice(np.arange(1, len(suitable)), count, replace=False)
    probes = []
    for r, py, *own_tolerance in (suitable[position] for position in [0, *others]):
        in_r = f"{{dummies; {r}}}" if _asks_dummies(r) else r  # the helpers read what that fit leaves behind
        for short, full in _SHORT_FORMS.items():
            py = py.replace(short, full)
        probes.append(Probe(in_r, py, *(own_tolerance or [tolerance])))
    return probes


def _suits(setting, r, py):
    if asks_fixest(r) and not setting.suits_fixest:
        return False
    if _asks_dummies(r) and not setting.suits_dummies:
        return False
    # A plot of many rows draws only a sample, and R's kernel has a cell for each pair of rows.
    return setting.graph != "large" or not (".plot" in py or "newey_west_within" in r)


def asks_fixest(code):
    return bool(re.search(r"\bfixed\b|counted_alike|unsaturated", code))


def _asks_dummies(code):
    return bool(re.search(r"dummies|counted_alike", code))


KEPT = "fit.coef().dropna().index"
ERRORS = "summary().coefficients['Std. Error'].dropna()"


def _errors_of(in_r, robust):
    """Sorted, since fixest orders the columns in another way."""
    return f"sort(se({in_r}))", f"np.sort(fit.robust({robust}).{ERRORS})"


# What least squares, generalised and instrumental fits are all asked.
SHARED_QUESTIONS = [
    ("c(nobs(dummies), df.residual(dummies))", "[fit.nobs(), fit.df_residual()]"),
    ("coef(dummies)[own_names()]", "fit.coef().dropna()"),
    ("own_block(vcov(dummies))", f"fit.vcov().loc[{KEPT}, {KEPT}]"),
    (
        "cov2cor(own_block(vcov(dummies)))",
        f"(v := fit.vcov().loc[{KEPT}, {KEPT}]) / np.sqrt(np.outer(np.diag(v), np.diag(v)))",
    ),
    ("fitted(dummies)", "fit.fitted().WEIGHTED"),
    ("residuals(dummies, 'response')", "fit.residuals('response').WEIGHTED"),
    ("model.matrix(terms(dummies), model.frame(dummies))[, own_names()]", f"fit.model_matrix()[{KEPT}].WEIGHTED"),
    ("as.numeric(rownames(model.frame(dummies)))", "fit.model_frame().WEIGHTED.index"),
    ("sqrt(diag(own_block(sandwich(dummies))))", f"fit.robust('HC0').{ERRORS}"),
    ("sqrt(diag(own_block(sandwich(dummies, adjust = TRUE))))", f"fit.robust('HC1').{ERRORS}"),
    (
        "own_block(vcovCL(dummies, factor(used('unit')), type = 'HC0'))",
        f"fit.vcov('HC0', cluster='unit').loc[{KEPT}, {KEPT}]",
    ),
    (
        "own_block(vcovCL(dummies, lapply(used(c('unit', 'period')), factor), type = 'HC0', cadjust = FALSE))",
        f"fit.vcov('CR0', cluster='unit + time').loc[{KEPT}, {KEPT}]",
    ),
    (
        "wald_f(dummies, vcov(dummies), tail(own_names(), 2))",
        f"fit.linear_hypothesis(list({KEPT}[-2:]), test='F')['F'].iloc[1]",
    ),
    (
        "wald_f(dummies, sandwich(dummies), tail(own_names(), 2))",
        f"fit.robust('HC0').linear_hypothesis(list({KEPT}[-2:]), test='F')['F'].iloc[1]",
    ),
    (
        "{b <- last_name(); deltaMethod(c(b = coef(dummies)[[b]]), 'b^2', vcov(dummies)[b, b])[1:2]}",
        f"fit.delta_method([f'`{{name}}`^2' for name in {KEPT}[-1:]]).iloc[0, :2]",
    ),
    ("inflation(dummies)", "np.c_[fit.vif()][:, 0]"),
    ("aliases(dummies)", "fit.alias().to_numpy() != 0"),
    ("fitted(dummies)", "fit.update(fit.formula()).fitted().WEIGHTED"),
    ("{dummies; TRUE}", "fit.check().table['verdict'].notna().all()"),  # R has no counterpart
    ("own_block(sandwich(dummies))", f"reloaded(fit.robust('HC0')).vcov().loc[{KEPT}, {KEPT}]"),
    ("nobs(fixed)", "fit.nobs()"),
    ("resid(fixed, 'response')", "fit.residuals('response').WEIGHTED"),
    _errors_of("unsaturated(), vcov = 'hetero', ssc = ssc(K.adj = FALSE)", "'HC0'"),
    _errors_of("unsaturated(), cluster = ~unit, ssc = ssc(K.adj = FALSE)", "'HC0', cluster='unit'"),
    _errors_of("counted_alike(), vcov = 'hetero'", "'HC1'"),
    _errors_of("counted_alike(), cluster = ~unit", "'HC1', cluster='unit'"),
    _errors_of("counted_alike(), cluster = ~shift^treated", "'HC1', cluster='shift^treated'"),
]
FIXEST_ESTIMATES = ("sort(coef(fixed))", "np.sort(fit.tidy()['estimate'].dropna())")
# What `ols` and `glm` are both asked.
REFITTED_QUESTIONS = [
    (
        "scale(own(t(residuals(dummies, 'partial')))[1, ], scale = FALSE)",
        "(part := fit.residuals('partial').iloc[:, 0].WEIGHTED) - part.mean()",
    ),
    (
        "predict(dummies, transform(rows, x1 = 1.1 * x1))[rows$keep]",
        "fit.predict(NEW_ROWS.assign(x1=1.1 * df.x1)).loc[fit.fitted().WEIGHTED.index]",
    ),
    (
        "predict(dummies)",
        "fit.plot(which=1, ax=AXES).axes[0].collections[0].get_offsets()[:, 0]",
    ),
]
FIXEF = (
    "unlist(lapply(fixef(fixed, fixef.tol = 1e-11), sort))",
    "np.concatenate([np.sort(effects) for effects in fit.fixef().values()])",
)
EVENT_STUDY = (
    "{estimates <- coef(dummies); estimates[grepl('^i[(]shift', names(estimates))]}",
    "np.asarray(fit.iplot(ax=AXES).axes[0].containers[0].lines[0].get_ydata(), float)",
)
PANEL_QUESTIONS = [
    _errors_of("counted_alike(), vcov = NW(2)", "lag=2"),
    ("sqrt(diag(own_block(newey_west_within(dummies, 1))))", f"fit.robust(lag=1).{ERRORS}"),
]


def shared_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference in any of the three kinds, if one does."""
    try:
        fit = fitted(case)
    except OlsFormulaError as error:
        is_distant = "[[x4]]" in case.py and case.frame.x4.mean() > 1e3 * case.frame.x4.std()
        return "slopes alone are refused far from zero" if is_distant and "distance from zero" in str(error) else None
    absorbed = fit._model.formula.absorbed
    if "fixef" in probe.py and len(absorbed) > 1 and any(factor.slopes for factor in absorbed):
        return "intercepts beside varying slopes may differ by a constant"
    if fit.coef().isna().any() and "[nan" in found and ("delta_method" in probe.py or "x1=1.1" in probe.py):
        return "what an aliased fit cannot determine is NaN"
    if fit.df_residual() == 0 and re.search(r"resid|loglik|test='F'|robust\(|vcov\(|plot\(which", probe.py):
        return "a saturated fit has no residuals"
    if fit.df_residual() == 0 and "vif" in probe.py and re.search(r"where R has \[(nan ?)+\]", found):
        return "vif keeps its value without residual degrees of freedom"
    if "add1" in probe.py and not _labels(fit) <= _labels(fit.update(". ~ . + extra")):
        return "R recodes the present terms while adding"
    if fit.df_residual() == 0 and re.search(r"differ: \[(nan ?)+\], where R has \[ *-?inf", found):
        return "a saturated fit has no residuals"
    return _difference_from_fixest(case, probe, found, fit) if asks_fixest(probe.r) else None


def _labels(fit):
    return set(fit._model.design.labels)


def _has_two_factors_apart(fit, rows):
    names = [factor.written.text for factor in fit._model.formula.absorbed]
    if len(names) < 3:
        return False
    tables = (csr_array(pd.crosstab(rows[one], rows[other]).to_numpy()) for one, other in combinations(names, 2))
    return any(connected_components(table.T @ table)[0] > 1 for table in tables)


def _difference_from_fixest(case, probe, found, fit):
    if "subset=" in case.py and re.search(r"\b(poly|ns)\(", case.py):
        return "fixest takes the subset before it computes a basis"
    rows = case.frame.loc[fit.fitted().dropna().index].query("w > 0")
    if "fixef" in probe.py and _has_two_factors_apart(fit, rows):
        return "with three factors, intercepts may differ by a constant in each part that two of them form"
    periods = np.unique(rows.period)
    if "NW(2)" in probe.r and np.ptp(periods) < 2 and "lag must be" in found:
        return "a lag longer than the panel is refused"
    if "NW(" in probe.r and (np.diff(periods) > 1).any():
        return "fixest's Newey-West closes a gap that all units have"
    return None
