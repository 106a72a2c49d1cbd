# What the questions about fits of every kind share. `rows` is the data frame.
rlm <- MASS::rlm # as update() calls it
glm.nb <- MASS::glm.nb
options(try.outFile = nullfile())
emm_options(lmer.df = "satterthwaite")

tight_lmer <- function() {
  lme4::lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10), check.scaleX = "ignore", calc.derivs = FALSE)
}

# R's glm can run off to a huge deviance, and with a tight epsilon can miss an aliased column.
sound <- function(fit) {
  stopifnot(fit$deviance <= 2 * fit$null.deviance, fit$rank <= qr(model.matrix(fit), 1e-11)$rank)
  fit
}

units_of <- function(fit) rows[rownames(model.frame(fit)), "unit"]

# emmeans does not know ivreg, so it gets the same design with the coefficients of two stages.
as_lm <- function(fit) {
  plain <- eval(bquote(lm(.(formula(fit$terms$regressors)), rows, weights = .(fit$call$weights), subset = .(fit$call$subset))))
  plain$coefficients <- coef(fit)
  plain
}

# The estimates, errors and limits of a table of emmeans, which share their units.
in_units <- function(table) {
  table <- as.data.frame(table)
  error <- match("SE", names(table))
  table[c(error - 1, error, grep("CL$", names(table)))]
}

# With an infinite df as -1, small p-values are compared absolutely, which is how ptukey() is accurate.
without_units <- function(table) {
  table <- as.data.frame(table)
  table$df[is.infinite(table$df)] <- -1
  table[intersect(c("df", "p.value"), names(table))]
}

tabled <- function(result) if (is.data.frame(result)) result else summary(result)

by_estimate <- function(table) table[order(table[[match("SE", names(table)) - 1]]), ]

# Our times count in days, as R's dates do.
with_dates <- function(frame) {
  if (!is.null(frame[["day"]])) frame$day <- as.Date(frame$day)
  frame
}

fitted_rows <- function(fit) rows[names(residuals(fit)), ]

# A table of marginaleffects, in the order of its labels as text.
by_label <- function(table, columns) {
  table <- as.data.frame(table)
  labels <- lapply(table[columns], as.character)
  table[do.call(order, c(unname(labels), method = "radix")), ]
}

rank_of <- function(fit) sum(!is.na(if (inherits(fit, "merMod")) lme4::fixef(fit) else coef(fit)))

# The mean squared error of predicting each fold from a fit to the others.
held_out_error <- function(fit, folds) {
  observed <- if (inherits(fit, "glm")) fit$y else fitted(fit) + residuals(fit)
  used <- rownames(rows) %in% names(observed)
  errors <- lapply(unique(folds[used]), function(fold) {
    others <<- rows[folds != fold, ]
    trained <- update(fit, data = droplevels(others))
    held_out <- rows[used & folds == fold, ]
    if (rank_of(trained) < rank_of(fit)) stop("a fold loses rank")
    observed[rownames(held_out)] - predict(trained, held_out, type = "response", re.form = NA)
  })
  mean(unlist(errors)^2)
}

tukey_by_means <- function(means, level) {
  differences <- pairs(means, reverse = TRUE)
  table <- summary(differences, infer = TRUE, level = level)
  table[c(2, grep("CL$", names(table)))][order(table[[2]]), ]
}
