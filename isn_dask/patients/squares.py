"""Patient × patient matrices: checking them, joining them by id, and whether they fit."""

import numpy as np
import xarray as xr

from isn_dask.blocks.resources import LIBRARY_BYTES, client_memory
from isn_dask.blocks.threads import in_threads
from isn_dask.errors import InputError, ResourceError
from isn_dask.kernels import squares
from isn_dask.notes import counted, note, size_text
from isn_dask.patients.joining import Roster, Views, named, shared_samples
from isn_dask.schema import SAMPLE, Table, as_square

_NOISE = 3e-7  # of the median distance


def symmetrize(values: np.ndarray) -> np.ndarray:
    """(A + Aᵀ)/2, in place."""
    in_threads(squares.symmetrize, values, entries=values.size)
    return values


def checked_square(matrix: Table, name: str) -> xr.DataArray:
    """A labelled square matrix whose entries are finite and not negative."""
    labelled = as_square(matrix)
    values, ids = labelled.values, labelled.indexes[SAMPLE]
    if values.size and not (values.min() >= 0 and values.max() < np.inf):
        bad, kind = ~np.isfinite(values), "missing or infinite value"
        advice = "Remove those samples, or use `distances`, which allows for missing measurements."
        if not bad.any():
            bad, kind = values < 0, "negative value"
            advice = "For a signed network, take absolute values first."
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(
            f"Found {counted(int(bad.sum()), kind)} in {name}, such as {values[row, column]:g} "
            f"between {ids[row]!r} and {ids[column]!r}. {advice}"
        )
    return labelled


def checked_network(matrix: Table, name: str = "the network") -> xr.DataArray:
    """`checked_square`, refusing what `distances` returned."""
    labelled = checked_square(matrix, name)
    if "squared" in labelled.attrs and not labelled.values.diagonal().any():
        raise InputError(
            f"Expected affinities in {name}, not distances. Use `affinity` first; `consensus` and "
            '`mds` also take given="distances".'
        )
    values = labelled.values
    if len(values) and not values.diagonal().any() and values[0, 1:].all():
        note(
            f"The diagonal of {name} is 0, as for distances. It was taken to hold affinities, "
            "where larger means more alike."
        )
    return labelled


def one_network(matrix: Table) -> tuple[Roster, np.ndarray]:
    """A checked network's samples, and a copy of its values in their working order."""
    labelled = checked_network(matrix)
    cohort = Roster(labelled.indexes[SAMPLE])
    return cohort, cohort.matrix(labelled)


def one_distance_matrix(matrix: Table) -> tuple[Roster, np.ndarray]:
    """As `one_network` for distances, which are made symmetric with a zero diagonal."""
    labelled = checked_square(matrix, "the distances")
    cohort = Roster(labelled.indexes[SAMPLE])
    values = cohort.matrix(labelled)
    if values.diagonal().min() > 1e-3 * values.mean():
        raise InputError(
            "Expected distances, but no sample is at distance 0 from itself. If these are "
            "affinities, they can be fused or clustered as they are."
        )
    np.fill_diagonal(values, 0)
    # Distances found from inner products leave identical samples apart by a root of the rounding
    # error, which would decide their ties by the input's order.
    noise = _NOISE ** (2 if labelled.attrs.get("squared") else 1)
    values[values < noise * np.median(values[:: 1 + len(values) // 32])] = 0
    return cohort, symmetrize(values)


def join_matrices(
    matrices: Views, *, partial: bool = False, copies_per_view: float = 0
) -> tuple[Roster, dict[str, xr.DataArray]]:
    """Checked square matrices by name, and the samples that they share.

    `copies_per_view` is how many such matrices the caller will hold for each, to refuse early.
    """
    views = {name: checked_network(view, name) for name, view in named(matrices).items()}
    ids = {name: view.indexes[SAMPLE] for name, view in views.items()}
    cohort = Roster(shared_samples(ids, partial=partial))
    check_memory(len(cohort), len(views), matrices=(1 + copies_per_view) * len(views) + 2)
    return cohort, views


def check_memory(n_samples: int, n_views: int, *, matrices: float, held: float = 0) -> None:
    """Refuse work that would hold so many patient × patient `matrices`, and `held` bytes more."""
    needed, limit = LIBRARY_BYTES + held + 8 * n_samples**2 * matrices, client_memory()
    if needed > limit:
        raise ResourceError(
            f"Comparing {n_samples:,} samples in {counted(n_views, 'view')} this way needs about "
            f"{size_text(needed)}, but the limit is {size_text(limit)} (the machine's, or "
            "--memory). Raise it, use a part of the cohort and predict the rest, or use the "
            "default `subtype` on values, which needs least."
        )


def unfused(cohort: Roster, view: xr.DataArray) -> xr.DataArray:
    """What every fusion method returns for a single view: that view."""
    note("There is only one view, so nothing was fused.")
    return cohort.square(cohort.matrix(view), method="none")
