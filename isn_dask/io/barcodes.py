"""TCGA barcodes, whose fourth part says what tissue a sample is."""

import re

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io.files import option
from isn_dask.io.ids import fitting, patients
from isn_dask.notes import counted, note, some
from isn_dask.options import one_of

LENGTHS = {"patient": 12, "sample": 15}
SAMPLE_TYPES = {
    "primary": "0[1359]",
    "recurrent": "0[24]|40",
    "metastatic": "0[67]",
    "normal": r"1\d",
}
SAMPLE_TYPES |= dict.fromkeys(["tumour", "tumor"], r"0\d|40")

_PATIENT = r"TCGA[-.]\w\w[-.]\w{4}"


def cut_barcodes(ids: pd.Index, level: str, where: str) -> pd.Index:
    """Barcodes cut to the patient or the sample, with dashes; other ids as they are."""
    length = LENGTHS[one_of("barcodes", level, LENGTHS)]
    if not (fits := fitting(ids, f"{_PATIENT}([-.].*)?")).any():
        raise InputError(
            f"{where} has no TCGA barcodes; its samples are {some(ids, 3)}. Leave out "
            f"{option('barcodes')}."
        )
    return ids.where(~fits, ids.str[:length].str.replace(".", "-"))


def preferred(ids: pd.Index, groups: pd.Index, *, vials: bool) -> np.ndarray:
    """Which ids are the first choice in their group: primary tumours, other tumours, the rest.

    Ids of one type are all chosen, unless `vials` lets the rest of the barcode decide.
    """
    codes = ids.str[13:15].where(_is_type(ids, r"\d\d"), "99")
    codes = codes.where(~_is_type(ids, SAMPLE_TYPES["primary"]), " " + codes)
    ranks = pd.Series(pd.factorize(codes + ids if vials else codes, sort=True)[0])
    return (ranks == ranks.groupby(groups.to_numpy()).transform("min")).to_numpy()


def of_one_type(
    ids: pd.Index, where: str, sample_type: str | None, level: str | None, merges: bool
) -> np.ndarray:
    """Which samples to keep: those of `sample_type` and, at the patients' `level`, their first."""
    keep, is_typed = np.ones(len(ids), dtype=bool), _is_type(ids, r"\d\d")
    if sample_type is None and not (level == "patient" and is_typed.any()):
        if 0 < len(normal := ids[_is_type(ids, SAMPLE_TYPES["normal"])]) < is_typed.sum():
            note(
                f"{where}: {len(normal):,} of {len(ids):,} samples are normal tissue "
                f"({some(normal, 2)}). {option('sample_type')} 'tumour' leaves them out."
            )
        return keep
    wanted = sample_type or "tumour"
    is_code = re.fullmatch(r"\d\d", str(wanted))
    code = str(wanted) if is_code else SAMPLE_TYPES[one_of("sample_type", wanted, SAMPLE_TYPES)]
    keep = _is_type(ids, code) | (~is_typed & (sample_type is None))
    if not keep.any():
        raise InputError(
            f"{where} has no TCGA barcode of the type {wanted!r}; its samples are {some(ids, 3)}. "
            f"Choose another {option('sample_type')}."
        )
    if level == "patient":
        keep[keep] = preferred(ids[keep], patients(ids[keep]), vials=not merges)
    if not keep.all():
        note(
            f"{where}: kept {counted(keep.sum(), f'{wanted} sample')} and dropped "
            f"{some(ids[~keep])}. {option('sample_type')} chooses another type."
        )
    return keep


def _is_type(ids: pd.Index, code: str) -> np.ndarray:
    return fitting(ids, f"{_PATIENT}[-.]({code}).*")
