"""Which terms belong in the model?"""
