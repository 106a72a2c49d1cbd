"""The public face: `ols`, `glm`, `gls`, and `Fit` with its short methods that delegate."""
