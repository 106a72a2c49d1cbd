"""The arguments with which each method is called."""

import inspect
from collections.abc import Mapping

from tests.sweep.fits import firms

# What the plainest call of a method needs: its required arguments, and those that make it quick and repeatable.
PLAIN = {
    "add1": {"scope": "~ . + v"},
    "boot": {"n": 4, "seed": 1},
    "cv": {"folds": 3, "seed": 1},
    "delta_method": {"expression": "x / 2"},
    "emmeans": {"specs": "g"},
    "emtrends": {"specs": "g", "var": "x"},
    "linear_hypothesis": {"hypothesis": "x = 0"},
    "plot_fit": {"x": "x"},
    "save": {"path": "saved.json"},
    "simulate": {"seed": 1},
    "step": {"trace": False},
    "stress": {"nsim": 2, "seed": 1},
    "update": {"formula": ". ~ . - g"},
}
NEW_ROWS = firms(seed=1).head(4)
# Further calls, each on top of the plain one.
OTHERS = {
    "add1": [{"test": "F"}, {"test": "Chisq"}],
    "anova": [{"type": 2}, {"type": 3}, {"test": "Chisq"}, {"test": "F"}],
    "augment": [{"newdata": NEW_ROWS}],
    "avg_predictions": [{"by": "g"}, {"variables": "g", "newdata": NEW_ROWS}],
    "avg_slopes": [{"variables": "x", "by": "g"}, {"type": "link", "newdata": NEW_ROWS}],
    "bgtest": [{"order": 2}],
    "boot": [{"method": "residuals"}, {"method": "wild"}, {"cluster": "firm"}],
    "bptest": [{"studentize": False}],
    "confint": [{"parm": "x", "level": 0.8}],
    "cv": [{"folds": "firm", "seed": None}],
    "drop1": [{"test": "F"}, {"test": "Chisq"}],
    "dwtest": [{"alternative": "two.sided", "exact": False}],
    "emmeans": [{"pairwise": True}, {"type": "response", "weights": "proportional"}, {"specs": "1"}],
    "eta_squared": [{"level": 0.8}],
    "linear_hypothesis": [{"hypothesis": "(Intercept) = 1", "test": "Chisq"}],
    "model_matrix": [{"newdata": NEW_ROWS}],
    "predict": [
        {"newdata": NEW_ROWS},
        {"newdata": NEW_ROWS.head(0)},
        {"newdata": NEW_ROWS, "interval": "confidence", "type": "response"},
        {"newdata": NEW_ROWS, "interval": "prediction"},
        {"se_fit": True},
        {"type": "terms", "se_fit": True},
    ],
    "residuals": [{"type": each} for each in ("pearson", "working", "partial", "normalized")],
    "summary": [{"digits": 6}],
    "vcov": [
        {"type": "HC1"},
        {"type": "HC3"},
        {"type": "NW"},
        {"cluster": "firm"},
        {"cluster": ["firm", "g"]},
        {"type": "CR2", "cluster": "firm"},
    ],
    "weights": [{"type": "working"}],
}
# Calls with arguments that only some kinds of fit have.
OTHERS_IF_KNOWN = {
    "confint": [{"method": "Wald"}],
    "eta_squared": [{"type": 2, "partial": False}],
    "predict": [{"random": False}],
    "summary": [{"correlation": True}],
    "tidy": [{"conf_int": True, "exponentiate": True}],
}
# Methods of results with their arguments, by the name of their class.
FOLLOWING = {
    "Bootstrap": {"confint": {"type": "perc"}, "vcov": {}},
    "MeansTable": {"pairs": {}, "cld": {}, "confint": {"level": 0.8}},
}


def calls_of(fit, name, *, thorough):
    """The arguments of each call of a method, by a label."""
    further = []
    if thorough:
        known = inspect.signature(getattr(fit, name)).parameters
        further = OTHERS.get(name, []) + [each for each in OTHERS_IF_KNOWN.get(name, []) if set(each) <= set(known)]
    return {f"{name}({_in_words(each)})": PLAIN.get(name, {}) | each for each in [{}, *further]}


def _in_words(arguments):
    return ", ".join(f"{name}={getattr(value, 'shape', value)}" for name, value in arguments.items())


def methods_of(fit):
    names = {name for name in dir(type(fit)) if not name.startswith("_") and callable(getattr(type(fit), name))}
    return sorted(names - set(dir(Mapping)))
