# Makes up a small input and stores what limma finds in it. Run `Rscript answers.R` in this folder.
# The stored files came from Debian's r-bioc-limma 3.54.1.
library(limma)
set.seed(1)
n <- 16
edges <- 66
samples <- data.frame(
  sample = sprintf("s%02d", 1:n), group = rep(c("a", "b"), n / 2), pair = paste0("p", rep(1:(n / 2), each = 2)),
  age = round(rnorm(n, 60, 10)), batch = sample(c("x", "y", "z"), n, replace = TRUE)
)
noise <- function() matrix(rnorm(edges * n), edges, dimnames = list(NULL, samples$sample))
plain <- round(noise() * exp(rnorm(edges, sd = 0.6)) + outer(c(rep(3, 6), rep(0, edges - 6)), samples$group == "b"), 3)
gaps <- replace(plain, sample(length(plain), 130), NA)
gaps[10, samples$group == "a"] <- NA # no comparison, but a variance
gaps[11, ] <- c(0.5, 2, rep(NA, n - 2)) # a comparison, but no variance
gaps[12, ] <- NA
gaps[13, ] <- replace(plain[13, ], samples$batch == "x", NA) # one covariate term drops out
floored <- plain
floored[20:22, ] <- 0
floored[23:24, ] <- floored[23:24, ] / 1e4
even <- round(t(scale(t(noise()))), 3) # variances so alike that the prior has infinite df
inputs <- list(plain = plain, gaps = gaps, floored = floored, even = even)

models <- list(groups = ~group, covariates = ~ age + batch + group, pairs = ~ pair + group, both = ~ pair + age + group)
cases <- rbind(expand.grid(input = c("plain", "gaps"), model = names(models), stringsAsFactors = FALSE),
               data.frame(input = c("floored", "even"), model = "groups"))
answers <- do.call(rbind, Map(function(input, model) {
  fit <- suppressWarnings(eBayes(lmFit(inputs[[input]], model.matrix(models[[model]], samples))))
  top <- topTable(fit, "groupb", number = Inf, sort.by = "none")
  found <- data.frame(difference = top$logFC, t = top$t, pvalue = top$P.Value, adjusted = top$adj.P.Val,
                      prior_df = fit$df.prior, prior_variance = fit$s2.prior)
  cbind(input, model, signif(found, 10))
}, cases$input, cases$model))

store <- function(table, name) write.table(table, name, sep = "\t", quote = FALSE, row.names = FALSE)
store(do.call(rbind, Map(function(input, y) data.frame(input, y), names(inputs), inputs)), "weights.tsv")
store(answers, "answers.tsv")

# Three groups, a trait and survival, with and without a covariate.
library(survival)
samples$time <- sample(1:9, n, replace = TRUE) # with ties
samples$event <- rbinom(n, 1, 0.8)
samples$dose <- round(rexp(n), 2)
others <- do.call(rbind, lapply(c("plain", "gaps", "even"), function(input) do.call(rbind, lapply(c("1", "age"), function(given) {
  y <- inputs[[input]]
  limma <- function(term) {
    design <- model.matrix(reformulate(c(given, term)), samples)
    topTable(suppressWarnings(eBayes(lmFit(y, design))), grep(term, colnames(design)), number = Inf, sort.by = "none")
  }
  # limma's F is approximate where values are missing, so there it is taken from each row's own fit.
  exact_f <- function(prior) apply(y, 1, function(w) {
    if (length(unique(samples$batch[!is.na(w)])) < 3) return(NA)
    full <- lm(reformulate(c(given, "batch"), "w"), cbind(samples, w))
    left <- sum(resid(full)^2)
    explained <- sum(resid(lm(reformulate(given, "w"), cbind(samples, w)))^2) - left
    explained / 2 / ((prior$df.prior * prior$s2.prior + left) / (prior$df.prior + full$df.residual))
  })
  f <- limma("batch")
  if (input == "gaps") {
    prior <- suppressWarnings(eBayes(lmFit(y, model.matrix(reformulate(c(given, "batch")), samples))))
    f$F <- exact_f(prior)
    f$P.Value <- pf(f$F, 2, prior$df.prior + prior$df.residual, lower.tail = FALSE)
  }
  cox <- apply(y, 1, function(w) {
    if (sum(!is.na(w)) < 4) return(NA)
    own <- cbind(samples, w)[!is.na(w), ]
    start <- c(coef(coxph(reformulate(given, "Surv(time, event)"), own)), 0)
    coxph(reformulate(c(given, "w"), "Surv(time, event)"), own, init = start, iter.max = 0)$score
  })
  dose <- limma("dose")
  cbind(input, given, signif(data.frame(F = f$F, F_pvalue = f$P.Value, slope = dose$logFC, t = dose$t, t_pvalue = dose$P.Value, cox), 10))
}))))
store(samples, "samples.tsv")
store(others, "other_designs.tsv")

sets <- data.frame(set = c("planted", "small", "large"), start = c(1, 20, 25), end = c(6, 23, 60))
index <- setNames(Map(seq, sets$start, sets$end), sets$set)
store(do.call(rbind, lapply(c(0, 0.01, 0.2), function(correlation) {
  cbind(sets, correlation, cameraPR(round(plain[, "s02"], 1), index, use.ranks = TRUE, inter.gene.cor = correlation, sort = FALSE))
})), "camera.tsv")
