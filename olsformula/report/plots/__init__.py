"""Plots. They need matplotlib, which the extra `plot` installs."""

from olsformula.errors import import_extra

import_extra("matplotlib", "plot")
