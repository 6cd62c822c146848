"""`isn-dask export`."""

import click

from isn_dask.cli.cluster_options import cluster_options
from isn_dask.io.locations import shown
from isn_dask.notes import counted


@click.command()
@click.argument("store")
@click.option(
    "-o", "--output", required=True, metavar="FILE", help="Its extension names the format."
)
@click.option("--sample", multiple=True, metavar="ID", help="Only this sample. Repeatable.")
@click.option("--samples", metavar="FILE", help="Only the samples listed in this file.")
@click.option("--feature", multiple=True, metavar="ID", help="Only edges among these. Repeatable.")
@click.option("--features", metavar="FILE", help="Only edges among the features in this file.")
@click.option("--edge", multiple=True, nargs=2, metavar="ID ID", help="Only this edge. Repeatable.")
@click.option("--edges", metavar="FILE", help="Only the edges in this list or scaffold.")
@click.option("--long", is_flag=True, help="One row for each sample and edge.")
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
@cluster_options
def export(
    store: str,
    output: str,
    sample: tuple[str, ...],
    samples: str | None,
    feature: tuple[str, ...],
    features: str | None,
    edge: tuple[tuple[str, str], ...],
    edges: str | None,
    long: bool,
    overwrite: bool,
) -> None:
    """Write networks, or a part of them, for other tools.

    The formats are .tsv and .csv (also gzipped), .parquet, .graphml for Cytoscape, .h5ad, and .npz
    for one sample as a SciPy sparse matrix.
    """
    if edge and edges:
        raise click.UsageError("Give --edge or --edges, not both.")
    from isn_dask.io import exports, files
    from isn_dask.io.lists import read_ids
    from isn_dask.io.scaffolds import read_scaffold

    if files.address(output) in map(files.address, filter(None, (samples, features, edges))):
        raise click.UsageError(f"{shown(output)} is an input, so it cannot be the output.")
    part = exports.export(
        store,
        output,
        samples=[*sample, *(read_ids(samples) if samples else ())] or None,
        features=[*feature, *(read_ids(features) if features else ())] or None,
        edges=read_scaffold(edges) if edges else list(edge) or None,
        long=long,
        overwrite=overwrite,
    )
    sizes = (counted(part.sizes[dim], dim) for dim in ("sample", "edge"))
    click.echo(f"Wrote {' × '.join(sizes)} to {shown(output)}.")
