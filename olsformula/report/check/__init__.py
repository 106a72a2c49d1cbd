"""The findings of `check` in words, and their report."""
