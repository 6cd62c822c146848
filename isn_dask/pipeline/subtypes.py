"""What `subtype` found, and the files that hold it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from isn_dask._version import __version__
from isn_dask.io.locations import Location
from isn_dask.io.text import write_table
from isn_dask.notes import counted
from isn_dask.pipeline.methods import CLUSTERINGS, FUSIONS
from isn_dask.pipeline.outputs import OutputFolder, json_writer, plain, records, write_square
from isn_dask.report.findings import Findings, p_text

FILES = ("subtypes.tsv", "patients.tsv", "fused.tsv", "summary.json", "report.html")


@dataclass(frozen=True, repr=False, eq=False)
class Subtypes(Findings):
    """The result of `subtype`.

    Attributes:
        labels: Each patient's subtype, numbered from 1 by falling size.
        fused: The patient × patient network. For scCAN it is that of the sampled cells, and so are
            the silhouettes, the coordinates and the views' own clusters.
        views: A row for each view: its size and settings, whether it was `fused`, and the `nmi`
            and `ari` of its own clusters with the subtypes.
        view_labels: Each view's own spectral clusters, as many as there are subtypes (up to 15).
        cluster_counts: The fused network's eigengap for each number of clusters.
        silhouettes, coordinates: Each patient's silhouette width and MDS coordinates.
        stability: The sweep over neighbours and sigma, if it was run.
        survival, logrank: The times and events that were used, and their test, if given.
        markers: The edges that set each subtype apart. They have no p-values, since the subtypes
            came from the same data.
        extreme: The patients whose networks lie far from everyone's.
        details: The clustering method's own result, if it has more than labels; or its fitted
            estimator.
        parameters: The settings, with the defaults filled in.
        notes: What was dropped, filled in or decided along the way.
        inputs: The files that the views came from, and how they were read.
        remark: A line that heads the report.
    """

    def __repr__(self) -> str:
        sizes = self.sizes.tolist()
        listed = ", ".join(f"{size:,}" for size in sizes[:10]) + (", …" if len(sizes) > 10 else "")
        lines = [f"{counted(len(sizes), 'subtype')} of {len(self.labels):,} patients: {listed}"]
        lines.append(f"Mean silhouette: {self.silhouettes.mean():.2f}")
        if self.stability is not None:
            scores = self.stability.table["ari"]
            lines.append(
                f"Stability over {len(scores)} settings: median adjusted Rand index "
                f"{scores.median():.2f}, least {scores.min():.2f}"
            )
        if self.logrank is not None:
            shuffled = self.logrank.permutation_pvalue
            lines.append(
                f"Survival: log-rank {p_text(self.logrank.pvalue)}"
                + ("" if shuffled is None else f" ({shuffled:.2g} by permutation)")
            )
        return "\n".join(lines)

    def describe(self) -> str:
        """One sentence on how the subtypes were found."""
        names = self.views.index[self.views["fused"].astype(bool)].tolist()
        views = " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)
        clustering = CLUSTERINGS[self.parameters["clustering"]["method"]]
        if len(names) > 1 and clustering.takes == "network":
            views += f", combined by {FUSIONS[self.parameters['fusion']['method']].title}"
        return f"Found by {clustering.title} of {views}."

    def patients(self) -> pd.DataFrame:
        """One row a patient: subtype, silhouette, MDS coordinates and each view's own cluster."""
        own = self.view_labels.add_prefix("cluster_in_")
        return pd.concat([self.labels, self.silhouettes, self.coordinates, own], axis=1)

    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        test, sweep = self.logrank, self.stability
        is_model = CLUSTERINGS[self.parameters["clustering"]["method"]].is_model
        content = {
            "isn_dask_version": __version__,
            "remark": self.remark,
            "n_samples": len(self.labels),
            "n_clusters": len(self.sizes),
            "sizes": self.sizes.to_dict(),
            "silhouette": self.silhouettes.mean(),
            "views": {name: row.dropna().to_dict() for name, row in self.views.iterrows()},
            "logrank": test and {**vars(test), "groups": records(test.groups.reset_index())},
            "cluster_counts": records(self.cluster_counts.reset_index()),
            "stability": sweep and records(sweep.table),
            "markers": records(self.markers),
            "extreme": records(self.extreme),
            **({"model": self.details.summary()} if is_model else {}),
            "parameters": self.parameters,
            "inputs": self.inputs,
            "notes": self.notes,
        }
        return plain(content)

    def report(self) -> str:
        """The content of `report.html`: one page that needs no other file and no network."""
        from isn_dask.report.page import render

        return render(self, self.summary(), self.describe())

    def save(self, folder: Location, *, overwrite: bool = False) -> None:
        """Write subtypes.tsv, patients.tsv, fused.tsv, summary.json and report.html in `folder`.

        Earlier files of those names are an error unless `overwrite`. No other file is touched.
        """
        OutputFolder(folder, FILES, overwrite=overwrite).write(
            {
                "subtypes.tsv": partial(write_table, self.labels),
                "patients.tsv": partial(write_table, self.patients()),
                "fused.tsv": partial(write_square, self.fused),
                "summary.json": json_writer(self.summary()),
                "report.html": lambda path: path.write_text(self.report(), encoding="utf-8"),
            }
        )
