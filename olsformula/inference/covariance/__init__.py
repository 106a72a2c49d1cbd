"""How uncertain are the coefficients, if the model's variance is not trusted?"""
