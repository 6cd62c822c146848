"""Tables about the patients: survival, labels and covariates."""

from isn_dask.io.clinical.reading import once_per_patient, read_clinical, read_labels

__all__ = ["once_per_patient", "read_clinical", "read_labels"]
