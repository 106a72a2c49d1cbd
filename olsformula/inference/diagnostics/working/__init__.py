"""Evidence on the assumptions of `glm`, absorbed, IV and mixed fits, from the least-squares step that they end with."""
