"""R's multivariate tests."""
