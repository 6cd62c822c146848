"""The smaller readers, the conversions and the figures, beside the library that they build on."""

import io
import logging
import tempfile

from tests.benchmarks import floors
from tests.benchmarks.harness import grid, measure

SIZES = {"20 patients, 50 rows": (20, 50), "2,000 patients, 200,000 rows": (2_000, 200_000)}


def functions(n, rows, folder):
    """Name: (work, the bare library's work)."""
    import anndata
    import bed_reader
    import networkx
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

    import isn_dask as isn

    rng, at = np.random.default_rng(3), np.arange(rows)
    ids, genes = ([f"{kind}{i}" for i in at] for kind in ("s", "gene"))
    files = {
        "read_clinical": {"sample": ids, "time": at + 1, "event": at % 2},
        "read_labels": {"sample": ids, "group": at % 3},
        "read_id_map": {"ensembl_id": [f"ENSG{i:011}" for i in at], "symbol": genes},
        "read_positions": {
            "gene": genes,
            "chrom": 1,
            "start": 9_000 * at + 1,
            "end": 9_000 * at + 900,
        },
        "read_sets": {"set": at // 10, "feature": genes},
    }
    found = {}
    for name, columns in files.items():
        pd.DataFrame(columns).to_csv(path := f"{folder}/{name}.tsv", sep="\t", index=False)
        found[name] = (
            lambda name=name, path=path: getattr(isn, name)(path),
            lambda path=path: pd.read_csv(path, sep="\t"),
        )
    bed, places = f"{folder}/{n}.bed", {"chromosome": ["1"] * rows, "bp_position": 900 * at + 1}
    bed_reader.to_bed(bed, rng.integers(3, size=(n // 4, rows), dtype=np.int8), places)
    calls, spans = isn.read_genotypes(bed), isn.read_positions(f"{folder}/read_positions.tsv")

    def bare_bed():
        with bed_reader.open_bed(bed) as file:
            return file.read(), file.sid, file.iid, file.bp_position

    cohort = isn.simulate.cohort(n, 100)
    labels, nets = cohort.subtypes, isn.networks(cohort.tables["rna"], cohort.scaffold)
    result = isn.subtype(nets, clustering="consensus", clustering_options={"resamples": 5})
    dense = isn.networks(rng.normal(size=(20, int((2 * rows) ** 0.5))))
    edges = list(isn.to_frame(isn.select(dense, samples="0")).iloc[:, 1:].itertuples(index=False))
    drawn = {
        "heatmap": (result.fused, labels),
        "embedding": (result.coordinates, labels),
        "kaplan_meier": (labels, cohort.survival["time"], cohort.survival["event"]),
        "silhouettes": (result.silhouettes, labels),
        "cluster_counts": (result.cluster_counts["eigengap"],),
        "consensus": (result.details,),
        "filtration": (isn.filtration_curves(nets, labels),),
        "volcano": (isn.differential_edges(nets, labels, groups=(1, 2)),),
        "subnetwork": (isn.top_edges(nets, labels.index[0]),),
    }

    def png(draw, *data):
        figure = Figure()
        draw(*data, ax=figure.subplots())
        figure.savefig(io.BytesIO())

    return {
        **found,
        "read_genotypes, .bed": (lambda: isn.read_genotypes(bed).values, bare_bed),
        "snp_sets": (
            lambda: isn.snp_sets(calls, spans),
            lambda: pd.merge_asof(spans.assign(at=spans["start"]), spans, on="start"),
        ),
        "to_networkx": (
            lambda: isn.to_networkx(dense, "0"),
            lambda: networkx.Graph().add_weighted_edges_from(edges),
        ),
        "to_anndata": (lambda: isn.to_anndata(dense), lambda: anndata.AnnData(dense.weight.values)),
        **{
            f"plot.{name}": (
                lambda name=name, data=data: png(getattr(isn.plot, name), *data),
                lambda: png(lambda ax: ax.plot([0, 1])),
            )
            for name, data in drawn.items()
        },
    }


def timed(n, rows):
    logging.getLogger("isn_dask").setLevel(logging.ERROR)

    def work():
        with tempfile.TemporaryDirectory() as folder:
            pairs = functions(n, rows, folder).items()
            return {name: [floors.best_time(f, most=3) for f in pair] for name, pair in pairs}

    return work


def sweep():
    once = {"repeats": 1, "warm_up": False}
    grid("On threads", {name: measure(timed, *size, **once).result for name, size in SIZES.items()})


PARTS = [sweep]
