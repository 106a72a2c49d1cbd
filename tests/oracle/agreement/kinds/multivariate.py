"""Several responses: `ols` with `cbind`, beside `lm`, `manova` and car's `Anova`.

R refuses responses in very different units. No joint test depends on units, so it is asked for those of `rescaled`,
whose columns have equal spread.
"""

import numpy as np

from tests.oracle.agreement import grouped_draws as draws
from tests.oracle.agreement.grouped_draws import pick
from tests.oracle.cases import Case, Probe

MODELS = 300
RESPONSES = ["y, u", "y, u, v", "y, u, v, size", "y, logged = log(size)"]
TERMS = [
    *("1", "x", "f", "x + f", "f * h", "x * f + h", "0 + x + z", "0 + f + x", "f/x", "x + day", "far + h"),
    *("z + twice + f", "poly(z, 2) * h", "x + offset(z)", "g + x", "g * h", "ns(z, 3) + f"),
]
OPTIONS = {"weights": ["w", "w", "w0"], "subset": ["z > -1", "f != 'f002'"]}
STATISTICS = ["Pillai", "Wilks", "Hotelling-Lawley", "Roy"]
OF_EACH_RESPONSE = [
    Probe("coef(fit)[, 1]", "fit.coef()['y']", 1e-6),
    Probe("coef(fit)[, 2]", "fit.coef().iloc[:, 1]", 1e-6),
    Probe("sapply(summary(fit), `[[`, 'r.squared')", "fit.glance()['r.squared']", 1e-6),
    Probe("coef(summary(fit)[[2]])[, 3:4]", "list(fit.summary().values())[1].coefficients.iloc[:, 2:]", 1e-6),
    Probe("unlist(lapply(summary(fit), \\(s) coef(s)[, 3]))", "fit.tidy()['statistic'].dropna()", 1e-6),
    Probe("fitted(fit)[, 2]", "fit.predict().iloc[:, 1]", 1e-6),
    Probe(
        "predict(fit, df[rownames(model.frame(fit)), ])[, 1]", "fit.predict(df.loc[fit['y'].fitted().index])['y']", 1e-6
    ),
]


def random_frame(random):
    rows = pick(random, [12, 25, 40, 80, 200] * 6 + [20_000])
    frame = draws.predictors(random, rows)
    frame["g"] = draws.labels("g", draws.uneven_codes(random, min(rows // 6, 40), rows))
    noise = random.normal(size=(rows, 3)) @ np.triu(random.normal(size=(3, 3)) + np.eye(3))
    for name, own in zip("yuv", noise.T, strict=True):
        signal = pick(random, [0, 0.3, 5]) * (frame.x + (frame.f == "f001"))
        frame[name] = (pick(random, [0, 3, 500]) + signal + own) * pick(random, draws.UNITS)
    frame["size"] = random.gamma(4, size=rows)
    frame["x"] *= pick(random, draws.UNITS)
    return draws.with_gaps(random, frame, ["y", "u", "x", "f"])


def joint_tests(random, formula, options):
    test, r_options = pick(random, STATISTICS), draws.r_arguments(options)
    model = f"{formula}, rescaled{r_options}"
    sequential = f"summary(manova({model}), test = {test!r}, intercept = TRUE)$stats"
    probes = [Probe(sequential, f"fit.anova(test={test!r})", 1e-6)]
    summed = f"lm({model}, contrasts = if (length(fit$contrasts)) lapply(fit$contrasts, function(each) 'contr.sum'))"
    for kind, r_fit in ((2, f"lm({model})"), (3, summed)):
        r = f"Anova({r_fit}, type = {kind}, test.statistic = {test!r})"
        probes.append(Probe(r, f"fit.anova(type={kind}, test={test!r})"))
    if "weights" in options:  # which R's anova refuses
        return probes
    larger = f"{formula} + I(z^3) + I(z^4)"
    r = f"anova(lm({model}), lm({larger}, rescaled{r_options}), test = {test!r})[-3]"
    ours = f"fit.anova(ols({larger!r}, df{draws.our_arguments(options)}), test={test!r}).drop(columns='Gen.var.')"
    return [*probes, Probe(r, ours, 1e-6), Probe(f"anova(lm({model}), test = {test!r})", f"fit.anova(test={test!r})")]


def random_case(seed):
    random = np.random.default_rng(seed)
    frame = random_frame(random)
    formula = f"cbind({pick(random, RESPONSES)}) ~ {pick(random, TERMS)}"
    options = draws.drawn_options(random, OPTIONS)
    probes = [*draws.some(random, joint_tests(random, formula, options), 4), *draws.some(random, OF_EACH_RESPONSE, 2)]
    # An offset has the response's units, so with one they must stay.
    scaled = ["x"] if "offset" in formula else ["x", "y", "u", "v"]
    spreads = ", ".join(f"{name} = {name} / sd({name}, na.rm = TRUE)" for name in scaled)
    r = f"{{rescaled <- transform(df, {spreads}); lm({formula}, df{draws.r_arguments(options)})}}"
    return Case(f"seed {seed}", frame, r, f"ols({formula!r}, df{draws.our_arguments(options)})", probes)


def listed_difference(case, probe, found):
    """The row of docs/differences.md that explains a difference, if one does."""
    return
