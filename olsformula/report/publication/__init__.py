"""Fits side by side. `layout` turns their numbers into a `table`, which each format then writes in its own way."""

from olsformula.report.publication.comparison import Comparison
from olsformula.report.publication.layout import Entry
from olsformula.report.publication.table import Raw

__all__ = ["Comparison", "Entry", "Raw"]
