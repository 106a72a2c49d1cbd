# Fits of lmer, which are too slow to repeat for each nudge of the data.
made <- new.env()
once <- function(key, value) {
  if (!exists(key, made)) assign(key, value, made)
  get(key, made)
}

tight <- lme4::lmerControl("bobyqa", calc.derivs = FALSE, optCtrl = list(rhobeg = 1e-3, rhoend = 1e-10))

# A call of lmer, searched from `theta`. update() of the result must find a start of its own.
searched_from <- function(theta, call, control = quote(tight)) {
  call$start <- theta
  call$control <- control
  fit <- eval(call, globalenv())
  fit@call$start <- NULL
  fit
}

# In extreme units the optimiser's first step loses `theta`, so there it is only evaluated.
evaluated_at <- function(theta, call) {
  searched_from(theta, call, lme4::lmerControl(optimizer = NULL, calc.derivs = FALSE))
}

without_control <- function(fit) {
  fit@call$control <- NULL
  fit
}
