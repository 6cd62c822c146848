"""Subtypes against survival and clinical columns, which played no part in finding them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from isn_dask.analysis.clinical import clinical_associations
from isn_dask.analysis.survival import cox, durations, logrank
from isn_dask.errors import InputError
from isn_dask.io.clinical import once_per_patient
from isn_dask.io.ids import explain_mismatch
from isn_dask.notes import counted, note, some
from isn_dask.patients.joining import LEAST_SAMPLES
from isn_dask.pipeline.journal import Journal
from isn_dask.schema import NOTES, SAMPLE, text_ids

_OUTCOME = ["time", "event"]


@dataclass(eq=False)
class Known:
    """The checked tables, with one row for each of the cohort's patients that they cover."""

    survival: pd.DataFrame | None = None
    covariates: pd.DataFrame | None = None
    clinical: pd.DataFrame | None = None


def check(
    samples: pd.Index, survival: Any, clinical: Any, covariates: Any, journal: Journal
) -> Known:
    """Refuse now what would fail once the subtypes are found."""
    known = Known()
    with journal.step():
        if clinical is not None:
            clinical = _rows(clinical, "clinical", [], samples, journal)
            # Censored times need the tests of survival, and so do the columns that they came from.
            sources = {*clinical.attrs.get("survival_columns", ())} - {*_OUTCOME}
            known.clinical = once_per_patient(clinical).drop(columns=[*sources], errors="ignore")
            timed, columns = clinical.filter(_OUTCOME).dropna().shape
            if survival is None and columns == len(_OUTCOME) and timed >= LEAST_SAMPLES:
                survival = clinical
        if survival is not None:
            table = _rows(survival, "survival", _OUTCOME, samples, journal)
            if clinical is not None:
                table = table.join(clinical.drop(columns=table.columns, errors="ignore"))
            table = once_per_patient(table.assign(time=durations(table["time"])))
            # A wrong coding should stop the job now.
            logrank(pd.Series(1, table.index), table["time"], table["event"], permutations=0)
            known.survival = table[_OUTCOME].astype(float)
            is_span = survival["time"].dtype.kind == "m"
            unit = "days" if is_span else survival.attrs.get("time_unit")
            known.survival.attrs = {"time_unit": unit}
        if isinstance(covariates, pd.DataFrame | pd.Series):
            known.covariates = _rows(pd.DataFrame(covariates), "covariates", [], samples, journal)
    if covariates is not None and len(covariates):
        if known.survival is None:
            raise InputError("`covariates` (--covariates) need survival, but none was found.")
        chosen = _columns(table, covariates) if known.covariates is None else known.covariates
        known.covariates = chosen.reindex(table.index)
        _cox(pd.Series(1, table.index), known, journal)
    return known


def relate(
    labels: pd.Series, known: Known, journal: Journal, *, permutations: int, seed: int
) -> dict[str, Any]:
    """The fields of `Subtypes` about survival and the clinical table."""
    found: dict[str, Any] = {"survival": known.survival, "clinical": known.clinical}
    if (followed := known.survival) is not None:
        own, times = labels[followed.index], (followed["time"], followed["event"])
        with journal.step():
            found["logrank"] = logrank(own, *times, permutations=permutations, seed=seed)
        try:
            found["hazards"] = _cox(own, known, journal) if own.nunique() > 1 else None
        except InputError as error:
            journal.tell([f"There are no hazard ratios. {error}"])
    if known.clinical is not None and (own := labels[known.clinical.index]).nunique() > 1:
        with journal.step():
            found["associations"] = clinical_associations(own, known.clinical, seed=seed)
    return found


def _cox(labels: pd.Series, known: Any, journal: Journal) -> Any:
    times = known.survival["time"], known.survival["event"]
    with journal.step("Cox model"):  # those whom it leaves out still get a subtype
        return cox(labels, *times, covariates=known.covariates)


def _rows(table: Any, name: str, needed: list[str], samples: pd.Index, journal: Journal) -> Any:
    """The cohort's rows of a table, where the `needed` columns have values."""
    if not isinstance(table, pd.DataFrame) or not {*needed} <= {*table.columns}:
        columns = ", with the columns `time` and `event`" if needed else ""
        raise InputError(
            f"`{name}` must be a DataFrame indexed by patient{columns}, as `read_clinical` returns."
        )
    journal.keep(table.attrs.get(NOTES, ()))
    table = table.set_axis(text_ids(table.index, SAMPLE)).dropna(subset=needed)
    has = samples.isin(table.index)
    if has.sum() < LEAST_SAMPLES:
        sides = {f"the {name} table": table.index, "the cohort": samples}
        raise InputError(
            f"{'Survival' if needed else f'`{name}`'} is known for {has.sum()} of the "
            f"{len(samples):,} patients: {explain_mismatch(sides)}"
        )
    if len(lacking := samples[~has]):
        reason = "no time or no event status" if needed else "no row in its table"
        note(
            f"The {name} analysis leaves out {counted(len(lacking), 'patient')} with {reason}: "
            f"{some(lacking)}."
        )
    return table.loc[samples[has]]


def _columns(table: pd.DataFrame, names: Any) -> pd.DataFrame:
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    choices = [name for name in table if name not in _OUTCOME]
    if unknown := [name for name in names if name not in choices]:
        raise InputError(
            f"`covariates` (--covariates) names {some(unknown)}, but the clinical columns are "
            f"{some(choices, 30) or 'only those of survival'}."
        )
    return table[names]
