"""The built-in association measures. A new one is a new record in `MEASURES`."""

from functools import partial

from isn_dask.blocks.threads import in_threads
from isn_dask.estimation.metrics import factored, pairs
from isn_dask.estimation.metrics.record import Measure
from isn_dask.kernels import newcomers, ranks, scores

MEASURES = {
    "pearson": Measure(
        scores.pearson,
        scores.pearson_variants,
        scores.pearson_variants,
        pairs.PearsonPairs,
        statistics_bytes=44,
        pooled_bytes=104,
        cost=2e-9,
        direct=factored.pearson_lioness,
        newcomers=newcomers.pearson_factors,
    ),
    "spearman": Measure(
        ranks.scores,
        ranks.factors,
        scores.rank_variants,
        pairs.SpearmanPairs,
        statistics_bytes=44,
        pooled_bytes=192,
        cost=6e-9,
    ),
    "bicor": Measure(
        scores.biweight,
        partial(scores.biweight_variants, run=in_threads),
        scores.biweight_variants,
        pairs.Pairs,
        statistics_bytes=108,
        pooled_bytes=200,
        cost=5e-9,
    ),
    "dot": Measure(
        scores.dot,
        scores.dot_variants,
        scores.dot_variants,
        pairs.Pairs,
        statistics_bytes=28,
        pooled_bytes=72,
        cost=2e-9,
        is_correlation=False,
        direct=factored.dot_lioness,
        newcomers=newcomers.dot_factors,
    ),
}
