"""M-estimation of a linear model, for `rlm`."""
