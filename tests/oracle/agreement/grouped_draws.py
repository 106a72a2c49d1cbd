"""What the kinds `mixed`, `strata`, `multivariate` and `by_group` draw alike."""

import datetime

import numpy as np
import pandas as pd

from tests.oracle.cases import Probe

UNITS = [1.0] * 8 + [1e-9, 1e-4, 1e5, 1e12]


def pick(random, choices):
    return choices[random.integers(len(choices))]


def some(random, choices, count):
    return [choices[at] for at in random.permutation(len(choices))[:count]]


def labels(name, codes):
    return [f"{name}{code:03}" for code in codes]


def uneven_codes(random, levels, rows):
    """Now nearly balanced, and now so skewed that levels have one row or none."""
    return random.choice(levels, rows, p=random.dirichlet(np.full(levels, pick(random, [1, 3, 50]))))


def predictors(random, rows):
    """Numbers, a multiple of one, a date, factors, and weights that are mild, a survey's, or partly zero."""
    z = random.normal(size=rows)
    weights = pick(random, [random.uniform(0.2, 3, rows), np.minimum(1 + random.lognormal(7, 2, rows), 1e6)])
    days = random.integers(900, size=rows).tolist()
    columns = {
        "x": pick(random, [0, 3]) + pick(random, [0.3, 1, 5]) * random.normal(size=rows),
        "z": z,
        "twice": 2 * z,
        "far": 1e4 + random.normal(size=rows),
        "day": [datetime.date(2021, 1, 1) + datetime.timedelta(days=each) for each in days],
        "f": labels("f", random.choice(3, rows, p=[0.5, 0.3, 0.2])),
        "h": labels("h", random.integers(2, size=rows)),
        "w": weights,
        "w0": weights * (random.random(rows) > 0.1),
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, rows + 1))


def with_gaps(random, frame, names):
    """Three frames in ten lack some values of these columns."""
    if random.random() > 0.3:
        return frame
    return frame.assign(**{name: frame[name].mask(random.random(len(frame)) < 0.03) for name in names})


def drawn_options(random, choices):
    """Each option a quarter of the time, with one of its expressions."""
    return {name: pick(random, expressions) for name, expressions in choices.items() if random.random() < 0.25}


def r_arguments(options):
    return "".join(f", {name} = {expression}" for name, expression in options.items())


def our_arguments(options):
    return "".join(f", {name}={expression!r}" for name, expression in options.items())


def by_column(r_table, our_table, columns, tolerance):
    """A question for each column, since in one table the large numbers would hide the small."""
    return [Probe(f"({r_table})[, {name!r}]", f"{our_table}[{name!r}]", tolerance) for name in columns]
