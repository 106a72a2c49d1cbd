# R's iterations can stop short of the optimum. These refuse such fits, so that they are not taken for the truth.
# They use only R's own results.

# A further scoring step, taken with a rank tolerance that does not depend on epsilon, must gain almost nothing.
at_optimum <- function(fit) {
  stopifnot("R did not converge" = fit$converged && !fit$boundary && is.null(fit$th.warn))
  used <- fit$prior.weights > 0
  slope <- fit$family$mu.eta(fit$linear.predictors)
  root <- sqrt(fit$prior.weights / fit$family$variance(fit$fitted.values))
  x <- model.matrix(fit)[used, , drop = FALSE]
  stopifnot("R missed an aliased column" = fit$rank <= qr(x, tol = 1e-11)$rank)
  step <- lm.fit(x * (root * slope)[used], (root * (fit$y - fit$fitted.values))[used], tol = 1e-11)
  stopifnot("R stopped short" = sum(step$fitted.values^2) < 100 * fit$control$epsilon * (fit$deviance + 1e-300))
  fit
}

# The family, starting from the response's mean. From its usual start R often finds no valid step, or diverges.
from_the_mean <- function(family) {
  family$initialize <- c(family$initialize, expression(mustart <- rep(weighted.mean(y, weights), nobs)))
  family
}

if_refits_converge <- function(answer) {
  withCallingHandlers(answer, warning = function(found) {
    if (grepl("did not converge|boundary|truncated|limit reached", conditionMessage(found))) stop("R's refit failed")
  })
}

settled <- function(fit) {
  stopifnot("R did not converge" = fit$converged)
  fit
}

# The ends of a profile interval, solved for by refits. confint() interpolates, and is good to two or three digits.
profile_ends <- function(fit, name, level) {
  x <- model.matrix(fit)[, !is.na(coef(fit)), drop = FALSE]
  others <- x[, colnames(x) != name, drop = FALSE]
  offset <- if (is.null(fit$offset)) 0 else fit$offset
  rise <- qchisq(level, 1) * summary(fit)$dispersion
  excess <- function(value) {
    held <- glm.fit(others, fit$y, fit$prior.weights, etastart = fit$linear.predictors,
                    offset = offset + value * x[, name], family = fit$family, control = list(epsilon = 1e-12, maxit = 100))
    settled(held)$deviance - fit$deviance - rise
  }
  estimate <- coef(fit)[[name]]
  reach <- sqrt(vcov(fit)[name, name] * qchisq(level, 1))
  sapply(c(-1, 1), function(side) {
    estimate + side * reach * uniroot(function(t) excess(estimate + side * reach * t), c(0.8, 1.2), extendInt = "upX", tol = 1e-8)$root
  })
}
