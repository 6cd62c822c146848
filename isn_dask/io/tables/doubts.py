"""Asking about columns of numbers that do not look like the samples, or features, beside them."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io.files import option
from isn_dask.io.ids import fitting
from isn_dask.notes import some

_TESTS = r"(?:adj[a-z]*.?)?[pq].?val(?:ue)?|p.?adj(?:ust|usted)?|fdr|rmse"
_WORDS = (
    rf"(?:{_TESTS}|count|read|tpm|[fr]pkm|[cr]pm|uq|unstranded|stranded.?(?:first|second)|raw|"
    r"norm(?:ali[sz]ed)?|intensity|intensities|lfq|ibaq|abundance|area|height|quantity|signal|"
    r"detection|beta|(?:un)?methylated|peptide|psm|spectra|spectral|sequence|coverage|unique|ratio|"
    r"log(?:2|10)?|fc|fold|change|z?score|stat|lfc|mean|median|average|avg|ave|expr|sum|min|max|sd|"
    r"se|sem|std(?:ev|err)?|var(?:iance)?|cv|base|num(?:ber)?|length|mass|weight|mw|m/?z|rt|charge|"
    r"retention|pi|gc|percent|probability|rank)s?"
)
MEASURE = re.compile(rf"(?<![a-z])(?:{_WORDS})+(?![a-z])", re.I)
_HAS_MEASURE = re.compile(rf"(.*[^a-z])?({_WORDS})+([^a-z].*)?", re.I)
_TRAITS = r"age|sex|gender|batch|plate|class|label|group|subtype|status|event|time|os([._]\w+)?"
_MANY_FEATURES = 50  # with fewer, an age or a class may well be a feature


def question(name: str, labels: pd.Index, first: np.ndarray | None, are_samples: bool) -> None:
    """Raise if some of the columns `labels`, whose `first` rows are given, seem out of place."""
    if are_samples:
        odd = _by_name(name, labels) or ([] if first is None else _by_value(labels, first))
    else:
        pattern = f"{_TESTS}|{_TRAITS}" if len(labels) > _MANY_FEATURES else _TESTS
        odd = list(labels[fitting(labels, re.compile(pattern, re.I))])
    if odd and len(labels) > 1:
        whole = f"{name} seems to hold one sample or none: " * (len(odd) == len(labels))
        raise InputError(
            f"{whole or f'{name}: '}the columns {some(odd, 12)} do not look like "
            f"{'samples' if are_samples else 'features'}. Set {option('columns')} to '!{odd[0]}' "
            "and so on to drop them, or to '*' to keep all."
        )


def _by_name(name: str, labels: pd.Index) -> list[str]:
    """The columns that are named for a statistic. Several measures of each sample are an error."""
    worded = labels[fitting(labels, _HAS_MEASURE)]
    measures = {text: " ".join(MEASURE.findall(text)).lower() for text in worded}
    stems = {text: re.sub(r"^[\W_]+|[\W_]+$", "", MEASURE.sub("", text)) for text in worded}
    if worded.empty or all(not re.search(r"[^\W_]", stem) for stem in stems.values()):
        return list(dict.fromkeys(worded))
    seen: dict[str, str] = {}
    for text in labels:
        other = seen.setdefault(stem := stems.get(text, text), text)
        if stem and measures.get(other) != measures.get(text):
            raise InputError(
                f"{name} seems to have several measures of each sample, such as {other!r} and "
                f"{text!r}. Choose one with {option('columns')}, as in "
                f"{(other if other != stem else text).replace(stem, '*', 1)!r}, or give '*' if "
                "all are samples."
            )
    usual = Counter(map(measures.get, labels)).most_common(1)[0][0]
    return [t for t in stems if measures[t] != usual and not re.search(r"\d", stems[t])]


def _by_value(labels: pd.Index, first: np.ndarray) -> list[str]:
    """Among samples with codes, those with a word for a name and values of another kind."""
    is_word = fitting(labels, re.compile(r"\D{3,}"))
    if not 0 < 2 * is_word.sum() < len(labels):
        return []
    at = np.r_[np.flatnonzero(is_word), np.flatnonzero(~is_word)[:50]]
    values, is_word = pd.DataFrame(first[:, at]).abs(), is_word[at]
    size, is_whole = values[values > 0].median(), ~(values % 1 > 0).any()
    differs = ~(size / size[~is_word].median()).between(0.1, 10)
    differs |= is_whole != is_whole[~is_word].mode()[0]
    return list(labels[at][is_word & (values.isna().all() | (differs & (len(values) >= 8)))])
