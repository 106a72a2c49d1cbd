"""A policy that forces each of the solver's paths on small data, and a record of the paths that were taken."""

from collections import Counter
from dataclasses import replace
from math import inf

import numpy as np
import pandas as pd

from olsformula.design import design
from olsformula.inference.covariance import heteroskedastic
from olsformula.models import grouped
from olsformula.solve import least_squares, policy
from olsformula.solve.block import Block
from olsformula.solve.policy import Policy

ROWS = 180
_SHORT_BLOCKS = Policy(cached_cells=0, least_block_rows=50, least_coded_block_rows=50, most_coded_block_cells=0)
_LARGE = replace(_SHORT_BLOCKS, small_cells=0, short_rows_per_column=0, kept_block_cells=0)
_CODED = replace(_LARGE, coded_columns_if_large=1, coded_columns_if_small=1, slow_qr_operations=0)
POLICIES = {
    "small QR": Policy(),
    "short QR": replace(_SHORT_BLOCKS, short_rows_per_column=inf),
    "blocked QR": replace(_LARGE, cholesky_inflation=0, meat_condition=0),
    "Cholesky": _LARGE,
    "coded factors": _CODED,
    "elimination": replace(_CODED, eliminated_levels=1),
    "plain step": replace(_CODED, eliminated_levels=1, rss_tolerance=0),
    "exact step": Policy(small_tolerance=0, large_tolerance=0),
    "threads": replace(_LARGE, threaded_cells=0, threaded_block_cells=0, threaded_entries=0, least_block_rows=20),
}
# For each path, a function that only it calls, and that returns None if it gives up.
_WITNESSES = {
    "small QR": (least_squares, "block_triangle"),
    "short QR": (least_squares, "block_trapezoid"),
    "blocked QR": (least_squares, "merge_triangles"),
    "Cholesky": (least_squares, "_by_cholesky"),
    "elimination": (least_squares, "solve_by_elimination"),
    "plain step": (least_squares, "with_plain_step"),
    "exact step": (least_squares, "with_exact_step"),
    "QR of scores": (heteroskedastic, "_score_triangle"),
}


def three_groups():
    """Data that are small enough for every path."""
    random = np.random.default_rng(5)
    made = pd.DataFrame({"g": np.resize(["a", "b", "c"], ROWS), "x": random.uniform(1, 2, ROWS)})
    return made.assign(z=random.normal(size=ROWS), y=2 * made["x"] + random.normal(size=ROWS))


def force(monkeypatch, path):
    monkeypatch.setattr(policy, "current", POLICIES[path])


def watch(monkeypatch):
    """Counts of the times that each path gives a result from now on."""
    taken = Counter()

    def count(path, owner, name, succeeded):
        function = getattr(owner, name)

        def counted(*arguments):
            result = function(*arguments)
            taken[path] += succeeded(result)
            return result

        monkeypatch.setattr(owner, name, counted)

    for path, (owner, name) in _WITNESSES.items():
        count(path, owner, name, lambda result: result is not None)
    count("coded factors", Block, "cross", lambda parts: len(parts) > 1)
    count("threads", design, "side_by_side", lambda results: len(results) > 1)
    count("stacked", grouped, "solve_stacked", lambda solutions: sum(map(bool, solutions)))
    return taken
