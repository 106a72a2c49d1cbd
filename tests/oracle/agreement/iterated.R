# R's iterations can stop short of the optimum. These refuse such fits, so that they are not taken for the truth.
# They use only R's own results.

# Whether a further scoring step, with a rank tolerance that does not depend on epsilon, would gain almost nothing.
is_stationary <- function(fit, x, epsilon) {
  used <- fit$prior.weights > 0
  slope <- fit$family$mu.eta(fit$linear.predictors)
  root <- sqrt(fit$prior.weights / fit$family$variance(fit$fitted.values))
  step <- lm.fit(x[used, , drop = FALSE] * (root * slope)[used], (root * (fit$y - fit$fitted.values))[used], tol = 1e-11)
  isTRUE(sum(step$fitted.values^2) < 100 * epsilon * fit$deviance)
}

# R's test of convergence adds 0.1 to the deviance, so a tight epsilon is not tight where the deviance is far smaller.
TIGHT <- 1e-14
in_any_units <- function(fit) {
  if (fit$control$epsilon > TIGHT || fit$deviance > 0.01) return(fit)
  do.call(update, list(fit, epsilon = TIGHT * fit$deviance / 0.1), envir = globalenv())
}

at_optimum <- function(fit) {
  stopifnot("R did not converge" = fit$converged && !fit$boundary && is.null(fit$th.warn))
  x <- model.matrix(fit)
  stopifnot("R missed an aliased column" = fit$rank <= qr(x[fit$prior.weights > 0, ], tol = 1e-11)$rank)
  stopifnot("R stopped short" = is_stationary(fit, x, max(fit$control$epsilon, TIGHT)))
  fit
}

# Tables and searches hide their refits, so glm.fit is watched while one is made.
watched <- new.env()
watched$is_on <- FALSE
check_refit <- function(fit, x) {
  if (watched$is_on && is.list(fit) && NCOL(x) > 0 && !(fit$converged && is_stationary(fit, as.matrix(x), 1e-8))) {
    watched$has_failed <- TRUE
  }
}
trace("glm.fit", exit = quote(check_refit(returnValue(), x)), print = FALSE)

if_refits_converge <- function(answer) {
  watched$is_on <- TRUE
  watched$has_failed <- FALSE
  on.exit(watched$is_on <- FALSE)
  force(answer)
  stopifnot("a refit of R's stopped short" = !watched$has_failed)
  answer
}

# The family, starting from the response's mean. From its usual start R often finds no valid step, or diverges.
from_the_mean <- function(family) {
  family$initialize <- c(family$initialize, expression(mustart <- rep(weighted.mean(y, weights), nobs)))
  family
}

settled <- function(fit) {
  stopifnot("R did not converge" = fit$converged)
  fit
}

# Rows of weight zero are absent from sandwiches.
counted <- function(fit) {
  if (is.null(fit$prior.weights) || all(fit$prior.weights > 0)) return(fit)
  used <- fit$prior.weights > 0
  fit$x <- model.matrix(fit)[used, , drop = FALSE]
  fit$model <- fit$model[used, ]
  fit$na.action <- NULL
  for (name in c("y", "residuals", "fitted.values", "linear.predictors", "weights", "prior.weights")) {
    fit[[name]] <- fit[[name]][used]
  }
  fit
}

# vcovHC takes scores below 2e-16 for zeros, in any units, so it gets them enlarged.
ENLARGEMENT <- 2^100
estfun.enlarged <- function(x, ...) NextMethod() * ENLARGEMENT
hc <- function(fit, type) vcovHC(structure(fit, class = c("enlarged", class(fit))), type) / ENLARGEMENT^2

# If rows are incomplete, R puts the fit's own sigma for any that is NaN without its row, and under na.exclude it
# shifts the measures past rows of weight zero. So the measures are those of the complete rows, padded here.
on_own_rows <- function(measure, fit, if_incomplete = NA) {
  rows <- setdiff(names(residuals(fit)), names(fit$residuals)[fit$prior.weights == 0])
  is_incomplete <- rows %in% names(fit$na.action)
  fit$na.action <- NULL
  values <- as.matrix(measure(fit))[ifelse(is_incomplete, NA, cumsum(!is_incomplete)), , drop = FALSE]
  values[is_incomplete, ] <- if_incomplete
  values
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

# nlme can stop at a local maximum in corAR1's parameter, so it gets a second start.
highest <- function(fit) {
  correlation <- fit$call$correlation
  if (!inherits(fit$modelStruct$corStruct, c("corAR1", "corARMA")) || !is.null(correlation$fixed)) return(fit)
  restart <- as.call(c(quote(corAR1), 0.8, form = correlation$form))
  other <- tryCatch(do.call(update, list(fit, correlation = restart), envir = globalenv()), error = function(e) fit)
  if (logLik(other) > logLik(fit) + 1e-4) other else fit
}

# From the curvature at the estimate. MASS takes it one Newton step earlier, which can change the fourth digit.
se_theta <- function(fit) {
  loglik <- function(theta) sum(fit$prior.weights * dnbinom(fit$y, size = theta, mu = fit$fitted.values, log = TRUE))
  step <- 1e-3 * fit$theta
  step / sqrt(2 * loglik(fit$theta) - loglik(fit$theta - step) - loglik(fit$theta + step))
}

# Under links other than the log, scoring is slow and glm.nb's epsilon leaves four digits. So it goes on at its theta.
polished_table <- function(fit) {
  if (fit$family$link == "log") return(coef(summary(fit)))
  x <- model.matrix(fit)[, !is.na(coef(fit)), drop = FALSE]
  further <- glm(fit$y ~ 0 + x, MASS::negative.binomial(fit$theta, fit$family$link), weights = fit$prior.weights,
                 start = na.omit(coef(fit)), epsilon = TIGHT, maxit = 200)
  coef(summary(settled(further), dispersion = 1))
}
