# R's answers where docs/differences.md says that we differ on purpose. Asking for what we promise, and not for R's
# default, keeps the numbers of such cases under comparison.

# A time counts in days.
in_days <- function(df) {
  df$stamp <- as.numeric(df$stamp) / 86400
  df
}

# Influence measures stay on their own rows.
omitting <- function(fit) {
  if (!is.null(fit$na.action)) class(fit$na.action) <- "omit"
  fit
}

# The rows of positive weight and the columns that are not aliased.
parts_of <- function(fit) {
  frame <- model.frame(fit)
  w <- if (is.null(fit$weights)) rep(1, nrow(frame)) else fit$weights
  offset <- if (is.null(fit$offset)) 0 else fit$offset
  used <- w > 0
  list(
    X = model.matrix(fit)[used, !is.na(fit$coefficients), drop = FALSE], y = (model.response(frame) - offset)[used],
    w = w[used], e = (fit$residuals * sqrt(w))[used], fitted = fit$fitted.values[used], rows = rownames(frame)[used]
  )
}

# Zero weights are absent from sandwiches.
bare <- function(fit) lm(y ~ 0 + X, parts_of(fit), weights = w)
clusters <- function(fit, names) df[parts_of(fit)$rows, names, drop = FALSE]

# Tests of residuals see weighted residuals.
whitened <- function(fit) {
  parts <- parts_of(fit)
  lm(y ~ 0 + X, list(y = parts$y * sqrt(parts$w), X = parts$X * sqrt(parts$w)))
}

# R knows a leverage of 1 only if rounding leaves it within ten units of the last place.
is_one <- function(leverage) leverage > 1 - 1e-12
at_leverage_one <- function(values, fit, value) {
  values <- as.matrix(values)
  values[which(is_one(hatvalues(fit))), ] <- value
  values
}
outlier_test <- function(fit, ...) outlierTest(structure(omitting(fit), class = c("exact", class(fit))), ...)
rstudent.exact <- function(model, ...) drop(at_leverage_one(NextMethod(), model, NaN))

# The cut-offs of influence.measures count every row, where R's leave out those of leverage 0.
is_influential <- function(fit) {
  measures <- influence.measures(fit)
  if (all(hatvalues(omitting(fit)) > 0)) return(apply(measures$is.inf, 1, any, na.rm = TRUE))
  k <- fit$rank
  df <- fit$df.residual
  stopifnot(df > 0)
  sizes <- abs(measures$infmat)
  sizes[, "cov.r"] <- abs(1 - sizes[, "cov.r"])
  cutoffs <- c(rep(1, k), 3 * sqrt(k / df), 3 * k / df, qf(0.5, k, df), 3 * k / nobs(fit))
  apply(sweep(sizes, 2, cutoffs, `>`), 1, any, na.rm = TRUE)
}

# Where each residual is printed, those that are only rounding error print as 0.
summary_of <- function(fit, ...) {
  result <- summary(fit, ...)
  sizes <- abs(result$residuals)
  if (fit$df.residual <= 5) result$residuals[sizes < 1e-11 * max(sizes)] <- 0
  result
}

# The error of lmtest's exact p-value falls slowly with its iterations if there are few degrees of freedom.
durbin_watson <- function(fit, side) {
  dwtest(whitened(fit), alternative = side, iterations = if (fit$df.residual < 5) 20000 else 500)
}

# A row with leverage 1 adds nothing to HC2, HC3 and HC4.
hc <- function(fit, type) {
  fit <- bare(fit)
  h <- hatvalues(fit)
  if (!any(is_one(h)) || type %in% c("HC0", "HC1")) return(vcovHC(fit, type))
  power <- switch(type, HC2 = 1, HC3 = 2, HC4 = pmin(4, h / mean(h)))
  vcovHC(fit, omega = ifelse(is_one(h), 0, (fit$weights * fit$residuals)^2 / (1 - h)^power))
}

# In units of the classical errors, so that the entries of small coefficients count as much as those of large ones.
relative <- function(covariance, fit) {
  errors <- sqrt(diag(vcov(fit, complete = FALSE)))
  covariance / outer(errors, errors)
}

