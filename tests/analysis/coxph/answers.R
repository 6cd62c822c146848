# Makes up a small cohort and stores what coxph finds in it. Run `Rscript answers.R` in this folder.
# The stored files came from Debian's r-cran-survival 3.5-3.
library(survival)
set.seed(1)
n <- 80
d <- data.frame(
  subtype = sample(1:3, n, TRUE), age = round(rnorm(n, 60, 10)), stage = sample(c("I", "II", "III"), n, TRUE),
  treated = runif(n) < 0.5, row.names = sprintf("s%02d", 1:n)
)
d$time <- ceiling(6 * rexp(n, exp(0.5 * (d$subtype - 2) + 0.04 * (d$age - 60)))) # many ties
d$event <- as.integer(runif(n) < 0.7)
d$age[c(3, 40)] <- NA
d$stage[7] <- NA
d$spared <- d$event * (d$subtype != 2) # one subtype without events
write.csv(d, "cohort.csv", quote = FALSE)

models <- list(plain = c("event", "1"), adjusted = c("event", "age + stage + treated"), spared = c("spared", "age"))
answers <- do.call(rbind, Map(function(name, model) {
  terms <- function(first) as.formula(sprintf("Surv(time, %s) ~ %s%s", model[1], first, model[2]))
  fit <- function(first) suppressWarnings(coxph(terms(first), d, eps = 1e-11, iter.max = 50))
  full <- fit("factor(subtype) + ")
  statistic <- 2 * (full$loglik[2] - tail(fit("")$loglik, 1))
  found <- summary(full)
  data.frame(
    model = name, term = names(coef(full)), hazard_ratio = found$conf.int[, 1], lower = found$conf.int[, 3],
    upper = found$conf.int[, 4], pvalue = found$coefficients[, 5], statistic = statistic,
    overall = pchisq(statistic, 2, lower.tail = FALSE), samples = full$n, events = full$nevent
  )
}, names(models), models))
write.csv(answers, "answers.csv", quote = FALSE, row.names = FALSE)
