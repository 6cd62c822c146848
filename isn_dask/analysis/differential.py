"""Edges, nodes and gene sets whose wiring goes with groups, a trait or survival."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.analysis.design import Design, Study, study_of
from isn_dask.analysis.effects import effects, group_columns
from isn_dask.analysis.false_discoveries import ALPHA
from isn_dask.analysis.fitting import Draws
from isn_dask.analysis.gene_sets import set_scores
from isn_dask.analysis.inputs import rows_of, table_of
from isn_dask.analysis.levels import LEAST_GROUP, levelled, own_correlations
from isn_dask.analysis.ranking import named_edges, top_size
from isn_dask.analysis.scan import Scan
from isn_dask.analysis.sources import source_of
from isn_dask.analysis.strengths import strength
from isn_dask.errors import InputError
from isn_dask.estimation.selection import check_fits, features_of
from isn_dask.notes import note, recording, some
from isn_dask.options import one_of, whole_number
from isn_dask.schema import EDGE, FEATURE, NOTES, WEIGHT, is_networks

SIGNIFICANCE = ("permutation", "limma")
LEVELS = ("remove", "keep")
USUAL_TOP = 1000


def differential_edges(
    nets: xr.Dataset,
    labels: Any = None,
    *,
    trait: Any = None,
    survival: Any = None,
    groups: Any = None,
    covariates: Any = None,
    pairs: Any = None,
    levels: str = "remove",
    data: Any = None,
    top: int | Literal["auto"] | None = "auto",
    significance: str = "permutation",
    permutations: int = 999,
    seed: int = 0,
) -> pd.DataFrame:
    """The edges whose correlation differs between groups, or follows a trait or survival.

    Every edge is tested on the samples that have it, and the networks are never held. Never choose
    the edges, or the labels, by looking at their relation in these data: no correction here can
    know of that.

    Args:
        labels: Each sample's group, as a Series by id or an array in the networks' order. Two
            groups get limma's moderated t, and more get its moderated F.
        trait: In place of `labels`, a number for each sample.
        survival: In place of `labels`, a table of `time` and `event`, for Cox's score test.
        groups: The labels to compare; of two, `(case, reference)`. With two labels, the default is
            the later minus the earlier one.
        covariates: A table by sample. Numbers are slopes; text and categories are factors.
        pairs: For each sample, the id that it shares with its partner in the other group.
        levels: `remove` takes the design's effects on level and spread out of the measurements,
            and tests the LIONESS networks of what is left. `keep` tests the weights as they are,
            which also differ where only levels do.
        data: The measurements, for a full store or changed weights, which do not hold them.
        top: How many of the best edges to return. `auto` is 1,000 or all that are significant,
            whichever is more; None is all.
        significance: Where the p-values come from:

            - `permutation`: `pvalue` compares an edge with itself under shuffled outcomes, and
              `adjusted` with the best of all edges, which bounds the chance of even one false
              finding. `fdr` is the false discovery rate.
            - `limma`: `pvalue` is the textbook's, and `adjusted` by Benjamini-Hochberg. Weights
              are heavy-tailed, so with a small group these can give false findings.
        permutations: How many shuffles. The smallest p-value is 1/(1 + permutations).

    Returns:
        `source` and `target`; `difference`, `slope` or `log_hazard`; `t`, `F` or `z`; the
        p-values; each group's mean weight and own correlation; and the `samples` that have the
        edge. `attrs` holds the groups, `n_tested`, the prior and the settings.

    Examples:
        >>> import isn_dask as isn
        >>> cohort = isn.simulate.cohort(n_features=20, correlation=0.9)
        >>> tests = isn.differential_edges(isn.networks(cohort.tables["rna"]), cohort.subtypes)
        >>> tests.adjusted[0] < 0.05
        np.True_

    References:
        Ritchie et al. 2015, Nucleic Acids Research 43:e47.
    """
    features_of(nets)
    test = _Test(levels, top, significance, permutations, seed)
    with recording() as notes:
        model = {"groups": groups, "covariates": covariates, "pairs": pairs}
        study = study_of(table_of(nets), labels=labels, trait=trait, survival=survival, **model)
        tested, limit = test.networks(nets, data, study)
        table = test.run(table_of(tested), study, limit)
        if study.names and (source := source_of(nets.isel({EDGE: table.index.to_numpy()}), data)):
            values = source.values(study.samples)
            if levels == "remove":
                source, values = levelled(source, values, study.outcome)
            named = group_columns(study, "correlation")
            members = [study.outcome.groups == code for code in named.values()]
            table[list(named)] = own_correlations(source, values, members).T
    named_table = named_edges(nets, table)
    named_table.attrs = table.attrs | {"levels": levels, NOTES: notes}
    return named_table


def differential_nodes(
    view: Any,
    labels: Any = None,
    *,
    trait: Any = None,
    survival: Any = None,
    absolute: bool = False,
    gene_sets: Any = None,
    groups: Any = None,
    covariates: Any = None,
    pairs: Any = None,
    levels: str = "remove",
    data: Any = None,
    top: int | Literal["auto"] | None = None,
    significance: str = "permutation",
    permutations: int = 999,
    seed: int = 0,
) -> pd.DataFrame:
    """The test of `differential_edges` on the strength of every node that has an edge.

    The result has `feature` in place of `source` and `target`.

    Args:
        view: Networks, whose `strength` is taken with `absolute`. Or any table of samples ×
            features, which is tested as it is: `levels` and `data` apply only to networks.
        gene_sets: Test the `set_scores` of these instead.

    >>> import isn_dask as isn
    >>> cohort = isn.simulate.cohort(60, 20, n_clusters=2)
    >>> table = cohort.tables["rna"]
    >>> table["G07"] += 3 * cohort.subtypes
    >>> isn.differential_nodes(table, cohort.subtypes).feature[0]
    'G07'
    """
    test = _Test(levels, top, significance, permutations, seed)
    if absolute and (gene_sets is not None or not is_networks(view)):
        raise InputError("`absolute` applies to networks' nodes, not to sets or a table of values.")
    if data is not None and not is_networks(view):
        raise InputError("`data` (--data) applies to networks, but this is a table of values.")
    with recording() as notes:
        model = {"groups": groups, "covariates": covariates, "pairs": pairs}
        study = study_of(table_of(view), labels=labels, trait=trait, survival=survival, **model)
        view, limits = test.networks(view, data, study) if is_networks(view) else (view, None)
        if gene_sets is not None:
            view = set_scores(view, gene_sets)
        elif is_networks(view):
            nets, view = view, strength(view, absolute=absolute)
            if levels == "remove" and view.isnull().any():  # lest gaps pass for less wiring
                seen = strength(nets.assign(weight=nets[WEIGHT].notnull()))
                view = view * view["degree"] / seen.where(seen > 0)
        elif levels == "remove" and getattr(view, "name", None) in ("strength", "set_score"):
            note("These scores are tested with the effects of level in them. Pass the networks.")
        values = table_of(view)
        if "degree" in values.coords:
            values = values.isel({FEATURE: np.flatnonzero(values["degree"].values)})
            limits = None if limits is None or absolute else values["degree"].values
        table = test.run(values, study, limits)
    table = table.set_axis(values.get_index(FEATURE)[table.index]).reset_index()
    table.attrs[NOTES] = notes
    return table


@dataclass(frozen=True)
class _Test:
    levels: str
    top: int | Literal["auto"] | None
    significance: str
    permutations: int
    seed: int

    def __post_init__(self) -> None:
        one_of("levels", self.levels, LEVELS)
        one_of("significance", self.significance, SIGNIFICANCE)
        whole_number("permutations", self.permutations, least=1)
        whole_number("seed", self.seed, least=0)

    def networks(self, nets: xr.Dataset, data: Any, study: Study) -> tuple[xr.Dataset, Any]:
        """The networks to test, and `Scan.limits` for their weights."""
        if self.levels == "keep":
            return nets, None
        if (source := source_of(nets, data)) is None:
            raise InputError(
                "A test of rewiring needs the measurements, which a full store and changed or "
                "computed weights do not hold. Give their table as `data` (--data), or test the "
                'weights as they are, levels included, with `levels="keep"` (--levels keep).'
            )
        if small := [name for name, n in study.about.get("groups", {}).items() if n < LEAST_GROUP]:
            raise InputError(
                f"A group needs {LEAST_GROUP} samples to have correlations, but {some(small)} has "
                'fewer. Name the others in `groups` (--groups), or use `levels="keep"`.'
            )
        is_lioness = nets.attrs.get("method", "lioness") == "lioness"
        if not is_lioness or nets.attrs.get("background") == "reference":
            note("Rewiring is tested on LIONESS networks of the compared samples' measurements.")
        source, values = levelled(source, source.values(study.samples), study.outcome)
        measure = source.choice.measure
        limit = np.array(1) if measure and measure.is_correlation else None
        return source.networks(values, study.samples), limit

    def run(self, values: xr.DataArray, study: Study, limits: np.ndarray | None) -> pd.DataFrame:
        """The best columns by position, with what describes the whole test as attributes."""
        (_, n_columns), design, array = values.shape, study.design, rows_of(values, study.samples)
        size = top_size(USUAL_TOP if self.top == "auto" else self.top, n_columns)
        scan = Scan(design, study.outcome, n_columns, size, self._draws(design), limits)
        tests, base = scan.run(array, str(values.dims[1]), all_found=self.top == "auto")
        found = effects(array, tests.index.append(base.index), study)
        found = found.drop(columns=scan.statistic, errors="ignore")
        table = found.iloc[: len(tests), :1].join(tests).join(found.iloc[:, 1:])
        table.attrs = study.about | tests.attrs | {"significance": self.significance}
        if scan.draws is not None:
            table.attrs |= {"permutations": self.permutations, "seed": self.seed}
        others = found.iloc[len(tests) :, 0], base[scan.statistic]
        table.attrs["base"] = tuple(tuple(own.tolist()) for own in others)
        return table

    def _draws(self, design: Design) -> Draws | None:
        if self.significance != "permutation":
            return None
        what = f"Drawing {self.permutations:,} permutations"
        check_fits(what, 48 * self.permutations * design.contrasts.size)
        draws = design.relabelled(self.permutations, self.seed)
        same = ((draws @ design.contrasts.T) ** 2).sum(axis=(1, 2)) > draws.shape[1] - 1e-9
        if (least := (1 + same.sum()) / (1 + len(draws))) > ALPHA:
            note(
                f"No p-value can fall below {least:.2g}: there are too few permutations, or too "
                "few ways to relabel these samples."
            )
        return Draws(draws, draws.astype(np.float32))