# CR2's errors and degrees of freedom from their definition, or NULL if no cluster's block of I - H is nearly singular.
# Where one is, estimatr can take a rounding error for an eigenvalue, and its degrees of freedom lose digits.
singular_cr2 <- function(X, y, w, firm) {
  estimator <- qr.coef(qr(X * sqrt(w), tol = 1e-12), diag(sqrt(w)))
  Q <- qr.Q(qr(X * sqrt(w), tol = 1e-12))
  residual_maker <- diag(length(y)) - tcrossprod(Q / sqrt(w), Q * sqrt(w))
  blocks <- lapply(split(seq_along(y), firm), function(rows) c(list(rows = rows), svd(residual_maker[rows, , drop = FALSE])))
  if (min(unlist(lapply(blocks, `[[`, "d"))) > 0.02) return(NULL)
  maps <- lapply(blocks, function(block) with(block, estimator[, rows, drop = FALSE] %*% u %*% (t(v) * (d > 1e-6))))
  residuals <- residual_maker %*% y
  degrees <- sapply(seq_len(ncol(X)), function(column) {
    form <- crossprod(sapply(maps, function(map) map[column, ]))
    sum(diag(form))^2 / sum(form^2)
  })
  list(std.error = sqrt(Reduce(`+`, lapply(maps, function(map) drop(map %*% residuals)^2))), df = degrees)
}

# Scores that cancel within every cluster give NaN, and not an error of rounding noise.
cr2 <- function(fit) {
  parts <- c(parts_of(fit), clusters(fit, "firm"))
  parts$X <- scale(parts$X, center = FALSE)
  robust <- if (nobs(fit) <= 300) with(parts, singular_cr2(X, y, w, firm))
  if (is.null(robust)) {
    robust <- with(parts, lm_robust(y ~ 0 + X, clusters = firm, weights = if (!is.null(fit$weights)) w))
  }
  errors <- robust$std.error / attr(parts$X, "scaled:scale")
  errors[!(errors > 1e-7 * sqrt(diag(vcov(fit, complete = FALSE)))) | fit$df.residual == 0] <- NA
  statistics <- coef(fit, complete = FALSE) / errors
  cbind(statistics, 2 * pt(-abs(statistics), robust$df))
}

# Type II tests give the sums of squares of refitting, where car loses rank or digits: in an aliased or ill-conditioned fit.
type_two <- function(fit) {
  table <- Anova(fit)
  if (length(labels(terms(fit))) == 0) return(table)
  parts <- parts_of(fit)
  X <- model.matrix(fit)
  has <- attr(terms(fit), "factors") > 0
  score <- function(left_out) {
    smaller <- lm.wfit(X[parts$rows, !attr(X, "assign") %in% left_out, drop = FALSE], parts$y, parts$w)
    c(sum(parts$w * smaller$residuals^2), -smaller$rank)
  }
  changes <- vapply(seq_len(ncol(has)), function(term) {
    containing <- which(colSums(has[has[, term], , drop = FALSE]) == sum(has[, term]))
    score(containing) - score(setdiff(containing, term))
  }, numeric(2))
  degrees <- changes[2, ]
  sums <- ifelse(degrees == 0, NA, changes[1, ])
  loses_digits <- kappa(parts$X) > 1e8 && any(abs(head(table$`Sum Sq`, -1) / sums - 1) > 1e-6, na.rm = TRUE)
  if (!anyNA(fit$coefficients) && all(head(table$Df, -1) == degrees) && !loses_digits) return(table)
  f <- sums / degrees / sigma(fit)^2
  table["Residuals", c("Sum Sq", "Df")] <- c(deviance(fit), fit$df.residual)
  table[seq_along(sums), ] <- cbind(sums, degrees, f, pf(f, degrees, fit$df.residual, lower.tail = FALSE))
  table
}

# Type III tests always use contrasts that sum to zero.
summing_to_zero <- function(fit) {
  if (length(fit$contrasts) == 0) return(fit)
  do.call(update, list(fit, contrasts = lapply(fit$contrasts, function(old) "contr.sum")), envir = globalenv())
}

