# The R half of timing.py, which passes the task as JSON.
suppressMessages({
  library(splines); library(car); library(sandwich); library(lmtest); library(nlme)
  library(emmeans); library(estimatr); library(broom); library(fixest)
})
options(warn = -1); setFixest_notes(FALSE); setFixest_nthreads(parallel::detectCores())
task <- jsonlite::fromJSON(commandArgs(trailingOnly = TRUE))
df <- as.data.frame(nanoparquet::read_parquet(task$path))
df$g <- factor(df$g)
invisible(eval(parse(text = task$setup)))

seconds <- function(job, calls = 1) {
  start <- Sys.time()
  for (call in seq_len(calls)) job()
  as.numeric(Sys.time() - start, units = "secs") / calls
}

median_seconds <- function(job) {
  setTimeLimit(elapsed = task$most); on.exit(setTimeLimit())
  if ((first <- seconds(job)) > 8 * task$budget) return(first)
  times <- seconds(job)
  batch <- max(1, floor(0.01 / times))
  while (length(times) < 3 || sum(times) * batch < task$budget) times <- c(times, seconds(job, batch))
  median(times)
}

for (code in task$codes) {
  job <- eval(parse(text = paste("function() {", code, "}")))
  gave_up <- function(error) if (grepl("time limit", conditionMessage(error))) task$most else stop(code, ": ", error)
  cat(tryCatch(suppressMessages(median_seconds(job)), error = gave_up), "\n")
}
