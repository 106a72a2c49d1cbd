"""The analysis of variance with error strata."""
