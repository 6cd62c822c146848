"""What `subtype` found, and the files that hold it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import pandas as pd

from isn_dask._version import __version__
from isn_dask.io.locations import Location
from isn_dask.io.text import write_table
from isn_dask.notes import counted
from isn_dask.pipeline.classifying import Classifier
from isn_dask.pipeline.methods import CLUSTERINGS, FUSIONS
from isn_dask.pipeline.outputs import (
    OutputFolder,
    json_writer,
    plain,
    records,
    write_links,
    write_square,
)
from isn_dask.report.findings import Findings, p_text, rough_p_text

# Named after the report, so that they do not meet a user's own markers.tsv or clinical.tsv.
_TABLES = [f"report_{name}.tsv" for name in ("markers", "edges", "pathways", "clinical", "hazards")]
FILES = (
    *("subtypes.tsv", "patients.tsv", "partitions.tsv", "fused.tsv", "neighbors.tsv"),
    *("summary.json", "report.html", *_TABLES),
)


@dataclass(frozen=True, repr=False, eq=False)
class Subtypes(Findings):
    """The result of `subtype`.

    Attributes:
        labels: Each patient's subtype, numbered from 1 by falling size.
        pvalue: Of the test against a single cloud, which only the default method makes. At 0.05 or
            more, everyone is in subtype 1 unless a number was asked for.
        partitions: Patient × k: the labels for each number of clusters that was tried.
        graph: The default method's fused neighbour graph, as a SciPy matrix in the labels' order.
        fused: The patient × patient network; the default method's is lazy past 5,000 patients.
            For scCAN it is that of the sampled cells, and so are the silhouettes, the coordinates
            and the views' own clusters.
        views: A row for each view: its size and settings, whether it was `fused`, and the `nmi`
            and `ari` of its own clusters with the subtypes. The default method adds its `scale`,
            its own `pvalue`, its `weight` in the result, and the `edge_share` of that.
        view_labels: Each view's own spectral clusters, as many as there are subtypes (up to 15).
        cluster_counts: The fused network's eigengap for each number of clusters, and the share of
            the resamples in which that number was `chosen`.
        silhouettes, coordinates: Each patient's silhouette width, and two principal components or,
            for a named `fusion`, MDS coordinates.
        stability: The resamples' `table`, and the stability of the `subtypes` and `patients`; or
            for a named `fusion`, the sweep over neighbours and sigma. None if it was not run.
        survival, logrank: The times and events that were used, and their test, if given.
        hazards: The `survival.Cox` model of the subtypes and any covariates.
        clinical, associations: The clinical rows that were used, and their `clinical_associations`.
        markers: The edges that set each subtype apart, as from `marker_edges`. Like the next two,
            it starts with the view that carried most, and has no p-values, since the subtypes came
            from the same data.
        marker_features: The highest and lowest features of each subtype, on the additive scale. An
            `effect` is `weak` if random groups would show one as large.
        pathways: The same for all gene sets, `of` their members' "levels" and of their "edges".
        marker_values: Patient × (view, marker): the values and weights, for `plot.markers`.
        extreme: The patients whose networks lie far from everyone's.
        details: The clustering method's own result, if it has more than labels; or its fitted
            estimator.
        parameters: The settings, with the defaults filled in.
        notes: What was dropped, filled in or decided along the way.
        inputs: The files that the views came from, and how they were read.
        remark: A line that heads the report.
    """

    _train: Callable[[], Classifier] = field(kw_only=True)

    def __repr__(self) -> str:
        sizes = self.sizes.tolist()
        listed = ", ".join(f"{size:,}" for size in sizes[:10]) + (", …" if len(sizes) > 10 else "")
        lines = [f"{counted(len(sizes), 'subtype')} of {len(self.labels):,} patients: {listed}"]
        if self.pvalue is not None:
            verdict = "Cannot be told from" if self.is_one_cloud else "Unlike"
            lines.append(f"{verdict} a single cloud: {rough_p_text(self.pvalue)}")
        if len(sizes) > 1:
            lines.append(f"Mean silhouette: {self.silhouettes.mean():.2f}")
        if self.stability is not None:
            scores = self.stability.table["ari"]
            lines.append(
                f"Stability over {len(scores)} {'resamples' if self.resampling else 'settings'}: "
                f"median adjusted Rand index {scores.median():.2f}, least {scores.min():.2f}"
            )
        if self.logrank is not None and len(sizes) > 1:
            shuffled = self.logrank.permutation_pvalue
            lines.append(
                f"Survival: log-rank {p_text(self.logrank.pvalue)}"
                + ("" if shuffled is None else f" ({shuffled:.2g} by permutation)")
            )
        return "\n".join([*lines, *(f"Warning: {text}" for text in self.warnings)])

    @cached_property
    def classifier(self) -> Classifier:
        """A frozen model that labels new patients. It is trained on the views at its first use.

        From then on, the summary and the report give its accuracy.
        """
        return self._train()

    def describe(self) -> str:
        """One sentence on how the subtypes were found."""
        names = self.views.index[self.views["fused"].astype(bool)].tolist()
        views = " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)
        clustering = CLUSTERINGS[self.parameters["clustering"]["method"]]
        if self.graph is not None:
            return f"Found by spectral clustering of the patients' neighbours in {views}."
        if len(names) > 1 and clustering.takes == "network":
            views += f", combined by {FUSIONS[self.parameters['fusion']['method']].title}"
        return f"Found by {clustering.title} of {views}."

    def patients(self) -> pd.DataFrame:
        """One row a patient: subtype, its support, coordinates and each view's own cluster."""
        own = self.view_labels.add_prefix("cluster_in_")
        held = [self.resampling.patients] if self.resampling else []
        return pd.concat([self.labels, self.silhouettes, self.coordinates, own, *held], axis=1)

    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        test, cox, sweep = self.logrank, self.hazards, self.stability
        trained = vars(self).get("classifier")
        is_model = CLUSTERINGS[self.parameters["clustering"]["method"]].is_model
        content = {
            "isn_dask_version": __version__,
            "remark": self.remark,
            "n_samples": len(self.labels),
            "n_clusters": len(self.sizes),
            "pvalue": self.pvalue,
            "sizes": self.sizes.to_dict(),
            "silhouette": self.silhouettes.mean(),
            "views": {name: row.dropna().to_dict() for name, row in self.views.iterrows()},
            "logrank": test and {**vars(test), "groups": records(test.groups.reset_index())},
            "hazards": cox and {**vars(cox), "table": records(cox.table.reset_index())},
            "clinical": self.associations and records(self.associations.table.reset_index()),
            "cluster_counts": records(self.cluster_counts.reset_index()),
            "stability": sweep and records(sweep.table),
            "subtype_stability": self.resampling and self.resampling.subtypes.to_dict(),
            "markers": records(self.markers),
            "marker_features": records(self.marker_features),
            "extreme": records(self.extreme),
            "classifier": trained and trained.summary(),
            **({"model": self.details.summary()} if is_model else {}),
            "parameters": self.parameters,
            "inputs": self.inputs,
            "warnings": self.warnings,
            "notes": self.notes,
        }
        return plain(content)

    def report(self) -> str:
        """The content of `report.html`: one page that needs no other file and no network."""
        from isn_dask.report.page import render

        return render(self, self.summary(), self.describe())

    def save(self, folder: Location, *, overwrite: bool = False) -> None:
        """Write the tables, summary.json and report.html in `folder`.

        Earlier files of those names are an error unless `overwrite`. No other file is touched.
        """
        network = {"fused.tsv": partial(write_square, self.fused)}
        if self.fused.chunks:
            network = {"neighbors.tsv": partial(write_links, self.graph, self.labels.index)}
        tested, cox = self.associations, self.hazards
        clinical = tested and tested.table.join(tested.summaries.add_prefix("subtype_"))
        found: list[Any] = [self.marker_features, self.markers, self.pathways]
        found += [clinical, cox and cox.table]
        tables = {n: t for n, t in zip(_TABLES, found, strict=True) if t is not None and len(t)}
        OutputFolder(folder, FILES, overwrite=overwrite).write(
            {
                "subtypes.tsv": partial(write_table, self.labels),
                "patients.tsv": partial(write_table, self.patients()),
                "partitions.tsv": partial(write_table, self.partitions.add_prefix("k")),
                **network,
                **{name: partial(write_table, table) for name, table in tables.items()},
                "summary.json": json_writer(self.summary()),
                "report.html": lambda path: path.write_text(self.report(), encoding="utf-8"),
            }
        )
