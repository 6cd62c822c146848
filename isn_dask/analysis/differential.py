"""Edges and nodes that differ between two groups, corrected over all that were tested."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.analysis.design import Design, compare
from isn_dask.analysis.false_discoveries import Census, pvalues
from isn_dask.analysis.fitting import Contrasts, Fit
from isn_dask.analysis.inputs import floats, rows_of, table_of
from isn_dask.analysis.moderation import Prior, add_variances, estimate
from isn_dask.analysis.ranking import Columns, Top, named_edges, top_size
from isn_dask.analysis.strengths import strength
from isn_dask.blocks.reduce import Piece, Totals, add_totals, reduce_columns
from isn_dask.errors import InputError
from isn_dask.estimation.selection import check_fits, features_of
from isn_dask.notes import counted, note, recording
from isn_dask.options import one_of, whole_number
from isn_dask.schema import FEATURE, NOTES, is_networks

SIGNIFICANCE = ("permutation", "limma")


def differential_edges(
    nets: xr.Dataset,
    labels: Any,
    *,
    groups: Any = None,
    covariates: Any = None,
    pairs: Any = None,
    top: int | None = 1000,
    significance: str = "permutation",
    permutations: int = 999,
    seed: int = 0,
) -> pd.DataFrame:
    """limma's moderated t for every edge between two groups, and the top of its table.

    The networks are visited twice: for the prior of the variances, then for the tests. Every edge
    is tested on the samples that have it. Never choose the edges, or the labels, by looking at
    their relation in these data: no correction here can know of that.

    Args:
        labels: Each sample's group, as a Series by id or an array in the networks' order.
        groups: `(case, reference)`. With two labels, the default is the later minus the earlier
            one.
        covariates: A table by sample. Numbers are slopes; text and categories are factors.
        pairs: For each sample, the id that it shares with its partner in the other group.
        top: How many edges of largest |t| to return; None is all.
        significance: Where the p-values come from:

            - `permutation`: `pvalue` compares an edge with itself under shuffled labels, and
              `adjusted` with the largest |t| of any edge, which bounds the chance of even one false
              finding. Pairs are swapped, and labels shuffled within the levels of categorical
              covariates.
            - `limma`: `pvalue` is from Student's t, and `adjusted` by Benjamini-Hochberg. Weights
              are heavy-tailed, so with a small group these give many false findings.
        permutations: How many shuffles. The smallest p-value is 1/(1 + permutations).

    Returns:
        `source`, `target`, `difference` (case − reference, given the covariates), `t`, `pvalue`,
        `adjusted`, the plain `mean_case` and `mean_reference`, and the `samples` that have the
        edge. `attrs` holds the groups, `n_tested`, the prior and the settings.

    References:
        Ritchie et al. 2015, Nucleic Acids Research 43:e47.
    """
    features_of(nets)
    model = {"groups": groups, "covariates": covariates, "pairs": pairs}
    test = _Test(top, significance, permutations, seed)
    table, attrs = test.run(table_of(nets), labels, model)
    table = named_edges(nets, table)
    table.attrs = attrs
    return table


def differential_nodes(
    view: Any,
    labels: Any,
    *,
    absolute: bool = False,
    groups: Any = None,
    covariates: Any = None,
    pairs: Any = None,
    top: int | None = None,
    significance: str = "permutation",
    permutations: int = 999,
    seed: int = 0,
) -> pd.DataFrame:
    """The test of `differential_edges` on the strength of every node that has an edge.

    `view` is networks, whose `strength` is taken with `absolute`, or any table of samples ×
    features, such as strengths or the measurements. The result has `feature` in place of `source`
    and `target`.
    """
    test = _Test(top, significance, permutations, seed)
    if is_networks(view):
        view = strength(view, absolute=absolute)
    elif absolute:
        raise InputError("`absolute` applies to networks, but this is a table of values.")
    values = table_of(view)
    if "degree" in values.coords:
        values = values.isel({FEATURE: np.flatnonzero(values["degree"].values)})
    model = {"groups": groups, "covariates": covariates, "pairs": pairs}
    table, attrs = test.run(values, labels, model)
    table = table.set_axis(values.get_index(FEATURE)[table.index]).reset_index()
    table.attrs = attrs
    return table


@dataclass(frozen=True)
class _Test:
    top: int | None
    significance: str
    permutations: int
    seed: int

    def __post_init__(self) -> None:
        one_of("significance", self.significance, SIGNIFICANCE)
        whole_number("permutations", self.permutations, least=1)
        whole_number("seed", self.seed, least=0)

    def run(
        self, values: xr.DataArray, labels: Any, model: dict[str, Any]
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The best columns by position, and what describes the whole test."""
        n_columns, kind = values.shape[1], str(values.dims[1])
        size = top_size(self.top, n_columns)
        with recording() as notes:
            comparison = compare(values, labels, **model)
            design, array = comparison.design, rows_of(values, comparison.samples)
            contrasts = self._contrasts(design)
            add = partial(_add_variances, design, n_columns)
            variances = reduce_columns(array, add, task_bytes=2**20, label="Fitting").total
            prior = estimate(variances)
            if prior is None:
                raise InputError(f"No {kind} has enough samples for a variance. Most are missing.")
            totals = reduce_columns(
                array,
                partial(_add_tests, design, prior, contrasts, size, n_columns),
                finish=_settled,
                merge=_merged,
                cost=1e-9 if contrasts is None else 1e-11 * self.permutations + 1e-9,
                task_bytes=2**20,
                label="Testing",
            ).total
            tested = int(totals["tested"])
            if not tested:
                raise InputError(f"No {kind} varies and has values in both groups.")
            if tested < n_columns:
                untested = counted(n_columns - tested, kind)
                note(f"Could not test {untested}: their missing values leave nothing to compare.")
        attrs = {
            "case": comparison.case,
            "reference": comparison.reference,
            "n_case": int(design.is_case.sum()),
            "n_reference": int((~design.is_case).sum()),
            "n_tested": tested,
            "prior_df": prior.df,
            "prior_variance": prior.variance,
            "significance": self.significance,
            **({} if contrasts is None else {"permutations": self.permutations, "seed": self.seed}),
            NOTES: notes,
        }
        return self._with_pvalues(totals, prior), attrs

    def _contrasts(self, design: Design) -> Contrasts | None:
        if self.significance != "permutation":
            return None
        what = f"Drawing {self.permutations:,} permutations"
        check_fits(what, 32 * self.permutations * len(design.contrast))
        draws = design.relabelled(self.permutations, self.seed)
        least = (1 + np.sum(abs(draws @ design.contrast) > 1 - 1e-9)) / (1 + len(draws))
        if least > 0.05:
            note(
                f"No p-value can fall below {least:.2g}: there are too few permutations, or too "
                "few ways to relabel these samples."
            )
        return Contrasts(draws, draws.astype(np.float32))

    def _with_pvalues(self, totals: Totals, prior: Prior) -> pd.DataFrame:
        table = totals["top"].table()
        t, df = table["t"].to_numpy(), table.pop("df").to_numpy()
        if self.significance == "limma":
            p = pvalues(t, prior.total_df(df))
            adjusted = totals["census"].adjusted(p, prior)
        else:
            reached = self.permutations - np.searchsorted(np.sort(totals["largest"]), abs(t))
            p = (1 + table.pop("reached").to_numpy()) / (1 + self.permutations)
            adjusted = np.maximum(p, (1 + reached) / (1 + self.permutations))
        table.insert(2, "pvalue", p)
        table.insert(3, "adjusted", adjusted)
        return table


