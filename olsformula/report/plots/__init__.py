"""Plots. They need matplotlib, which the extra `plot` installs, and never touch pyplot."""
