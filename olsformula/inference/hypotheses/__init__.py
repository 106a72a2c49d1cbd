"""Which terms, restrictions and models do the data reject?"""
