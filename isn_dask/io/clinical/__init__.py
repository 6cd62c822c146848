"""Tables about the patients: survival, labels and covariates."""

from isn_dask.io.clinical.reading import read_clinical, read_labels

__all__ = ["read_clinical", "read_labels"]
