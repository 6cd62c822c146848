"""Asking about columns of numbers that do not look like the samples, or features, beside them."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io.files import option
from isn_dask.io.ids import fitting
from isn_dask.notes import some

_TESTS = r"(?:adj[a-z]*.?)?[pq].?val(?:ue)?|p.?adj(?:ust|usted)?|fdr|rmse|qc.dev.*"
_WORDS = (
    rf"(?:{_TESTS}|count|read|tpm|[fr]pkm|[cr]pm|uq|unstranded|stranded.?(?:first|second)|raw|"
    r"norm(?:ali[sz]ed)?|intensity|intensities|lfq|ibaq|abundance|area|height|quantity|signal|"
    r"detection|beta|(?:un)?methylated|peptide|psm|spectra|spectral|sequence|coverage|unique|ratio|"
    r"log(?:2|10)?|fc|fold|change|z?score|stat|lfc|mean|median|average|avg|ave|expr|sum|min|max|sd|"
    r"se|sem|std(?:ev|err)?|var(?:iance)?|cv|base|num(?:ber)?|length|mass|weight|mw|m/?z|rt|charge|"
    r"retention|pi|gc|percent|probability|rank|(?:un)?shared|call|expected|estimate|scaled|rsem|"
    r"tmm|vst|rlog|npx|lod|snr|baf|lrr|expression|est|eff|site|position)s?"
)
_SHORT = r"(?:[a-z]{2}|sum|min|max|raw|sem|var|est|eff|ave)"
_CODE = rf"(?<=\d){_SHORT}(?![a-z])|{_SHORT}\d|(?<=TCGA.)"  # as in A0SD, RT4 and TCGA-GC
MEASURE = re.compile(rf"(?<![a-z])(?!{_CODE})(?:{_WORDS})+(?![a-z])", re.I)
_HAS_MEASURE = rf"(?i)(.*[^a-z])?({_WORDS})+([^a-z].*)?"
_NAMES_TOO = "(?i)beta|sem|max|pi|norm|base|raw"  # alone, these are judged by their values
_TRAITS = r"age|sex|gender|batch|plate|class|label|group|subtype|status|event|time|os([._]\w+)?"
_MANY_FEATURES = 50  # with fewer, an age or a class may well be a feature


def question(name: str, labels: pd.Index, first: np.ndarray | None, are_samples: bool) -> None:
    """Raise if some of the columns `labels`, whose `first` rows are given, seem out of place."""
    if are_samples:
        twins, odd = _by_name(labels)
        if first is not None and not (twins or odd):
            twins, odd = _twins_by_value(labels, first), _by_value(labels, first)
        if twins:
            raise InputError(
                f"{name} seems to have several measures of each sample, such as {some(twins)}. "
                f"Choose one by a pattern such as '*_tpm' in {option('columns')}, or give '*'."
            )
    else:
        pattern = f"{_TESTS}|{_TRAITS}" if len(labels) > _MANY_FEATURES else _TESTS
        odd = list(labels[fitting(labels, f"(?i){pattern}")])
    if odd and len(labels) > 1:
        whole = f"{name} seems to hold one sample or none: " * (len(odd) == len(labels))
        raise InputError(
            f"{whole or f'{name}: '}the columns {some(odd, 12)} do not look like "
            f"{'samples' if are_samples else 'features'}. Set {option('columns')} to '!{odd[0]}' "
            "and so on to drop them, or to '*' to keep all."
        )


def _by_name(labels: pd.Index) -> tuple[list[str], list[str]]:
    """Two columns that name one sample under different measures, or those named for statistics."""
    if not (worded := list(filter(MEASURE.search, labels[fitting(labels, _HAS_MEASURE)]))):
        return [], []
    measures = {text: " ".join(MEASURE.findall(text)).lower() for text in worded}
    stems = {text: re.sub(r"^[\W_]+|[\W_]+$", "", MEASURE.sub("", text)) for text in worded}
    seen: dict[object, str] = {}
    twins = {}
    for text in labels if any(stems.values()) else ():
        # The codes in a name find its twin also beside unknown words, as in "s1 reads per million".
        codes = tuple(re.findall(r"[^\W_]*\d[^\W_]*", stems.get(text, "")))
        for other in (seen.setdefault(key, text) for key in (stems.get(text, text), codes) if key):
            if measures.get(other) != measures.get(text):
                twins[text] = [other, text]
    if 20 * len(twins) > len(labels):  # a few meet by chance, in a large cohort
        return next(iter(twins.values())), []
    usual = Counter(map(measures.get, labels)).most_common(1)[0][0]
    odd = [t for t in stems if not stems[t] or measures[t] != usual]
    odd = [t for t in odd if not re.search(r"\d", stems[t])]
    return [], [] if fitting(odd, _NAMES_TOO).all() else odd


def _twins_by_value(labels: pd.Index, first: np.ndarray) -> list[str]:
    """Likewise, where each sample recurs beside a few words whose values differ in kind."""
    for pattern in (r"(?P<word>\D+)[ _.:-](?P<stem>.+)", r"(?P<stem>.+)[ _.:-](?P<word>\D+)"):
        if fitting(labels, pattern).all():
            parts = labels.str.extract(pattern)
            words, stems = (parts.groupby(key, sort=False).indices for key in ("word", "stem"))
            if len(stems) > 1 and len(words) * len(stems) == len(labels):
                usual, *others = words.values()
                if unlike := [at for at in others if _differ(first[:, at], first[:, usual])]:
                    return [labels[usual[0]], labels[unlike[0][0]]]
    return []


def _by_value(labels: pd.Index, first: np.ndarray) -> list[str]:
    """Among samples with codes, those with a word for a name and no values, or of another kind."""
    is_word = fitting(labels, r"\D{3,}")
    words = np.flatnonzero(is_word & (2 * is_word.sum() < len(labels)))
    usual = first[:, np.flatnonzero(~is_word)[:50]]
    return [
        labels[at] for at in words if np.isnan(first[:, at]).all() or _differ(first[:, at], usual)
    ]


def _differ(*sides: np.ndarray) -> bool:
    """Whether two sets of values are tenfold apart, or only one holds fractions."""
    ours, theirs = (np.abs(side[np.isfinite(side) & (side != 0)]) for side in sides)
    if min(len(ours), len(theirs)) < 8:
        return False
    is_apart = not 0.1 < np.median(ours) / np.median(theirs) < 10
    return is_apart or (ours % 1).any() != (theirs % 1).any()
