"""The three kinds of model. Each poses a weighted least-squares problem."""
