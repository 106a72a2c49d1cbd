"""Weighted least squares over blocks of rows. This layer knows no formula and no pandas."""
