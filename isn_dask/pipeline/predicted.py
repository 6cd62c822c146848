"""What was predicted for new patients, and the files that hold it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from isn_dask._version import __version__
from isn_dask.io.locations import Location
from isn_dask.io.text import write_table
from isn_dask.notes import counted
from isn_dask.pipeline.methods import PREDICTORS
from isn_dask.pipeline.outputs import OutputFolder, json_writer, plain

FILES = ("predictions.tsv", "predictions.json")


@dataclass(frozen=True, repr=False, eq=False)
class Predictions:
    """The result of `predict`, or of a classifier's.

    Attributes:
        table: A row for each new patient: the `subtype` and, as far as the method gives them, its
            `confidence` and a `score_` for each class; or the `outcome`. A classifier adds whether
            the patient lies `outside` the cohort.
        known: The labels or outcomes that `predict` learnt from. A classifier does not keep them.
        details: The `Classifier`, or the method's own result or fitted estimator, which covers the
            known patients too.
        views, parameters, notes, inputs: As in `Subtypes`.
    """

    table: pd.DataFrame
    known: pd.Series | None
    details: Any
    views: dict[str, dict[str, Any]]
    parameters: dict[str, Any]
    notes: list[str]
    inputs: Mapping[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        text = (
            f"Predicted the {self.labels.name} of {counted(self.labels.count(), 'new patient')} "
            f"from {self.n_known:,} known"
        )
        if self.labels.name == "outcome":
            text += f": {self.labels.min():.3g} to {self.labels.max():.3g}"
        else:
            sizes = self.labels.value_counts().head(10).items()
            text += ": " + ", ".join(f"{size:,} in {str(name)!r}" for name, size in sizes)
        if outside := self.table.filter(["outside"]).to_numpy().sum():
            text += f". That is only a guess for {counted(outside, 'patient')} outside the cohort"
        return text

    @property
    def labels(self) -> pd.Series:
        """Each new patient's subtype or outcome."""
        return self.table.iloc[:, 0]

    @property
    def n_known(self) -> int:
        """How many patients were learnt from."""
        return self.details.n_known if self.known is None else len(self.known)

    def summary(self) -> dict[str, Any]:
        """The content of `predictions.json`."""
        counts = {"n_known": self.n_known, "n_new": len(self.table)}
        rest = {name: getattr(self, name) for name in ("views", "parameters", "inputs", "notes")}
        method = PREDICTORS.get(self.parameters["prediction"]["method"])
        model = {"model": self.details.summary()} if method is None or method.is_model else {}
        return plain({"isn_dask_version": __version__, **counts, **model, **rest})

    def save(self, folder: Location, *, overwrite: bool = False) -> None:
        """Write predictions.tsv and predictions.json in `folder`, as `Subtypes.save` does."""
        writers = (partial(write_table, self.table), json_writer(self.summary()))
        OutputFolder(folder, FILES, overwrite=overwrite).write(
            dict(zip(FILES, writers, strict=True))
        )
