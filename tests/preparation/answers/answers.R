# Makes up small tables, with samples in rows, and stores what edgeR and limma make of them.
# Run `Rscript answers.R` in this folder. The stored files came from edgeR 3.40.2 and limma 3.54.1.
library(edgeR)
set.seed(1)
n <- 10
p <- 150
ids <- list(sprintf("g%03d", 1:p), sprintf("s%02d", 1:n))
store <- function(x, name) write.csv(signif(t(x), 12), paste0(name, ".csv"), quote = FALSE)
means <- outer(exp(rnorm(p, 2, 1.8)), exp(rnorm(n, 0, 0.7)))
means[1:15, 1:4] <- 12 * means[1:15, 1:4] # which totals alone would mistake for depth
counts <- matrix(rnbinom(n * p, mu = means, size = 5), p, dimnames = ids)
counts[140:150, ] <- 0
store(counts, "counts")
store(rbind(size = colSums(counts) * calcNormFactors(counts)), "tmm")

intensities <- replace(round(exp(matrix(rnorm(n * 20, 9), 20)) * means[1:20, ]), sample(n * 20, 25), NA)
dimnames(intensities) <- list(ids[[1]][1:20], ids[[2]])
batch <- c("a", "b", "c", "a", "b", "c", "a", "a", "b", "a")
intensities[20, batch == "b"] <- NA
store(intensities, "intensities")
store(normalizeMedianValues(intensities), "medians")
store(suppressWarnings(removeBatchEffect(log2(intensities + 1), batch)), "without_batches")
