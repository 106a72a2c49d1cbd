"""The bootstrap and cross-validation."""
