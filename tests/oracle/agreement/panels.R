# References for fits with absorbed factors or instruments. Each case promises two, which are fitted if a question asks:
# `dummies`, by lm, glm or AER's ivreg with the factors as the matrix D, and `fixed`, by fixest.
suppressMessages(library(fixest))
setFixest_nthreads(1)
setFixest_notes(FALSE)

# Lags by unit and period, for the functions that know no panels.
lags <- local({
  l <- function(x, k = 1) x[match(paste(df$unit, df$period - k), paste(df$unit, df$period))]
  f <- function(x, k = 1) l(x, -k)
  d <- function(x, k = 1) x - l(x, k)
  environment()
})

absorbed <- function(by, slopes = NULL, intercept = TRUE) {
  list(level = interaction(df[by], drop = TRUE), slopes = df[slopes], intercept = intercept)
}

# Without singletons, and without levels whose outcomes all lie at one of the `bounds`.
informative <- function(keep, factors, outcome, bounds) {
  repeat {
    before <- sum(keep)
    for (each in Filter(function(each) each$intercept, factors)) {
      in_level <- function(counts) ave(as.numeric(keep & counts), each$level, FUN = sum)
      keep <- keep & in_level(TRUE) > 1
      for (bound in bounds) keep <- keep & in_level(outcome != bound) > 0
    }
    if (sum(keep) == before) return(keep)
  }
}

# Whether some factor's intercepts span those of this one.
has_intercepts <- function(each, factors, keep) {
  is_finer <- function(other) !anyDuplicated(unique(cbind(other$level, each$level)[keep, , drop = FALSE])[, 1])
  any(vapply(factors, function(other) other$intercept && is_finer(other), TRUE))
}

# Columns that are independent, also of the intercept. Slopes are centred where that leaves the span as it is, so that
# lm keeps their digits.
dummy_columns <- function(factors, keep) {
  blocks <- lapply(factors, function(each) {
    level <- droplevels(each$level[keep])
    indicators <- diag(nlevels(level))[level, , drop = FALSE]
    slopes <- lapply(each$slopes, function(slope) {
      slope <- as.numeric(slope[keep])
      indicators * if (has_intercepts(each, factors, keep)) slope - ave(slope, level, FUN = median) else slope
    })
    do.call(cbind, c(if (each$intercept) list(indicators), slopes))
  })
  columns <- cbind(1, do.call(cbind, blocks))
  decomposed <- qr(columns)
  D <- matrix(0, length(keep), decomposed$rank - 1)
  D[keep, ] <- columns[, decomposed$pivot[2:decomposed$rank]]
  D
}

# `needed` is a formula with every variable, and `chosen` is the subset. Rows of weight zero are left out.
with_dummies <- function(call, needed, factors, chosen, bounds = NULL) {
  environment(needed) <- lags
  variables <- model.frame(needed, df, na.action = na.pass)
  keep <- complete.cases(variables) & chosen %in% TRUE & !is.na(df$w) & df$w > 0
  for (each in factors) keep <- keep & complete.cases(cbind(each$slopes, each$level))
  outcome <- model.response(variables)
  if (is.matrix(outcome)) outcome <- outcome[, 1] / rowSums(outcome)
  rows <- df
  rows$keep <- informative(keep, factors, outcome, bounds)
  if (length(factors)) rows$D <- dummy_columns(factors, rows$keep)
  assign("rows", rows, globalenv())
  assign("absorbs_constant", any(vapply(factors, `[[`, TRUE, "intercept")), globalenv())
  call[[2]] <- eval(call[[2]], lags)
  eval(call, globalenv())
}

# R ties its test of rank to epsilon, so aliased columns are blanked first. Its own start fails under large weights.
# This takes the place of glm.fit, since drop1, add1 and Anova use no other method.
plain_glm_fit <- stats::glm.fit
tight_glm_fit <- function(x, y, weights = NULL, family, control, mustart = NULL, ...) {
  decomposed <- qr(x)
  x[, decomposed$pivot[-seq_len(decomposed$rank)]] <- 0
  if (family$family == "binomial" && !is.matrix(y)) mustart <- (y + 0.5) / 2
  control <- list(epsilon = 2e-14, maxit = 60)
  fit <- plain_glm_fit(x, y, weights, mustart = mustart, family = family, control = control, ...)
  is_hopeless <- family$family == "binomial" && any(abs(fit$y - fit$fitted.values) > 1 - 1e-12)
  has_run_off <- family$link != "identity" && max(abs(fit$linear.predictors)) > 1e4
  if (!fit$converged || is_hopeless || has_run_off) stop("R's search has run off, or has clamped a mean")
  fit
}
for (home in list(asNamespace("stats"), as.environment("package:stats"), parent.env(asNamespace("car")))) {
  if (!exists("glm.fit", home, inherits = FALSE)) next
  unlockBinding("glm.fit", home)
  assign("glm.fit", tight_glm_fit, home)
}

