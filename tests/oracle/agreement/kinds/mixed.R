# Fits of lmer and their answers, which are too slow to repeat for each nudge of the data.
made <- new.env()
once <- function(key, value) {
  if (!exists(key, made)) assign(key, value, made)
  get(key, made)
}

tight <- lme4::lmerControl("bobyqa", calc.derivs = FALSE, optCtrl = list(rhobeg = 1e-3, rhoend = 1e-10))

# update() of the result must find a start of its own.
started_at <- function(theta, call, control) {
  call$start <- theta
  call$control <- control
  fit <- eval(call, globalenv())
  fit@call$start <- NULL
  fit
}

# The optimiser steps off a bound at its start, and may end higher than it began.
searched_from <- function(theta, call) {
  fit <- started_at(theta, call, quote(tight))
  if (length(theta) && max(abs(lme4::getME(fit, "theta") - theta)) > 1e-5) {
    at_start <- evaluated_at(theta, call)
    at_start@call$control <- quote(tight)
    if (logLik(at_start) > logLik(fit)) fit <- at_start
  }
  with_finer_information(fit)
}

# In extreme units the optimiser's first step loses `theta`, so there it is only evaluated.
evaluated_at <- function(theta, call) started_at(theta, call, lme4::lmerControl(optimizer = NULL, calc.derivs = FALSE))

# lmerTest's differences can leave its degrees of freedom wrong in the second digit. These steps suit each parameter.
with_finer_information <- function(fit) {
  profiled <- update(fit, devFunOnly = TRUE)
  state <- environment(profiled)
  df <- nobs(fit) - lme4::isREML(fit) * length(lme4::fixef(fit))
  best <- c(lme4::getME(fit, "theta"), sigma(fit))
  scales <- pmax(abs(best), c(rep(0.5, length(best) - 1), 0))
  criterion <- function(steps) {
    parameters <- best + scales * steps
    least <- profiled(head(parameters, -1))
    ratio <- (state$resp$wrss() + state$pp$sqrL(1)) / df / tail(parameters, 1)^2
    least + df * (ratio - 1 - log(ratio))
  }
  curvature <- eigen(numDeriv::hessian(criterion, 0 * best, method.args = list(eps = 2e-3, r = 2)), symmetric = TRUE)
  is_determined <- curvature$values > 1e-5
  axes <- scales * curvature$vectors[, is_determined, drop = FALSE]
  fit@vcov_varpar <- 2 * axes %*% (t(axes) / curvature$values[is_determined])
  fit
}

without_control <- function(fit) {
  fit@call$control <- NULL
  fit
}
