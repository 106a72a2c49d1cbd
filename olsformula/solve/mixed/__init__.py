"""The likelihood of a linear mixed model, from cross-products alone.

    y = X b + sum_k Z_k u_k + e,   var(e) = s^2 W^-1,   var(u_k) = s^2 Psi_k at each level of grouping factor k.

So var(y) = s^2 V, with V = W^-1 + Z Psi Z'. Let R be upper triangular with R'R = [X y]'V^-1 [X y]. Its last diagonal
entry squared is the residual sum of squares, rss, and minus twice the log likelihood is

    log |WV|  +  log |X'V^-1 X|  +  df log(2 pi s^2)  +  rss / s^2.

REML has df = rows - columns of X. ML has df = rows, and drops the second term. It is least at s^2 = rss / df.

`products` holds the sums over the rows. A `form` does the linear algebra at one Psi, `criterion` turns that into the
value and its derivatives, `search` finds the minimum by the steps of `chart`, and `optimum` reports it.
"""
