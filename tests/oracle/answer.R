# Answer the cases in a JSON file: Rscript answer.R cases.json frames.bin answers.json
suppressMessages({
  library(splines); library(jsonlite); library(car); library(sandwich); library(lmtest)
  library(nlme); library(emmeans); library(estimatr); library(broom)
})
options(useFancyQuotes = FALSE, width = 80, max.print = 1e8, warn = -1)
invisible(icuSetCollate(locale = "en_US"))

as_column <- function(column, values) {
  values[is.nan(values)] <- NA
  levels <- unlist(column$levels)
  switch(column$class,
    factor = factor(values, seq_along(levels), levels, ordered = column$ordered),
    character = levels[values],
    Date = .Date(values),
    POSIXct = .POSIXct(values, tz = "UTC"),
    difftime = as.difftime(values, units = column$units),
    as.vector(values, column$class)
  )
}

# The columns of all frames lie one after another in a file of doubles.
next_frame <- function(frame, doubles) {
  list2DF(lapply(frame$columns, function(column) as_column(column, readBin(doubles, "double", frame$rows))))
}

ask <- function(code, is_text) {
  tryCatch(suppressMessages({
    if (is_text) list(text = I(capture.output(print(eval(parse(text = code), globalenv())))))
    else list(values = I(sprintf("%.12g", as.numeric(t(as.matrix(eval(parse(text = code), globalenv())))))))
  }), error = function(e) list(error = conditionMessage(e)))
}

answers_for <- function(case, frame) {
  assign("df", frame, globalenv())
  made <- ask(paste0("fit <- ", case$fit, "; 0"), FALSE)
  lapply(case$probes, function(probe) if (is.null(made$error)) ask(probe$code, probe$text) else made)
}

# An answer that changes when the data move by a rounding error is noise, and is not compared.
is_steady <- function(first, second, tolerance) {
  if (is.null(first$values) || is.null(second$values)) return(identical(first, second))
  isTRUE(all.equal(as.numeric(first$values), as.numeric(second$values), tolerance = tolerance))
}

if_steady <- function(first, second, probe) if (is_steady(first, second, probe$steadiness)) first else list(noise = TRUE)

files <- commandArgs(trailingOnly = TRUE)
doubles <- file(files[2], "rb")
results <- lapply(fromJSON(files[1], simplifyVector = FALSE), function(case) {
  frame <- next_frame(case$frame, doubles)
  answers <- answers_for(case, frame)
  for (sign in case$nudges) {
    nudged <- frame
    for (name in intersect(c("y", "size", "x1"), names(frame))) nudged[[name]] <- frame[[name]] * (1 + sign * 1e-12 * (1 + sin(seq_len(nrow(frame))) * (name != "x1")))
    answers <- Map(if_steady, answers, answers_for(case, nudged), case$probes)
  }
  answers
})
write_json(list(version = R.version.string, answers = results), files[3], auto_unbox = TRUE)
