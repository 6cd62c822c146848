"""What columns are tested against: groups, a trait or survival, beside any covariates.

Each becomes some rows of one linear model. Survival's row is each patient's events less those
that the covariates lead one to expect, whose product with a column is Cox's score.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.analysis import hazards
from isn_dask.analysis.inputs import labels_for, samples_of
from isn_dask.analysis.survival import follow_up
from isn_dask.clustering.labels import indicators
from isn_dask.errors import InputError
from isn_dask.kernels.columns import pair_differences
from isn_dask.notes import counted, note, some
from isn_dask.patients.joining import by_sample, shared_samples

DEPENDENT = 1e-10  # the squared length below which a unit vector lies in the span of others

Terms = list[tuple[Any, np.ndarray]]  # each covariate's name and (rows, samples)


@dataclass(frozen=True, eq=False)
class Design:
    """A linear model of units: samples, or with pairs the differences within them.

    Differences are divided by √2, which gives the same fit as a term for every pair.
    """

    nuisance: np.ndarray  # (terms, units) orthonormal: the intercept and the covariates
    contrasts: np.ndarray  # (terms, units) orthonormal: what those leave of the tested terms
    length: float  # that the first had before
    pairs: np.ndarray | None  # (2, units) the rows of the case and of the reference
    strata: np.ndarray  # (units,) outcomes are exchanged only within these
    order: np.ndarray  # the units by id, so that the input's order changes no random draw

    @cached_property
    def basis(self) -> np.ndarray:
        """The nuisance, and then the contrasts."""
        return np.vstack([self.nuisance, self.contrasts])

    @property
    def df(self) -> int:
        """What the model leaves of a column without gaps."""
        return self.basis.shape[1] - len(self.basis)

    def units(self, values: np.ndarray) -> np.ndarray:
        """A piece with a row for each unit."""
        if self.pairs is None:
            return values
        differences = np.empty((self.pairs.shape[1], values.shape[1]))
        pair_differences(values, self.pairs[0], self.pairs[1], differences)
        return differences

    def relabelled(self, count: int, seed: int) -> np.ndarray:
        """The contrasts, `count` times over, under the null hypothesis.

        Pairs are swapped at random, and samples shuffled within strata. With a continuous covariate
        it is the residuals of the tested terms that move (Smith's method).
        """
        rng, places = np.random.default_rng(seed), np.tile(np.arange(len(self.order)), (count, 1))
        if self.pairs is None:
            for stratum in pd.unique(self.strata[self.order]):
                members = self.order[self.strata[self.order] == stratum]
                places[:, members] = rng.permuted(places[:, members], axis=1)
        draws = self.contrasts[:, places].swapaxes(0, 1)
        if self.pairs is not None:
            draws[:, 0, self.order] *= rng.choice([-1.0, 1.0], places.shape)
        draws -= (draws @ self.nuisance.T) @ self.nuisance
        _, lengths, draws = np.linalg.svd(draws, full_matrices=False)
        draws[lengths[:, -1] ** 2 < DEPENDENT] = self.contrasts  # counts against a finding
        return draws


class Outcome(NamedTuple):
    """What is known of the samples that are compared. A trait has only `shape`."""

    shape: np.ndarray  # (terms, samples) what a feature's level and spread may follow
    covariates: np.ndarray  # (terms, samples), the intercept first
    groups: np.ndarray | None = None  # each sample's, from 0; of two, 1 is the case
    survival: np.ndarray | None = None  # (2, samples) time and event


@dataclass(frozen=True)
class Study:
    """Which samples are compared, as the rows of every piece, and how."""

    samples: pd.Index
    outcome: Outcome
    design: Design
    names: list[Any]  # of the groups
    about: dict[str, Any]  # for a result's attributes


def study_of(
    table: xr.DataArray, *, groups: Any = None, covariates: Any = None, pairs: Any = None, **by: Any
) -> Study:
    """Join one of `labels`, `trait` and `survival`, and the rest, to the table's samples."""
    given = [name for name, value in by.items() if value is not None]
    if len(given) != 1 or (groups is not None and given != ["labels"]):
        raise InputError("Give one of `labels` (with any `groups`), `trait` and `survival`.")
    (kind,), everyone = given, samples_of(table)
    known, names = _known(table, kind, by[kind], groups)
    terms = _covariates(covariates, everyone)
    ids = {f"`{kind}`": known.index, "`covariates`": terms.index[terms.index.isin(known.index)]}
    if pairs is not None:
        if len(names) != 2:
            raise InputError("`pairs` need two groups. Give other blocks as text in `covariates`.")
        pairs = by_sample(pairs, "pairs", everyone).dropna()
        ids["`pairs`"] = pairs.index[pairs.index.isin(known.index)]
    known = known.loc[shared_samples(ids)]
    if pairs is not None:
        known = known.loc[_paired(known == 1, pairs.loc[known.index])]
        pairs = pairs.loc[known.index]
    if absent := [name for code, name in enumerate(names) if code not in known.to_numpy()]:
        raise InputError(f"No samples of {some(absent)} are left to compare.")
    named, strata = _terms(terms.loc[known.index])
    rows = np.vstack([np.ones(len(known)), *(term for _, term in named)])
    tested, outcome = _outcome(kind, known.to_numpy(), rows)
    design = _design(tested, named, strata, known.index, pairs, "groups" if names else kind)
    return Study(known.index, outcome, design, names, _about(kind, outcome, names))


def _known(table: xr.DataArray, kind: str, given: Any, groups: Any) -> tuple[Any, list[Any]]:
    """By sample, its group's number, its trait, or its time and event; and the groups' names."""
    if kind == "survival":
        if not isinstance(given, pd.DataFrame) or not {"time", "event"} <= set(given):
            raise InputError("`survival` is a table with `time` and `event`, as `read_clinical`'s.")
        known = follow_up(time=given["time"], event=given["event"])
        return known.loc[labels_for(table, known["time"], kind).index], []
    values = labels_for(table, given, kind)
    if kind == "labels":
        names = _groups(values, groups)
        codes = pd.Series(pd.Index(names).get_indexer(values), values.index)
        return codes[codes >= 0], names
    numbers = pd.to_numeric(values, errors="coerce").astype(np.float64)
    if not (finite := np.isfinite(numbers)).all():
        raise InputError(
            f"`trait` must be finite numbers, but has {some(values[~finite].unique(), 3)}. Give "
            "groups as `labels`."
        )
    return numbers, []


def _groups(labels: pd.Series, groups: Any) -> list[Any]:
    """The names in order; of two, the reference comes first."""
    levels = pd.factorize(labels, sort=True)[1].tolist()
    if groups is None:
        if not 2 <= len(levels) <= max(2, len(labels) / 2):
            raise InputError(
                f"A comparison needs at least 2 groups, of several samples, but `labels` has "
                f"{len(levels):,}: {some(levels)}. Give a measurement as `trait` (--trait)."
            )
        if len(levels) == 2:
            note(f"Differences are {levels[1]!r} minus {levels[0]!r}; `groups` sets the order.")
        return levels
    known = {str(level): level for level in levels} | {level: level for level in levels}
    named = [known.get(group, known.get(str(group))) for group in np.ravel(groups).tolist()]
    if not 2 <= len(named) == len(set(named) - {None}):
        raise InputError(
            f"`groups` must be two of the labels, (case, reference), or more, but is {groups!r}. "
            f"The labels are {some(levels)}."
        )
    return named[::-1] if len(named) == 2 else named


def _outcome(kind: str, known: np.ndarray, covariates: np.ndarray) -> tuple[np.ndarray, Outcome]:
    """The rows that are tested, and the rest."""
    if kind == "labels":
        members = indicators(known).T
        return members[1:], Outcome(members, covariates, groups=known)
    if kind == "trait":  # a bounded curve, which lets no extreme patient decide its own fit
        ranks = pd.Series(known).rank(pct=True).to_numpy()
        shape = np.stack([known - known.mean(), (ranks - ranks.mean()) ** 2])
        return shape[:1], Outcome(shape, covariates)
    time, event = survival = np.ascontiguousarray(known.T)
    expected = hazards.fit(covariates.T, time, event).risk_sets.expected
    shape = np.stack([event, expected, time, np.log(time + (time.mean() or 1) / 100)])
    return (event - expected)[None], Outcome(shape, covariates, survival=survival)


def _about(kind: str, outcome: Outcome, names: list[Any]) -> dict[str, Any]:
    about = {"design": "groups" if names else kind, "n_samples": outcome.shape.shape[1]}
    if outcome.survival is not None:
        about["n_events"] = int(outcome.survival[1].sum())
    if outcome.groups is not None:
        sizes = np.bincount(outcome.groups).tolist()
        about["groups"] = dict(zip(names, sizes, strict=True))
        if len(names) == 2:
            about |= {"case": names[1], "reference": names[0]}
            about |= {"n_case": sizes[1], "n_reference": sizes[0]}
    return about


def _covariates(covariates: Any, samples: pd.Index) -> pd.DataFrame:
    """The covariates of the samples that have them all."""
    if covariates is None:
        return pd.DataFrame(index=samples)
    if isinstance(covariates, xr.DataArray):
        covariates = covariates.to_pandas()
    if isinstance(covariates, pd.Series):
        covariates = covariates.to_frame()
    if not isinstance(covariates, pd.DataFrame | dict):
        covariates = {name: own.to_numpy() for name, own in pd.DataFrame(covariates).items()}
    series = {name: by_sample(own, "covariates", samples) for name, own in covariates.items()}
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


def _design(
    tested: np.ndarray,
    terms: Terms,
    strata: np.ndarray,
    ids: pd.Index,
    pairs: pd.Series | None,
    what: str,
) -> Design:
    rows, nuisance = None, np.full((1, len(ids)), len(ids) ** -0.5)
    if pairs is not None:
        rows = np.lexsort((pd.factorize(pairs)[0], -tested[0])).reshape(2, -1)
        terms = [(name, term[:, rows[0]] - term[:, rows[1]]) for name, term in terms]
        tested, ids, strata = np.full((1, rows.shape[1]), 0.5**0.5), ids[rows[0]], strata[rows[0]]
        nuisance = np.empty((0, len(ids)))
    for name, term in terms:
        nuisance, before = extended(nuisance, term), len(nuisance)
        if len(nuisance) == before:
            note(f"The covariate {name!r} adds nothing to the rest of the model, and was left out.")
    contrasts = extended(nuisance, tested)[len(nuisance) :]
    if len(contrasts) < len(tested):
        raise InputError(
            f"The covariates ({some([name for name, _ in terms])}) determine the {what}, so no "
            "difference can be told from their effect. Leave out the one that does."
            if terms
            else f"The {what} is the same for every sample."
        )
    if len(ids) <= len(nuisance) + len(tested):
        units = counted(len(ids), "sample" if rows is None else "pair")
        raise InputError(
            f"With {units} and {counted(len(nuisance) + len(tested), 'term')}, nothing is left to "
            "estimate the variance from. Use more samples or fewer covariates."
        )
    return Design(nuisance, contrasts, contrasts[0] @ tested[0], rows, strata, ids.argsort())


def _terms(covariates: pd.DataFrame) -> tuple[Terms, np.ndarray]:
    """Each covariate's rows of the model, and the strata that the categorical ones form."""
    terms, strata = [], np.zeros(len(covariates), np.int64)
    for name, column in covariates.items():
        codes, levels = pd.factorize(column)
        numeric = pd.api.types.is_numeric_dtype(column)
        if numeric and not np.isfinite(column.to_numpy(np.float64)).all():
            raise InputError(f"The covariate {name!r} has infinite values. Make them NaN.")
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


def extended(basis: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Orthonormal rows, with what each vector adds to them by more than rounding."""
    for vector in vectors:
        left = vector
        for _ in range(2):
            left = left - (basis @ left) @ basis
        if left @ left > DEPENDENT * (vector @ vector):
            basis = np.vstack([basis, left / np.linalg.norm(left)])
    return basis
