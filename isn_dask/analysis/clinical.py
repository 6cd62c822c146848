"""How subtypes relate to each column of a clinical table."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.analysis.survival import durations
from isn_dask.clustering.quality import contingency, table_ari
from isn_dask.notes import counted, note, some
from isn_dask.options import whole_number
from isn_dask.patients.joining import by_sample, shared_samples
from isn_dask.schema import SAMPLE, text_ids

_MOST_CODES, _MOST_LEVELS = 10, 50  # whole numbers that are categories; categories that are no ids
_DRAWS, _ENOUGH = (500, 1_500, 7_999), 100  # shuffles in turn, until this many reach the statistic
_ID = re.compile(r"(?i:(.*[\W_])?(id|barcode))|.*[a-z]I[Dd]")
_STAGE = re.compile(r"(?:stage|grade|[pc]?[tnmg])?[\s_]*(?:([0-4]|iv|i{1,3})(?:[a-d]\d?)?|x)")
_ROMAN = ("0", "i", "ii", "iii", "iv")
_COLUMNS = ["kind", "test", "samples", "statistic", "pvalue", "effect", "ari"]


@dataclass(frozen=True, eq=False)
class Associations:
    """The result of `clinical_associations`, by clinical column and with the least p first.

    `table` has the `kind` ("number", "ordered" or "category"), `test`, `samples`, `statistic`,
    `pvalue`, Benjamini and Hochberg's `adjusted`, `effect` (from 0 to 1: Cramér's V for categories,
    else the correlation ratio of ranks), and for categories the `ari`. `summaries` has a phrase for
    each subtype, and `skipped` says why other columns were not tested.
    """

    table: pd.DataFrame
    summaries: pd.DataFrame
    skipped: dict[str, str]


def clinical_associations(labels: Any, clinical: pd.DataFrame, *, seed: int = 0) -> Associations:
    """Test each column of a table by sample against the subtypes, in a way that suits its type.

    Numbers and ordered levels get the Kruskal-Wallis test, and categories the chi-squared test.
    Where counts are small, p comes from up to 9,999 shuffles. Levels are ordered in an ordered
    Categorical, or where the name or the values say "stage" or "grade"; IIA then counts as II. Up
    to 10 distinct whole numbers are categories. Ids, free text, dates, constants and survival's
    `time` and `event` are skipped.

    >>> import isn_dask as isn
    >>> subtypes = isn.simulate.cohort(90, 20).subtypes
    >>> clinical = (subtypes == 1).to_frame("smoker").assign(site="here")
    >>> found = isn.clinical_associations(subtypes, clinical)
    >>> found.summaries.loc["smoker", 1], found.skipped
    ('True 100%', {'site': 'constant'})
    """
    from scipy.special import chdtrc

    whole_number("seed", seed, least=0)
    clinical = pd.DataFrame(clinical)
    clinical = clinical.set_axis(text_ids(clinical.index, SAMPLE))
    clinical = clinical.set_axis(text_ids(clinical.columns, "clinical column"), axis=1)
    labels = by_sample(labels, "labels", clinical.index).dropna()
    ids = shared_samples({"`labels`": labels.index, "`clinical`": clinical.index})
    clinical, (groups, names) = clinical.loc[ids], pd.factorize(labels[ids], sort=True)
    rows, summaries, skipped = {}, {}, {}
    for name, column in clinical.items():
        kind, codes, levels = read_column(column)
        kind = "survival" if _is_survival(column, clinical) else kind
        if kind not in ("number", "ordered", "category"):
            skipped[name] = kind
            continue
        counts = contingency(codes[codes >= 0], groups[codes >= 0])
        counts, present = counts[:, counts.any(axis=0)], names[np.flatnonzero(counts.any(axis=0))]
        if len(present) < 2:
            skipped[name] = "known in one subtype only"
            continue
        total, is_category = int(counts.sum()), kind == "category"
        test, statistic = ("chi-squared", _chi2) if is_category else ("Kruskal-Wallis", _kruskal)
        value = float(statistic(counts))
        if _is_sparse(counts, is_category):
            test, p = f"{test}, shuffled", _shuffled_pvalue(statistic, counts, seed)
        else:
            p = chdtrc((len(present) - 1) * (len(levels) - 1 if is_category else 1), value)
        effect = (value / (total * (min(counts.shape) - 1) if is_category else total - 1)) ** 0.5
        ari = table_ari(counts) if is_category else np.nan
        rows[name] = kind, test, total, value, p, effect, ari
        summaries[name] = {s: _summary(kind, counts[:, i], levels) for i, s in enumerate(present)}
    for reason in dict.fromkeys(skipped.values()):
        if reason != "survival":  # which has tests of its own
            own = [name for name in skipped if skipped[name] == reason]
            note(f"Did not test {counted(len(own), 'clinical column')} ({reason}): {some(own)}.")
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="column"), _COLUMNS)
    table = table.sort_values(["pvalue", "effect"], ascending=[True, False])
    scaled = table["pvalue"].astype(float) * len(table) / np.arange(1, len(table) + 1)
    table.insert(5, "adjusted", scaled[::-1].cummin())
    phrases = pd.DataFrame([summaries[name] for name in table.index], table.index, list(names))
    return Associations(table, phrases.fillna(""), skipped)


def read_column(column: pd.Series) -> tuple[str, np.ndarray, pd.Index]:
    """A column's kind, each sample's level (-1 if unknown), and the levels in their order."""
    column = column.infer_objects().replace([np.inf, -np.inf], np.nan)
    column = durations(column) if column.dtype.kind == "m" else column
    codes, levels = pd.factorize(column, sort=True)
    known, name = int((codes >= 0).sum()), str(column.name)
    if len(levels) < 2:
        return "constant" if known else "empty", codes, levels
    if column.dtype.kind == "M":
        return "dates", codes, levels
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return "ordered", codes, levels
    is_number = levels.dtype.kind in "iuf"
    if is_number and (len(levels) > min(_MOST_CODES, known / 2) or (levels % 1).any()):
        return "ids" if _ID.fullmatch(name) else "number", codes, levels
    if len(levels) > min(_MOST_LEVELS, known / 2):
        return "ids or free text", codes, levels
    levels = pd.Index([f"{level:.0f}" if is_number else str(level) for level in levels])
    found = [_STAGE.fullmatch(level.strip().lower()) for level in levels]
    if all(found) and re.search("stage|grade", f"{name} {levels[0]}", re.I):
        numerals = [match[1] for match in found if match]  # None for X: not assessed
        steps = [_ROMAN.index(n) if n in _ROMAN else int(n) if n else np.nan for n in numerals]
        ranks, stages = pd.factorize(np.append(steps, np.nan)[codes], sort=True)
        if len(stages) > 1:
            is_roman = bool({*numerals} & {*_ROMAN[1:]})
            shown = [_ROMAN[int(s)].upper() if is_roman else f"{s:.0f}" for s in stages]
            return "ordered", ranks, pd.Index(shown)
    return "category", codes, levels


def _is_survival(column: pd.Series, clinical: pd.DataFrame) -> bool:
    """Whether this is `time` or `event`, or its source. Censored times need their own tests."""
    if "time" not in clinical or "event" not in clinical:
        return False
    is_event = np.array_equal(pd.factorize(column)[0], pd.factorize(clinical["event"])[0])
    return is_event or column.equals(clinical["time"])


def _chi2(counts: np.ndarray) -> np.ndarray:
    """Pearson's statistic of (..., levels, subtypes) counts."""
    expected = counts.sum(-1, keepdims=True) * counts.sum(-2, keepdims=True)
    total = counts.sum((-1, -2))
    return (total * ((counts**2 / expected).sum((-1, -2)) - 1)).clip(0)


