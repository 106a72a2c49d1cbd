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

# Beside dates counted from 1970, emmeans takes what an empty cell leaves undetermined for estimable.
near_origin <- function(day) if (!is.null(day)) day - as.numeric(as.Date("2021-03-01"))

# emmeans' own rank counts rounding errors.
scheffe_ranks <- function(grid) {
  table <- as.data.frame(summary(grid, adjust = "none"))
  known <- which(table$SE > 0)
  panel <- do.call(paste, c(list(character(nrow(table))), table[grid@misc$by.vars]))
  panels <- split(known, factor(panel, unique(panel))[known])
  shown <- if (is.null(grid@misc$display)) grid@linfct else grid@linfct[grid@misc$display, , drop = FALSE]
  sapply(unname(panels), function(members) {
    if (!length(members)) return(0)
    sizes <- svd(shown[members, , drop = FALSE])$d
    sum(sizes > 1e-7 * sizes[1])
  })
}

by_scheffe <- function(grid, ...) summary(grid, ..., adjust = "scheffe", scheffe.rank = scheffe_ranks(grid))

with_offset <- function(grid, offset) {
  grid@grid$.offset. <- offset
  grid
}

# For each point of a grid, the weight of the fitted rows that share its levels of these factors.
counts_of <- function(grid, fit, factors) {
  used <- fitted_rows(fit)
  weights <- if (inherits(fit, c("gls", "rlm"))) NULL else weights(fit)
  if (is.null(weights)) weights <- rep(1, nrow(used))
  cell <- function(frame) do.call(paste, c(list(rep("cell", nrow(frame))), unname(as.list(frame[factors]))))
  counts <- c(tapply(weights, cell(used), sum))[cell(grid@grid)]
  unname(ifelse(is.na(counts), 0, counts))
}

# Neither covariates nor the absorbed site.
counted_factors <- function(grid) intersect(names(grid@levels), c("a", "b", "o", "flag", "k", "d", "inner"))

with_counts <- function(grid, fit) {
  grid@grid$.wgt. <- counts_of(grid, fit, counted_factors(grid))
  grid
}

# The product of each factor's shares within its nests, so that proportional weights are the outer ones.
with_outer_counts <- function(grid, fit) {
  shares <- lapply(counted_factors(grid), function(factor) {
    nests <- grid@model.info$nesting[[factor]]
    counts_of(grid, fit, c(factor, nests)) / pmax(counts_of(grid, fit, nests), 1e-300)
  })
  grid@grid$.wgt. <- Reduce(`*`, shares)
  grid
}

# Each contrast gets the degrees of freedom of its tangent on the linear scale.
regrid_with_own_df <- function(means) {
  result <- regrid(means)
  known <- !is.na(result@bhat)
  slopes <- summary(result)$SE / summary(means, type = "link")$SE
  tangents <- (slopes * means@linfct)[known, !is.na(means@bhat), drop = FALSE]
  own_df <- function(k, dfargs) dfargs$means@dffun(drop(k %*% dfargs$tangents), dfargs$means@dfargs)
  result@dffun <- own_df
  result@dfargs <- list(means = means, tangents = tangents)
  result
}

fitted_rows <- function(fit) rows[names(residuals(fit)), ]

# A table of marginaleffects, in the order of its labels as text.
by_label <- function(table, columns) {
  table <- as.data.frame(table)
  labels <- lapply(table[columns], as.character)
  table[do.call(order, c(unname(labels), method = "radix")), ]
}

# On new rows, AER would learn the knots of a spline again.
with_learned_bases <- function(fit, data) {
  if (inherits(fit, "ivreg")) fit$terms$full <- terms(model.frame(fit$terms$full, data))
  fit
}

# Of a glm with a dummy for each site: less the covariance that the sites' effects have given the other coefficients.
without_noise_of_sites <- function(fit) {
  covariance <- vcov(fit, complete = FALSE)
  sites <- grep("Intercept|site", rownames(covariance), value = TRUE)
  information <- crossprod(model.matrix(fit)[, sites] * sqrt(fit$weights))
  covariance[sites, sites] <- covariance[sites, sites] - solve(information)
  covariance
}

rank_of <- function(fit) sum(!is.na(if (inherits(fit, "merMod")) lme4::fixef(fit) else coef(fit)))

# The mean squared error of predicting each fold from a fit to the others.
held_out_error <- function(fit, folds) {
  observed <- if (inherits(fit, "glm")) fit$y else fitted(fit) + residuals(fit)
  used <- rownames(rows) %in% names(observed)
  errors <- lapply(unique(folds[used]), function(fold) {
    others <<- rows[folds != fold, ]
    trained <- with_learned_bases(update(fit, data = droplevels(others)), droplevels(others))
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
