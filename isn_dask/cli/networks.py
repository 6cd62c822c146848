"""`isn-dask networks`."""

from typing import Any

import click

from isn_dask.cli.cluster_options import cluster_options
from isn_dask.cli.input_options import scaffold_options, table_options


@click.command(context_settings={"show_default": True})
@click.argument("path", metavar="TABLE")
@click.option("-o", "--output", "store", required=True, metavar="STORE", help="A path or URL.")
@click.option("--metric", default="pearson", metavar="NAME", help="The association measure.")
@scaffold_options
@table_options
@click.option(
    "--dtype", type=click.Choice(["float32", "float64"]), default="float32", help="Of the weights."
)
@click.option(
    "--device", type=click.Choice(["auto", "cpu", "gpu"]), default="auto", help="Where to compute."
)
@click.option("--compact", is_flag=True, help="Store the measurements, and compute on loading.")
@click.option("--overwrite", is_flag=True, help="Replace other networks in STORE.")
@click.option("--dry-run", is_flag=True, help="Check everything and state the size; write nothing.")
@cluster_options
def networks(store: str, compact: bool, overwrite: bool, dry_run: bool, **options: Any) -> None:
    """Build one network for each sample of TABLE, in a Zarr store.

    Run the same command again to finish a store that was interrupted.
    """
    import isn_dask as isn
    from isn_dask.io.stores import check_output
    from isn_dask.pipeline.network_files import networks_from_files

    nets = networks_from_files(**options)
    click.echo(isn.plan(nets).describe())
    if dry_run:
        check_output(nets, store, overwrite=overwrite, compact=compact)
        click.echo("Dry run: nothing was written.")
    else:
        click.echo(isn.save(nets, store, overwrite=overwrite, compact=compact).describe())