at_optimum <- function(fit) {
  if (deviance(fit) > deviance(dummies) * (1 + 1e-10)) stop("fixest has stopped short of glm's optimum")
  fit
}

is_own <- function(labels) !grepl("^D[0-9]*$", labels) & !(absorbs_constant & labels == "(Intercept)")

# The part of a vector or table that is not about the dummies.
own <- function(x) if (is.null(dim(x))) x[is_own(names(x))] else x[is_own(rownames(x)), , drop = FALSE]
own_block <- function(v) {
  if (!length(own_names())) stop("no coefficient is left")
  v[own_names(), own_names(), drop = FALSE]
}
own_names <- function(fit = dummies) {
  estimates <- coef(fit)
  names(own(estimates[!is.na(estimates)]))
}
last_name <- function() tail(rownames(own_block(vcov(dummies))), 1)
used <- function(name) rows[rows$keep, name]

offsets <- function(fit) replace(rows$w * 0, rows$keep, if (is.null(fit$offset)) 0 else fit$offset)
sum_contrasts <- function(fit) if (length(fit$contrasts)) lapply(fit$contrasts, function(each) "contr.sum")

# Wald's F that the coefficients with these names are zero.
wald_f <- function(fit, v, tested) {
  z <- coef(fit)[tested] / sqrt(diag(v)[tested])
  drop(z %*% solve(cov2cor(v[tested, tested, drop = FALSE]), z)) / length(tested)
}

# The generalised variance inflation of each term, within the factors.
inflation <- function(fit) {
  if (anyNA(coef(fit))) stop("a column is aliased")
  slopes <- setdiff(own_names(), "(Intercept)")
  term <- attr(model.matrix(terms(fit), model.frame(fit)), "assign")[match(slopes, names(coef(fit)))]
  if (length(unique(term)) < 2) stop("fewer than two terms")
  r <- cov2cor(vcov(fit)[slopes, slopes])
  volume <- function(chosen) det(r[chosen, chosen, drop = FALSE])
  sapply(unique(term), function(each) volume(term == each) * volume(term != each) / det(r))
}

# Whether each aliased column depends on each of the others.
aliases <- function(fit) {
  x <- model.matrix(terms(fit), model.frame(fit))
  x <- sweep(x, 2, pmax(sqrt(colSums(x^2)), 1e-300), "/")
  is_aliased <- is.na(coef(fit))
  if (!any(is_aliased)) return(numeric())
  aliased <- x[, is_aliased, drop = FALSE]
  # By lm's own test of rank, the factors alone may account for a column.
  within <- qr.resid(qr(x[, !is_own(colnames(x)), drop = FALSE]), aliased)
  is_absorbed <- colSums(within^2) < 1e-14 * colSums(scale(aliased, scale = FALSE)^2)
  t(abs(qr.coef(qr(x[, !is_aliased]), aliased)[own_names(), , drop = FALSE]) > 1e-9) & !is_absorbed
}

# fixest's small-sample factors are ours only where it counts the effects as lm does.
counted_alike <- function() {
  left <- nobs(fixed) - degrees_freedom(fixed, "k", vcov = "iid")
  if (left != df.residual(dummies)) stop("fixest counts redundant effects")
  fixed
}

# Where that count leaves it no degrees of freedom, it gives no errors at all.
unsaturated <- function() if (nobs(fixed) > fixed$nparams) fixed else counted_alike()

# On many rows fixest can keep both a column and its double, and then misses the least squares.
without_twins <- function(fit) {
  if (all(c("x2", "twice") %in% names(coef(fit)))) stop("fixest has kept an aliased column")
  fit
}

# Bartlett's weights within each unit, with fixest's small-sample factor.
newey_west_within <- function(fit, lag, period = used("period")) {
  scores <- estfun(fit)
  gaps <- abs(outer(period, period, "-"))
  kernel <- outer(used("unit"), used("unit"), "==") * pmax(1 - gaps / (lag + 1), 0)
  periods <- length(unique(period))
  factor <- (nobs(fit) - 1) / df.residual(fit) * periods / (periods - 1)
  sandwich(fit, meat. = crossprod(scores, kernel %*% scores) / nrow(scores)) * factor
}

# The minimum of two-step GMM, with the weights that the residuals of two-stage least squares give.
hansen_j <- function(fit, cluster = seq_len(nobs(fit))) {
  root <- if (is.null(weights(fit))) 1 else sqrt(weights(fit))
  basis <- function(x) with(qr(x * root), qr.Q(qr(x * root))[, seq_len(rank), drop = FALSE])
  z <- basis(model.matrix(fit, "instruments"))
  x <- basis(model.matrix(fit, "regressors"))
  if (ncol(z) == ncol(x)) return(NA)
  e <- residuals(fit) * root
  whitening <- solve(t(chol(crossprod(rowsum(z * e, cluster)))))
  sum(lm.fit(whitening %*% crossprod(z, x), whitening %*% crossprod(z, e))$residuals^2)
}
