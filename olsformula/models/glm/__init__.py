"""How `glm` finds its estimates: the families, and iteratively reweighted least squares."""
