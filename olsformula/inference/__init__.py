"""Covariance, prediction, ANOVA, selection, influence and tests: numbers only."""
