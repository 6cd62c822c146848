# Simulates a small cohort, and stores what SNFtool and lionessR find in it. In this folder, run
#   Rscript answers.R                   with both packages installed, or
#   Rscript answers.R FOLDER FOLDER     with the folders of their sources.
# The stored files came from the functions' sources, under R 4.2.2 with limma 3.54.1 and
# SummarizedExperiment 1.28.0: SNFtool 2.3.1 (github.com/cran/SNFtool at 64ade29; the files that
# it left unchanged, from earlier commits) and lionessR (github.com/mararie/lionessR at 027cc0e).
sources <- commandArgs(trailingOnly = TRUE)
if (length(sources)) {
  for (file in list.files(file.path(sources, "R"), full.names = TRUE)) source(file)
} else {
  library(SNFtool)
  library(lionessR)
}
store <- function(table, name) {
  write.table(table, paste0(name, ".tsv"), sep = "\t", quote = FALSE, col.names = NA)
}

# The groups overlap, so that the labels depend on every detail of the recipe.
set.seed(1)
group <- sample(rep(1:3, 12))
simulate <- function(name, features) {
  centres <- matrix(rnorm(3 * features, sd = 0.6), 3)
  values <- centres[group, ] + rnorm(length(group) * features)
  values <- round(sweep(values, 2, seq_len(features), "*") + 20, 1)
  dimnames(values) <- list(sprintf("s%02d", seq_along(group)), paste0(name, seq_len(features)))
  store(values, name)
  values
}
views <- list(simulate("rna", 8), simulate("mirna", 6), simulate("protein", 5))

scaled <- lapply(views, standardNormalization)
affinities <- lapply(scaled, function(x) affinityMatrix(sqrt(dist2(x, x)), K = 9, sigma = 0.5))
fused <- SNF(affinities, K = 9, t = 20)
dimnames(fused) <- dimnames(affinities[[1]]) <- rep(list(rownames(views[[1]])), 2)
store(signif(affinities[[1]], 12), "snftool_affinity")
store(signif(fused, 12), "snftool_fused")
labels <- sapply(2:5, function(k) spectralClustering(fused, k))
dimnames(labels) <- list(rownames(fused), 2:5)
store(cbind(planted = group, labels), "snftool_labels")

pairs <- combn(colnames(views[[1]]), 2, paste, collapse = "_")
weights <- function(...) SummarizedExperiment::assay(lioness(t(views[[1]]), ...))[pairs, ]
store(signif(weights(), 12), "lionessr_pearson")
store(signif(weights(function(x) cor(t(x), method = "spearman")), 12), "lionessr_spearman")
fit <- limma::eBayes(limma::lmFit(weights(), cbind(1, group == 1)))
store(limma::topTable(fit, 2, Inf, sort.by = "none")[c("logFC", "t", "P.Value")], "lionessr_limma")
