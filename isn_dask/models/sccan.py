"""scCAN: cell types from the fused latent spaces of several autoencoders."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.validation import check_is_fitted

from isn_dask.clustering.labels import SUBTYPE, labelled
from isn_dask.clustering.partitioners import kmeans
from isn_dask.clustering.quality import contingency, table_ari
from isn_dask.clustering.spectrum import cluster_counts, spectral
from isn_dask.errors import InputError
from isn_dask.fusion.options import neighbor_count
from isn_dask.models.base import Clusterer
from isn_dask.models.cells import Cells, Scaled, as_cells, blocks, extremes
from isn_dask.models.graphs import apart, fused
from isn_dask.models.latent_clusters import axes
from isn_dask.notes import counted, note, some
from isn_dask.options import positive, whole_number
from isn_dask.patients.joining import Roster
from isn_dask.schema import square

_AUTOENCODERS = 3
_LOG_ABOVE = 100
_LARGE_FROM = 50_000
_VOTERS = 10


class ScCAN(Clusterer):
    """scCAN (Tran et al. 2022), for one matrix of cells × genes. It needs the [deep] extra.

    The matrix is an AnnData, a SciPy matrix or any table, and a sparse one stays sparse. Three
    variational autoencoders give nine latent views, which SNF fuses and spectral clustering cuts.
    Past `max_cells`, that is done for a random sample, and every other cell takes the commonest
    cluster of its 10 nearest sampled cells.

    Args:
        n_clusters: By default the smaller of the two `candidates` with the largest eigengaps.
        log: Whether to take log2(x + 1). By default, if the values span more than 100.
        max_genes: Past this, non-negative autoencoders choose so many.
        max_cells: The size of the sample. Fusing it takes about 190·max_cells² bytes.
        epochs: Of each variational autoencoder. The gene filter takes a third as many.
        neighbors: Of the kernel and of SNF; by default 20 and 30, or fewer for few cells.
        sigma, iterations: As in `fusion.affinity` and `fusion.snf`.

    Attributes:
        latent_: Every cell in the latent view whose k-means best matches the clusters.
        genes_: The genes that were used.
        network_: The fused network of the sampled cells.
        selection_: Its `clustering.cluster_counts`.
    """

    _is_neural = True
    _switches = ("log",)

    def __init__(
        self,
        *,
        n_clusters: int | None = None,
        candidates: Iterable[int] = tuple(range(2, 16)),
        log: bool | None = None,
        max_genes: int = 5_000,
        max_cells: int = 3_000,
        epochs: int = 30,
        neighbors: int | None = None,
        sigma: float = 0.5,
        iterations: int = 10,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.n_clusters, self.candidates, self.log = n_clusters, candidates, log
        self.max_genes, self.max_cells, self.epochs = max_genes, max_cells, epochs
        self.neighbors, self.sigma, self.iterations = neighbors, sigma, iterations
        self.seed, self.device = seed, device

    def transform(self, data: Any) -> pd.DataFrame:
        """The latent view of any cells that have the genes of the fit, on the same scale."""
        check_is_fitted(self)
        cells = as_cells(data)
        genes = np.arange(len(cells.var_names))
        if cells.var_names.equals(self._all_genes):
            genes = genes[self._counted]
        else:
            wanted, single = self._all_genes[self._counted], ~cells.var_names.duplicated(keep=False)
            found = cells.var_names[single].get_indexer(wanted)
            if len(lacking := wanted[found < 0]):
                raise InputError(
                    f"The cells lack or repeat {counted(len(lacking), 'gene')} of the model: "
                    f"{some(lacking)}. Give each once, with 0 where it was not counted."
                )
            genes = genes[single][found]
        if self._log and (least := cells.X.min()) < 0:
            raise InputError(f"The model was fitted on counts, but these go down to {least:.3g}.")
        latent = self._latent(Scaled(cells.X, genes, log=self._log), np.arange(cells.X.shape[0]))
        return pd.DataFrame(latent, cells.obs_names, self.latent_.columns)

    def predict(self, data: Any) -> pd.Series:
        """The commonest cluster among each cell's 10 nearest sampled cells."""
        latent = self.transform(data)
        voted = self._names[self._voters.predict(latent.to_numpy())]
        return pd.Series(voted, latent.index, name=SUBTYPE)

    def summary(self) -> dict[str, Any]:
        """How many cells were fused, and the genes that were used."""
        return {"sampled_cells": len(self.network_), "genes": self.genes_.tolist()}

    def _fit(self, views: Any, labels: Any, rng: np.random.Generator) -> None:
        from isn_dask.models.neural.single_cell import encode

        for name, least in (("max_genes", 1), ("max_cells", 3), ("epochs", 3), ("iterations", 1)):
            whole_number(name, getattr(self, name), least=least)
        cells = as_cells(views)
        cohort = Roster(cells.obs_names)
        order, size = cohort.ranks.argsort(), min(len(cohort), self.max_cells)
        self._counts(size)  # checked before the long steps
        neighbors = neighbor_count(self.neighbors, size, least=2)
        sigma, scaled = positive("sigma", self.sigma), self._scaled(cells)
        encoders = self._train(scaled, order, rng)
        sampled = np.sort(rng.choice(len(cohort), size, replace=False))
        values = scaled.rows(order[sampled], self._kept)
        latents = [encode(values, encoder, self.device) for encoder in encoders]
        network = fused(
            map(apart, latents),
            neighbors=neighbors,
            sigma=sigma,
            iterations=self.iterations,
            fusion_neighbors=self.neighbors or min(3 * neighbors // 2, size - 1),
        )
        self.network_ = square(network.values, cohort.sorted_ids[sampled], **network.attrs)
        self.selection_ = cluster_counts(self.network_, candidates=self.candidates)
        k = self.n_clusters or min(self.selection_.attrs["best"]["eigengap"][:2])
        inner = spectral(self.network_, n_clusters=k).to_numpy() - 1
        matches = [table_ari(contingency(kmeans(own, [k], rng)[0], inner)) for own in latents]
        self._encoder = encoders[int(np.argmax(matches))]
        latent = self._latent(scaled, order)
        self._voters = KNeighborsClassifier(min(_VOTERS, size), algorithm="brute")
        self._voters.fit(latent[sampled], inner)
        groups = inner
        if size < len(cohort):
            groups = self._voters.predict(latent)
            groups[sampled] = inner
            note(f"scCAN clustered {size:,} random cells; their votes placed the other cells.")
        self.labels_ = labelled(cohort, groups, method="sccan")
        self._names = self.labels_.to_numpy()[order][np.unique(groups, return_index=True)[1]]
        self.latent_ = cohort.frame(latent, axes(latent.shape[1]))
        self.genes_ = self._all_genes[self._counted][self._kept if self._kept is not None else ...]

    def _scaled(self, cells: Cells) -> Scaled:
        low, high = extremes(cells.X, 0)
        if (low == high).all():
            raise InputError("Every cell has the same values, so there is nothing to cluster.")
        self._all_genes, self._counted = cells.var_names, (low != 0) | (high != 0)
        self._log = bool(high.max() - low.min() > _LOG_ABOVE if self.log is None else self.log)
        if self._log and low.min() < 0:
            raise InputError(
                f"scCAN takes logarithms, but the values go down to {low.min():.3g}. Give counts, "
                "or set `log` to false."
            )
        if self._log:
            note("Transformed the values to log2(x + 1).")
        if len(silent := cells.var_names[~self._counted]):
            note(f"Left out {counted(len(silent), 'gene')} with only zeros: {some(silent)}.")
        if len(empty := cells.obs_names[np.equal(*extremes(cells.X, 1))]):
            note(
                f"The cluster means little for {counted(len(empty), 'empty cell')}: {some(empty)}."
            )
        return Scaled(cells.X, np.flatnonzero(self._counted), log=self._log)

    def _train(self, scaled: Scaled, order: np.ndarray, rng: np.random.Generator) -> list[Any]:
        """Choose the genes, and return the encoders of the nine latent views."""
        from isn_dask.models.neural.single_cell import LARGE, SMALL, gene_scores, train_encoders
        from isn_dask.models.neural.training import side_by_side

        schedule = LARGE if len(order) >= _LARGE_FROM else SMALL
        self._kept: np.ndarray | None = None

        def trained(function: Any, epochs: int) -> list[Any]:
            def one(own: np.random.Generator) -> Any:
                rows = own.choice(order, min(len(order), schedule.cells), replace=False)
                cells = scaled.rows(rows, self._kept)
                return function(cells, schedule, own, epochs=epochs, device=self.device)

            return side_by_side(one, rng.spawn(_AUTOENCODERS))

        if (genes := len(scaled.genes)) > self.max_genes:
            scores = np.mean(trained(gene_scores, self.epochs // 3), axis=0)
            self._kept = np.sort(np.argsort(-scores, kind="stable")[: self.max_genes])
            note(f"scCAN's gene filter kept {self.max_genes:,} of {genes:,} genes.")
        return [encoder for own in trained(train_encoders, self.epochs) for encoder in own]

    def _latent(self, scaled: Scaled, rows: np.ndarray) -> np.ndarray:
        from isn_dask.models.neural.single_cell import encode

        parts = (scaled.rows(rows[b], self._kept) for b in blocks(len(rows), len(scaled.genes)))
        return np.vstack([encode(part, self._encoder, self.device) for part in parts])
