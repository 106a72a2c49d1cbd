"""The public face: the fitting functions, and the fits with their short methods that delegate."""
