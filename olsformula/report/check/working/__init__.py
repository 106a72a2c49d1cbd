"""The words and remedies of `check` for `glm`, absorbed, IV and mixed fits."""
