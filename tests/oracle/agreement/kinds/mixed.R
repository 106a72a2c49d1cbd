# Fits of lmer, which are too slow to repeat for each nudge of the data.
made <- new.env()
once <- function(key, value) {
  if (!exists(key, made)) assign(key, value, made)
  get(key, made)
}

tight <- lme4::lmerControl("bobyqa", calc.derivs = FALSE, optCtrl = list(rhobeg = 1e-3, rhoend = 1e-10))

# A call of lmer, searched from `theta`. update() of the result must find a start of its own.
searched_from <- function(theta, call) {
  call$start <- theta
  call$control <- quote(tight)
  fit <- eval(call, globalenv())
  fit@call$start <- NULL
  fit
}

without_control <- function(fit) {
  fit@call$control <- NULL
  fit
}
