"""The linear model of a two-group comparison, and the relabellings that are as likely as it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.analysis.inputs import labels_for, samples_of
from isn_dask.clustering.labels import indicators
from isn_dask.errors import InputError
from isn_dask.kernels.columns import in_fours, pair_differences
from isn_dask.notes import counted, note, some
from isn_dask.patients.joining import by_sample, shared_samples

DEPENDENT = 1e-10  # the squared length below which a unit vector lies in the span of others


@dataclass(frozen=True, eq=False)
class Design:
    """A comparison of units: samples, or with pairs the differences within them.

    Differences are divided by √2, which gives the same fit as a term for every pair.
    """

    is_case: np.ndarray  # for each row of a piece
    pairs: np.ndarray | None  # (2, units) the rows of the case and of the reference
    nuisance: np.ndarray  # (terms, units) orthonormal: the intercept and the covariates
    contrast: np.ndarray  # (units,) what the nuisance leaves of the group term, at length 1
    length: float  # that it had before
    strata: np.ndarray  # (units,) labels are exchanged only within these
    order: np.ndarray  # the units by id, so that the input's order changes no random draw

    @cached_property
    def basis(self) -> np.ndarray:
        """The nuisance, and last the contrast."""
        return np.vstack([self.nuisance, self.contrast])

    @cached_property
    def fours(self) -> np.ndarray:
        """The rows of the reference and of the case, for `group_sums`."""
        return in_fours(self.is_case.astype(np.int64))

    def units(self, values: np.ndarray) -> np.ndarray:
        """A piece with a row for each unit."""
        if self.pairs is None:
            return values
        differences = np.empty((self.pairs.shape[1], values.shape[1]))
        pair_differences(values, self.pairs[0], self.pairs[1], differences)
        return differences

    def relabelled(self, count: int, seed: int) -> np.ndarray:
        """`count` contrasts under the null hypothesis, each of length 1 and clear of the nuisance.

        Pairs are swapped at random, and samples shuffled within strata. With a continuous covariate
        it is the residual of the group term that moves (Smith's method).
        """
        rng, draws = np.random.default_rng(seed), np.tile(self.contrast, (count, 1))
        if self.pairs is not None:
            draws[:, self.order] *= rng.choice([-1.0, 1.0], draws.shape)
        else:
            for stratum in pd.unique(self.strata[self.order]):
                members = self.order[self.strata[self.order] == stratum]
                draws[:, members] = rng.permuted(draws[:, members], axis=1)
        draws -= (draws @ self.nuisance.T) @ self.nuisance
        draws[(draws * draws).sum(axis=1) < DEPENDENT] = self.contrast  # counts against a finding
        return draws / np.linalg.norm(draws, axis=1, keepdims=True)


@dataclass(frozen=True)
class Comparison:
    """Which samples are compared, as the rows of every piece, and how."""

    samples: pd.Index
    case: Any
    reference: Any
    design: Design


def compare(
    table: xr.DataArray, labels: Any, *, groups: Any, covariates: Any, pairs: Any
) -> Comparison:
    """Join the labels, covariates and pairs to the table's samples, and build their model."""
    everyone, labels = samples_of(table), labels_for(table, labels)
    case, reference = _two_groups(labels, groups)
    labels = labels[labels.isin([case, reference])]
    terms = _covariates(covariates, everyone)
    ids = {"`labels`": labels.index}
    if covariates is not None:
        ids["`covariates`"] = terms.index[terms.index.isin(labels.index)]
    if pairs is not None:
        pairs = by_sample(pairs, "pairs", everyone).dropna()
        ids["`pairs`"] = pairs.index[pairs.index.isin(labels.index)]
    is_case = (labels == case).loc[shared_samples(ids)].astype(bool)
    if pairs is not None:
        is_case = is_case.loc[_paired(is_case, pairs.loc[is_case.index])]
    if is_case.nunique() < 2:
        raise InputError(f"No samples of both {case!r} and {reference!r} are left to compare.")
    samples = is_case.index
    design = _design(is_case, terms.loc[samples], None if pairs is None else pairs.loc[samples])
    return Comparison(samples, case, reference, design)


def _two_groups(labels: pd.Series, groups: Any) -> tuple[Any, Any]:
    levels = pd.factorize(labels, sort=True)[1].tolist()
    if groups is None:
        if len(levels) != 2:
            raise InputError(
                f"A comparison needs 2 groups, but `labels` has {len(levels):,}: {some(levels)}. "
                "If there are more, name two as `groups=(case, reference)`."
            )
        note(f"Differences are {levels[1]!r} minus {levels[0]!r}; `groups` sets the order.")
        return levels[1], levels[0]
    known = {str(level): level for level in levels} | {level: level for level in levels}
    named = [known.get(group, known.get(str(group))) for group in np.ravel(groups).tolist()]
    if len(named) != 2 or None in named or named[0] == named[1]:
        raise InputError(
            f"`groups` must be two of the labels, (case, reference), but is {groups!r}. "
            f"The labels are {some(levels)}."
        )
    return named[0], named[1]


def _covariates(covariates: Any, samples: pd.Index) -> pd.DataFrame:
    """The covariates of the samples that have them all."""
    if covariates is None:
        return pd.DataFrame(index=samples)
    if isinstance(covariates, xr.DataArray):
        covariates = covariates.to_pandas()
    if isinstance(covariates, pd.Series):
        covariates = covariates.to_frame()
    if isinstance(covariates, pd.DataFrame | dict):
        columns = dict(covariates.items())
    else:
        columns = {name: own.to_numpy() for name, own in pd.DataFrame(covariates).items()}
    series = {name: by_sample(own, "covariates", samples) for name, own in columns.items()}
    return pd.DataFrame(series, None if series else samples).dropna().infer_objects()


def _paired(is_case: pd.Series, pairs: pd.Series) -> pd.Index:
    """The samples whose partner is there too."""
    members = is_case.groupby(pairs, observed=True)
    size, cases = members.transform("size"), members.transform("sum")
    crowded = (cases > 1) | (size - cases > 1)
    if crowded.any():
        raise InputError(
            f"A pair is one sample of each group, but {some(pairs[crowded].unique())} has more in "
            "one group. For larger blocks, give their ids as text in `covariates`."
        )
    if (size == 1).any():
        alone = is_case.index[size == 1]
        note(f"Left out {counted(len(alone), 'sample')} without a partner: {some(alone)}.")
    return is_case.index[size == 2]


def _design(is_case: pd.Series, covariates: pd.DataFrame, pairs: pd.Series | None) -> Design:
    terms, strata = _terms(covariates)
    group, ids, rows = is_case.to_numpy(np.float64), is_case.index, None
    if pairs is None:
        terms = [(None, np.ones((1, len(group)))), *terms]
    else:
        rows = np.lexsort((pd.factorize(pairs)[0], -group)).reshape(2, -1)
        terms = [(name, term[:, rows[0]] - term[:, rows[1]]) for name, term in terms]
        group, ids, strata = np.full(rows.shape[1], 0.5**0.5), ids[rows[0]], strata[rows[0]]
    nuisance = np.empty((0, len(group)))
    for name, term in terms:
        before = len(nuisance)
        for vector in term:
            left = _residual(vector, nuisance)
            if left.any():
                nuisance = np.vstack([nuisance, left / np.linalg.norm(left)])
        if len(nuisance) == before:
            note(f"The covariate {name!r} adds nothing to the rest of the model, and was left out.")
    contrast = _residual(group, nuisance)
    if not contrast.any():
        raise InputError(
            f"The covariates ({some(covariates.columns)}) determine the groups, so no difference "
            "can be told from their effect. Leave out the one that does."
        )
    if len(group) < len(nuisance) + 2:
        units = counted(len(group), "sample" if rows is None else "pair")
        raise InputError(
            f"With {units} and {counted(len(nuisance) + 1, 'term')}, nothing is left to estimate "
            "the variance from. Use more samples or fewer covariates."
        )
    length = float(np.linalg.norm(contrast))
    return Design(
        is_case.to_numpy(), rows, nuisance, contrast / length, length, strata, ids.argsort()
    )


def _terms(covariates: pd.DataFrame) -> tuple[list[tuple[Any, np.ndarray]], np.ndarray]:
    """Each covariate's rows of the model, and the strata that the categorical ones form."""
    terms, strata = [], np.zeros(len(covariates), np.int64)
    for name, column in covariates.items():
        codes, levels = pd.factorize(column)
        numeric = pd.api.types.is_numeric_dtype(column)
        if numeric and not np.isfinite(column.to_numpy(np.float64)).all():
            raise InputError(
                f"The covariate {name!r} has infinite values. Make them NaN or finite."
            )
        if numeric and len(levels) > 2:
            values = column.to_numpy(np.float64)
            terms.append((name, (values - values.mean())[None]))
            continue
        if len(levels) == len(column) > 2:
            raise InputError(
                f"The covariate {name!r} is text that differs for every sample ({some(levels, 3)})."
                " If it is a measurement, make it numeric; if it is an id, leave it out."
            )
        terms.append((name, indicators(codes).T))
        strata = pd.factorize(strata * len(levels) + codes)[0]
    return terms, strata


def _residual(vector: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """What the orthonormal rows of `basis` leave of `vector`; 0 if that is only rounding."""
    left = vector
    for _ in range(2):
        left = left - (basis @ left) @ basis
    return left if left @ left > DEPENDENT * (vector @ vector) else np.zeros(len(vector))