def _kruskal(counts: np.ndarray) -> np.ndarray:
    """Kruskal and Wallis's statistic, corrected for ties, of (..., levels, subtypes) counts."""
    ties, total = counts.sum(-1), counts.sum((-1, -2))
    ranks = ties.cumsum(-1) - (ties + total[..., None]) / 2  # mean ranks, centred
    between = (np.einsum("...l,...ls->...s", ranks, counts) ** 2 / counts.sum(-2)).sum(-1)
    return (total - 1) * between / (ties * ranks**2).sum(-1)


def _is_sparse(counts: np.ndarray, is_category: bool) -> bool:
    """Whether the chi-squared distribution is in doubt: Cochran's rule, or few untied values."""
    levels, shares = counts.sum(axis=1), counts.sum(axis=0) / counts.sum()
    if not is_category:
        return bool((levels.sum() - levels.max()) * shares.min() < 5)
    expected = np.outer(levels, shares)
    return bool(expected.min() < 1 or (expected < 5).mean() > 0.2)


def _shuffled_pvalue(statistic: Callable[..., np.ndarray], counts: np.ndarray, seed: int) -> float:
    """Besag and Clifford's sequential p-value, from tables drawn with the same margins."""
    if len(counts) > _MOST_LEVELS:  # neighbouring numbers share a rank, which hardly changes them
        counts = np.add.reduceat(counts, np.arange(_MOST_LEVELS) * len(counts) // _MOST_LEVELS)
    rng, least = np.random.default_rng(seed), statistic(counts) * (1 - 1e-9) - 1e-9
    reached = np.zeros(0, bool)
    for draws in _DRAWS:
        tables = np.empty((*counts.shape, draws), np.int64)
        left = np.repeat(counts.sum(axis=0)[:, None], draws, axis=1)
        for table, size in zip(tables, counts.sum(axis=1), strict=True):
            for group in range(len(left)):
                table[group] = rng.hypergeometric(left[group], left[group + 1 :].sum(axis=0), size)
                size = size - table[group]
            left -= table
        reached = np.append(reached, statistic(np.moveaxis(tables, -1, 0)) >= least)
        if reached.sum() >= _ENOUGH:
            return _ENOUGH / (1 + np.flatnonzero(reached)[_ENOUGH - 1])
    return (1 + reached.sum()) / (1 + len(reached))


def _summary(kind: str, counts: np.ndarray, levels: pd.Index) -> str:
    """One subtype's median and quartiles, or its commonest levels."""
    if kind == "number":
        values = np.repeat(levels.to_numpy(np.float64), counts)
        quartiles = np.quantile(values, [0.5, 0.25, 0.75]).tolist()
        return "{} ({} to {})".format(
            *(f"{q:,.0f}" if abs(q) >= 100 else f"{q:.3g}" for q in quartiles)
        )
    common = np.argsort(-counts, kind="stable")
    shown = np.sort(common[:5]) if kind == "ordered" else common[:3]
    return ", ".join(f"{levels[i]} {counts[i] / counts.sum():.0%}" for i in shown if counts[i])