# The rows that the fit left out may have levels that it never saw, or be beyond what an aliased fit can determine.
new_rows <- function(fit) df[rev(parts_of(fit)$rows), ]

# The hypothesis that the last coefficients that are not aliased are zero.
restricted <- function(fit, count, ...) linearHypothesis(fit, tail(diag(fit$rank), count), singular.ok = TRUE, ...)

is_plain <- function(fit) is.null(fit$weights) && is.null(fit$offset) && !anyNA(fit$coefficients)

with_whitened <- function(fit) {
  parts <- lapply(parts_of(fit), unname)
  c(parts, list(whitened = parts$X * sqrt(parts$w)))
}

breusch_pagan <- function(fit, studentize) {
  if (is_plain(fit)) return(bptest(fit, studentize = studentize))
  bptest(e ~ 0 + whitened, ~ 0 + X, studentize = studentize, data = with_whitened(fit))
}

score_test <- function(fit) {
  if (is_plain(fit) && nobs(fit) == nrow(df)) {
    test <- ncvTest(fit)
    return(list(statistic = test$ChiSquare, p.value = test$p))
  }
  bptest(e ~ 0 + whitened, ~ fitted, studentize = FALSE, data = with_whitened(fit))
}

# Powers of centred fitted values span the same columns as resettest's, which rounding can make collinear.
ramsey <- function(fit, powers) {
  parts <- parts_of(fit)
  spans_constant <- max(abs(lm.fit(parts$X, parts$w * 0 + 1)$residuals)) < 1e-9
  if (attr(terms(fit), "intercept") || spans_constant && is.null(fit$offset)) parts$fitted <- parts$fitted - mean(parts$fitted)
  test <- anova(bare(fit), lm(y ~ 0 + X + outer(fitted, powers, `^`), parts, weights = w))
  stopifnot(test$Df[2] > 0, test$Res.Df[2] > 0)
  list(statistic = test$F[2], p.value = test$`Pr(>F)`[2])
}

box_cox <- function(fit, powers) {
  stopifnot(is.null(fit$offset), fit$df.residual > 0)
  if (is.null(fit$weights)) return(MASS::boxcox(update(fit, y = TRUE), powers, plotit = FALSE)$y)
  parts <- parts_of(fit)
  stopifnot(parts$y > 0)
  scaled <- parts$y / exp(mean(log(parts$y)))
  sapply(powers, function(power) logLik(lm(bcPower(scaled, power) ~ 0 + X, parts, weights = w)))
}

# In the order of the coefficients, which R leaves where there are more columns than rows.
# An entry is 0 if its part in the column is only rounding, where R goes by the entry's size in any units.
aliases <- function(fit) {
  aliased <- names(which(is.na(fit$coefficients)))
  if (length(aliased) == 0) return(NULL)
  entries <- t(unclass(alias(fit)$Complete)[aliased, , drop = FALSE])
  parts <- with_whitened(fit)
  columns <- model.matrix(fit)[parts$rows, aliased, drop = FALSE] * sqrt(parts$w)
  regressed <- qr.coef(qr(parts$whitened, tol = 1e-12), columns)
  shares <- abs(regressed) * sqrt(colSums(parts$whitened^2))
  is_rounding <- sweep(shares, 2, 1e-9 * apply(shares, 2, max), `<=`)
  ifelse(is_rounding, 0, ifelse(entries == 0, regressed, entries))
}

# Without the rows of weight zero, for which broom fills in a sigma of 0.
augmented <- function(fit, column) {
  fit <- as_lm(omitting(fit))
  values <- augment(fit)[[column]][rownames(model.frame(fit)) %in% parts_of(fit)$rows]
  if (column %in% c(".cooksd", ".std.resid")) at_leverage_one(values, fit, NaN) else values
}

as_lm <- function(fit) structure(fit, class = "lm")

# What a call prints, as a value that prints the same.
as_printed <- function(call) structure(capture.output(call), class = "printed")
print.printed <- function(x, ...) writeLines(x)
