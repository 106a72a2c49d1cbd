"""What does the model say: predictions, means and curves."""
