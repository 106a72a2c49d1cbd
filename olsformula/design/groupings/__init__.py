"""Factors whose levels never become columns: absorbed factors, the groups of random effects, and strata.

A `Grouping` gives each row the code of its level, by looking its values up in the `levels` of each variable. `search`
finds those levels, in memory or over a stream. `data` adds groupings to a model's data and drops levels from them,
and `singletons` finds the levels that have one row. `codes` has the array operations that they share.
"""

from olsformula.design.groupings.data import with_groupings, without_empty_levels, without_levels
from olsformula.design.groupings.grouping import Grouping
from olsformula.design.groupings.levels import used_levels
from olsformula.design.groupings.singletons import without_singletons

__all__ = ["Grouping", "used_levels", "with_groupings", "without_empty_levels", "without_levels", "without_singletons"]
