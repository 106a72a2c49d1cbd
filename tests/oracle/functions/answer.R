# Evaluate expressions on a frame. The question comes as JSON on stdin, and the answers go to stdout.
suppressMessages({library(splines); library(jsonlite)})
options(warn = -1)
Sys.setenv(TZ = "UTC")
invisible(Sys.setlocale("LC_CTYPE", "C.UTF-8"))
invisible(icuSetCollate(locale = "en_US"))

as_column <- function(column) {
  values <- unlist(lapply(column$values, function(value) if (is.null(value)) NA else value))
  if (!is.null(column$levels)) return(factor(values, unlist(column$levels), ordered = column$ordered))
  if (!is.null(column$zone)) return(as.POSIXct(values, tz = column$zone))
  if (!is.null(column$is_date)) return(as.Date(values))
  if (is.numeric(values)) as.numeric(values) else values
}

digits <- function(values) I(sprintf("%.15g", as.numeric(values)))

described <- function(value) {
  if (is.factor(value)) {
    kind <- if (is.ordered(value)) "ordered" else "factor"
    return(list(kind = kind, values = I(as.character(value)), levels = I(levels(value))))
  }
  if (is.character(value)) return(list(kind = "text", values = I(as.character(value))))
  if (is.matrix(value) && ncol(value) != 1) {
    return(list(kind = "matrix", values = digits(value), columns = ncol(value), names = I(as.character(colnames(value)))))
  }
  if (is.logical(value)) return(list(kind = "logical", values = I(as.character(value))))
  if (inherits(value, "POSIXt")) return(list(kind = "numbers", values = digits(as.numeric(value) / 86400)))
  list(kind = "numbers", values = digits(value))
}

question <- fromJSON(readLines(file("stdin")), simplifyVector = FALSE)
frame <- lapply(question$frame, as_column)
invisible(suppressMessages(eval(parse(text = question$setup), globalenv())))
answers <- lapply(question$expressions, function(code) {
  tryCatch(
    described(suppressMessages(eval(parse(text = code), frame, globalenv()))),
    error = function(e) list(kind = "error")
  )
})
cat(toJSON(list(version = R.version.string, answers = answers), auto_unbox = TRUE, na = "null"))
