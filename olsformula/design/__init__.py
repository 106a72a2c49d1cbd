"""Which rows are kept, what is learned from them, and blocks of the design matrix."""
