"""`python -m olsformula` fits the example and prints its summary."""

from olsformula import examples, ols

if __name__ == "__main__":
    df = examples.quadratic()
    print(ols("Y ~ X + I(X**2)", df).summary())