def _add_variances(design: Design, n_columns: int, totals: Totals, piece: Piece) -> None:
    fit = Fit(design, floats(piece.values))
    add_variances(totals, fit.residual, fit.df, piece.columns, len(design.contrast), n_columns)


def _add_tests(
    design: Design,
    prior: Prior,
    contrasts: Contrasts | None,
    size: int,
    n_columns: int,
    totals: Totals,
    piece: Piece,
) -> None:
    fit = Fit(design, floats(piece.values))
    t = fit.t(prior)
    sizes, found = abs(t), {"t": t, "df": fit.df}
    totals["tested"] = totals.get("tested", 0) + np.count_nonzero(~np.isnan(t))
    if contrasts is None:
        totals.setdefault("census", Census(n_columns)).add(sizes, fit.df)
    else:
        largest, found["reached"] = fit.null(prior, contrasts)
        totals["largest"] = np.maximum(totals.get("largest", 0), largest)
    details = partial(_details, fit, found)
    totals.setdefault("top", Top(size)).offer(sizes, piece.columns, details)


def _details(fit: Fit, found: Columns, chosen: np.ndarray) -> Columns:
    means = zip(("mean_case", "mean_reference", "samples"), fit.means(chosen), strict=True)
    difference = {"difference": fit.explained[chosen] / fit.length[chosen]}
    return difference | {name: column[chosen] for name, column in found.items()} | dict(means)


def _settled(totals: Totals) -> Totals:
    if "census" in totals:
        totals["census"].settle()
    return totals


def _merged(first: Totals, second: Totals) -> Totals:
    both = add_totals(first, second)
    if "largest" in first and "largest" in second:
        both["largest"] = np.maximum(first["largest"], second["largest"])
    return both
