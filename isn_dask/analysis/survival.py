"""Survival by subtype: Kaplan-Meier curves and the log-rank test.

`labels`, `time` and `event` are Series joined by sample id, or plain arrays in one order. An event
is 1 and a censored time 0. Samples that lack any of the three are left out and reported.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.kernels.logrank import logrank_sums
from isn_dask.notes import counted, some
from isn_dask.options import whole_number
from isn_dask.patients.joining import join_values

__all__ = ["LogRank", "kaplan_meier", "logrank"]

_NORMAL_95 = 1.959963984540054
_BATCH = 2**20  # values held for a batch of permutations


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
    cohort = _cohort(labels, time, event).sort_values("time", ascending=False, kind="stable")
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
    return LogRank(
        statistic=float(statistic),
        pvalue=float(chdtrc(df, statistic)) if df else 1.0,
        df=int(df),
        permutation_pvalue=(1 + reached) / (1 + permutations) if permutations else None,
        permutations=int(permutations),
        groups=groups,
    )


def kaplan_meier(labels: Any, time: Any, event: Any) -> pd.DataFrame:
    """Each group's Kaplan-Meier curve, with one row per group and distinct time.

    The columns are `subtype`, `time`, `at_risk`, `events`, `censored`, `survival` (just after that
    time; it is 1 before the first), and `lower` and `upper`, a 95% interval from Greenwood's
    variance on the log scale, as in R's `survfit`. The interval is NaN once survival is 0.
    """
    counts = _cohort(labels, time, event).groupby(["labels", "time"], observed=True)["event"]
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


def durations(time: pd.Series) -> pd.Series:
    """Times as they are, with time spans as days. Dates are refused."""
    if time.dtype.kind == "M":
        raise InputError("`time` holds dates. Subtract each patient's start of follow-up.")
    return time / pd.Timedelta(days=1) if time.dtype.kind == "m" else time


def _cohort(labels: Any, time: Any, event: Any) -> pd.DataFrame:
    cohort = join_values(labels=labels, time=time, event=event)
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
