"""Survival by subtype: Kaplan-Meier curves, the log-rank test and hazard ratios.

`labels`, `time` and `event` are Series joined by sample id, or plain arrays in one order. An event
is 1 and a censored time 0. Samples that lack any of the three are left out and reported.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.analysis import hazards
from isn_dask.errors import InputError
from isn_dask.kernels.logrank import logrank_sums
from isn_dask.notes import counted, note, recording, some
from isn_dask.options import whole_number
from isn_dask.patients.joining import join_values

__all__ = ["Cox", "LogRank", "cox", "kaplan_meier", "logrank"]

_NORMAL_95 = 1.959963984540054
_BATCH = 2**20  # values held for a batch of permutations
_MOST_LEVELS = 200  # of the labels or a covariate, in a Cox model


@dataclass(frozen=True)
class LogRank:
    """The result of `logrank`. `groups` has each subtype's `samples`, `observed` and `expected`."""

    statistic: float
    pvalue: float
    df: int
    permutation_pvalue: float | None
    permutations: int
    groups: pd.DataFrame = field(repr=False, compare=False)


def logrank(
    labels: Any, time: Any, event: Any, *, permutations: int = 9_999, seed: int = 0
) -> LogRank:
    """Test whether survival differs between groups, as R's `survdiff` does.

    `pvalue` comes from the chi-squared distribution, and is too small when a group is small.
    `permutation_pvalue` is (1 + b)/(1 + permutations), where b shuffles of the labels gave at
    least the observed statistic; it assumes that the groups are censored alike, and is None with
    `permutations=0`. With one group or no event there is nothing to compare: df is 0 and p is 1.
    """
    from scipy.special import chdtrc

    whole_number("permutations", permutations, least=0)
    rng = np.random.default_rng(whole_number("seed", seed, least=0))
    cohort = follow_up(labels=labels, time=time, event=event)
    cohort = cohort.sort_values("time", ascending=False, kind="stable")
    codes, names = pd.factorize(cohort["labels"], sort=True)
    events = cohort["event"].to_numpy(copy=True)
    at_that_time = cohort.groupby("time")["event"].transform("sum").to_numpy()
    deaths = np.where(cohort["time"].duplicated(keep="last"), 0.0, at_that_time)
    k = len(names)

    def test(labellings: np.ndarray) -> tuple[np.ndarray, ...]:
        observed, expected = np.zeros((2, len(labellings), k))
        variance = np.zeros((len(labellings), k, k))
        logrank_sums(np.ascontiguousarray(labellings), events, deaths, observed, expected, variance)
        # The covariance is singular, and more so if a group is gone before the first event.
        spreads, axes = np.linalg.eigh(variance)
        informative = spreads > 1e-11 * spreads[:, -1:]
        along = np.einsum("sg,sga->sa", observed - expected, axes)
        statistics = (along**2 / np.where(informative, spreads, np.inf)).sum(axis=1)
        return statistics, informative.sum(axis=1), observed, expected

    statistic, df, observed, expected = (result[0] for result in test(codes[None]))
    reached, batch = 0, max(1, _BATCH // (len(codes) + k * k))
    for done in range(0, permutations, batch):
        shuffled = np.tile(codes, (min(batch, permutations - done), 1))
        rng.permuted(shuffled, axis=1, out=shuffled)
        reached += int((test(shuffled)[0] >= statistic * (1 - 1e-9) - 1e-12).sum())
    groups = pd.DataFrame(
        {"samples": np.bincount(codes), "observed": observed.astype(int), "expected": expected},
        pd.Index(names, name="subtype"),
    )
    pvalue = float(chdtrc(df, statistic)) if df else 1.0
    shuffled_p = (1 + reached) / (1 + permutations) if permutations else None
    return LogRank(float(statistic), pvalue, int(df), shuffled_p, int(permutations), groups)


def kaplan_meier(labels: Any, time: Any, event: Any) -> pd.DataFrame:
    """Each group's Kaplan-Meier curve, with one row per group and distinct time.

    The columns are `subtype`, `time`, `at_risk`, `events`, `censored`, `survival` (just after that
    time; it is 1 before the first), and `lower` and `upper`, a 95% interval from Greenwood's
    variance on the log scale, as in R's `survfit`. The interval is NaN once survival is 0.
    """
    cohort = follow_up(labels=labels, time=time, event=event)
    counts = cohort.groupby(["labels", "time"], observed=True)["event"]
    events, leaving = counts.sum().astype(int), counts.size()
    at_risk = leaving[::-1].groupby(level=0, observed=True).cumsum()[::-1]
    survival = (1 - events / at_risk).groupby(level=0, observed=True).cumprod()
    greenwood = (events / (at_risk * (at_risk - events))).where(survival > 0)
    margin = np.exp(_NORMAL_95 * np.sqrt(greenwood.groupby(level=0, observed=True).cumsum()))
    curves = {
        "at_risk": at_risk,
        "events": events,
        "censored": leaving - events,
        "survival": survival,
        "lower": survival / margin,
        "upper": (survival * margin).clip(upper=1),
    }
    return pd.DataFrame(curves).rename_axis(["subtype", "time"]).reset_index()


@dataclass(frozen=True)
class Cox:
    """The result of `cox`: the likelihood-ratio test of the labels, and the hazard ratios.

    `table` has a row for each `term` ("subtype" or a covariate) and `level` ("" for a number):
    `samples`, `events`, `hazard_ratio`, its 95% interval `lower` to `upper`, and Wald's `pvalue`.
    """

    statistic: float
    pvalue: float
    df: int
    samples: int
    events: int
    table: pd.DataFrame = field(repr=False, compare=False)
    notes: list[str] = field(repr=False, compare=False)


def cox(labels: Any, time: Any, event: Any, *, covariates: Any = None) -> Cox:
    """Hazard ratios between groups, adjusted for covariates, as R's `coxph` gives them.

    `covariates` is a DataFrame, dict or Series by sample. A number's ratio is for one unit. Labels
    and other covariates are compared with their first level that has an event, in sorted order or
    that of a Categorical; its row has the ratio 1 and no interval. A ratio with no finite estimate,
    as for a group without events, is 0 or inf, and that of a redundant covariate is NaN.

    >>> import isn_dask as isn
    >>> cohort = isn.simulate.cohort(90, 20)
    >>> time, event = cohort.survival["time"], cohort.survival["event"]
    >>> result = isn.survival.cox(cohort.subtypes, time, event)
    >>> result.df, len(result.table.loc["subtype"])
    (2, 3)
    """
    from scipy.special import chdtrc, ndtr

    is_labelled = isinstance(covariates, pd.DataFrame | pd.Series | dict)
    given = covariates if isinstance(covariates, dict) else pd.DataFrame(covariates)
    columns = {f"covariates[{k!r}]": v if is_labelled else v.to_numpy() for k, v in given.items()}
    with recording() as notes:
        cohort = follow_up(labels=labels, time=time, event=event, **columns)
        time, event = cohort["time"].to_numpy(), cohort["event"].to_numpy()
        titles = [f"{name} (covariate)" if name == "subtype" else str(name) for name in given]
        terms = [_term(a, cohort[b], event) for a, b in zip(titles, columns, strict=True)]
        terms.append(_term("subtype", cohort["labels"].astype("category"), event))
        table, x = pd.concat(rows for rows, _ in terms), np.hstack([own for _, own in terms])
        is_free = table.pop("is_free").to_numpy()
        adjusted = x.shape[1] - terms[-1][1].shape[1]
        null, alone, full = (
            hazards.fit(own, time, event) for own in (x[:, :adjusted], x[:, adjusted:], x)
        )
        df = int((~np.isnan(full.coefficients[adjusted:])).sum())
        if df < (~np.isnan(alone.coefficients)).sum():
            raise InputError(
                f"The covariates ({some(titles)}) determine a subtype, so its hazard cannot "
                "be told from theirs. Leave out the one that does."
            )
        beta, error = np.zeros(len(table)), np.full(len(table), np.nan)
        beta[is_free], error[is_free] = full.coefficients, full.errors
        names = table.index.map(lambda row: " ".join(row).strip())
        if len(lost := names[np.isnan(beta)]):
            note(f"Left {some(lost)} out of the Cox model, as adding nothing to the rest.")
        if len(endless := names[np.isinf(beta)]):
            note(
                f"No finite hazard ratio fits {some(endless)}: it has no events, or has them first."
            )
    with np.errstate(over="ignore"):
        for name, side in (("hazard_ratio", 0), ("lower", -error), ("upper", error)):
            table[name] = np.exp(beta + _NORMAL_95 * side)
    table["pvalue"] = 2 * ndtr(-abs(beta / error))
    table = table.iloc[np.roll(np.arange(len(table)), len(terms[-1][0]))]  # the subtypes first
    statistic = max(0.0, 2 * (full.risk_sets.loglik - null.risk_sets.loglik))
    pvalue = float(chdtrc(df, statistic)) if df else 1.0
    return Cox(statistic, pvalue, df, len(cohort), int(event.sum()), table, notes)


def _term(name: str, values: pd.Series, event: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """A term's rows of the table, and a column of the model for each one that `is_free`."""
    if (values := values.infer_objects()).dtype.kind in "iuf":
        x, levels = values.to_numpy(np.float64)[:, None], [""]
        if not np.isfinite(x).all():
            raise InputError(f"The covariate {name!r} has infinite values. Make them NaN.")
        rows = pd.DataFrame({"samples": [len(x)], "events": int(event.sum()), "is_free": True})
    else:
        codes, levels = pd.factorize(values, sort=True)
        if len(levels) > _MOST_LEVELS or len(levels) == len(values):
            raise InputError(
                f"{name!r} has {len(levels):,} levels among {counted(len(values), 'sample')} "
                f"({some(levels, 3)}), too many for a Cox model. If it is a measurement, give it "
                "as a covariate of numbers; if it is an id, leave it out."
            )
        events = np.bincount(codes, event).astype(int)
        is_free = np.arange(len(levels)) != (events > 0).argmax()
        x = codes[:, None] == np.flatnonzero(is_free)
        rows = pd.DataFrame({"samples": np.bincount(codes), "events": events, "is_free": is_free})
    index = pd.MultiIndex.from_product([[name], list(map(str, levels))], names=["term", "level"])
    return rows.set_axis(index), x.astype(np.float64)


def durations(time: pd.Series) -> pd.Series:
    """Times as they are, with time spans as days. Dates are refused."""
    if time.dtype.kind == "M":
        raise InputError("`time` holds dates. Subtract each patient's start of follow-up.")
    return time / pd.Timedelta(days=1) if time.dtype.kind == "m" else time


def follow_up(**columns: Any) -> pd.DataFrame:
    """A valid `time` and `event` and any other columns, for the samples that have them all."""
    cohort = join_values(**columns)
    if cohort.empty:
        raise InputError("No sample has a label, a time and an event.")
    cohort["time"] = durations(cohort["time"])
    times, events = (
        pd.to_numeric(cohort[name], errors="coerce").astype(np.float64)
        for name in ("time", "event")
    )
    for name, valid, rule in (
        ("time", times.between(0, np.inf, inclusive="left"), "a number that is not negative"),
        ("event", events.isin([0, 1]), "1 for an event or 0 for a censored time"),
    ):
        if not valid.all():
            bad = cohort.loc[~valid, name]
            raise InputError(
                f"`{name}` must be {rule}, but is {some(bad.unique(), 3)} for "
                f"{counted(len(bad), 'sample')}: {some(bad.index)}."
            )
    return cohort.assign(time=times, event=events)
