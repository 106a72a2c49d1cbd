"""Models whose factors are absorbed: their levels never become columns."""
