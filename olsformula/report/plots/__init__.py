"""Plots. They need matplotlib, which the extra `plot` installs, and never touch pyplot."""

from olsformula.errors import import_extra

import_extra("matplotlib", "plot")
