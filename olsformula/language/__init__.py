"""Text to tree to terms, and the values of expressions."""
