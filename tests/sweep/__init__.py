"""Every method, on every kind of fit, from every source. `python -m tests.sweep` runs all of it."""
